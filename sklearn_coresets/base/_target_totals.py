"""Adjusting a selection's weights to the totals of classes and numeric targets."""

import numpy as np
from scipy import sparse

from .._numerics.rows import Array
from .._utils.targets import convert_object_targets, find_classes
from ._calibration import calibrate_weights
from ._group import Group, Selection


def restore_class_totals(group: Group, codes: Array, selection: Selection) -> Selection:
    """Return ``selection``, scaled so that each class has its total weight in ``group``."""
    selected_codes = codes[selection.indices]
    factors = np.bincount(codes, group.weights) / np.bincount(selected_codes, selection.weights)
    return selection._replace(weights=selection.weights * factors[selected_codes])


def match_target_totals(group: Group, selection: Selection) -> Selection:
    """Return ``selection``, reweighted so that Σ weight · y equals that of ``group``.

    It is unchanged unless ``y`` is a numeric regression target.
    """
    y, estimator_type = group.y, group.downstream.estimator_type
    if y is None or sparse.issparse(y) or estimator_type not in (None, "regressor"):
        return selection
    targets = np.asarray(convert_object_targets(y)).reshape(len(group), -1)
    if targets.dtype.kind not in "biuf" or (estimator_type is None and find_classes(y, "auto")):
        return selection
    mean = np.average(targets, axis=0, weights=group.weights)
    weights = calibrate_weights(targets[selection.indices] - mean, selection.weights)
    return selection._replace(weights=weights)
