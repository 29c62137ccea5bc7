"""The support vectors of a Dask collection.

Partitions return the rows near the margin of any model so far, and a sample of the others. The
model of those is the model of all rows once a pass shows that no other row touches its margin.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from ..._data import StepOutput
from ..._numerics.rows import Array
from ..._utils.targets import Classes
from ..._weighting.variance import combine_scale_gamma, compute_entry_moments
from ...base import FitResult, Group, Selection
from ...base._allocation import count_required_rows, keep_rare_classes
from ...base._collection import CollectionSampler, PartitionReport, sample_rows
from ...base._distinct import DistinctRows, encode_targets
from .decision import compute_violations
from .selection import MAX_PILOT_SIZE, make_problem, select_support_vectors

_NEAR_SLACK = 0.4  # In units of the margin. A row this close to violating is a candidate.
_NEAR_CANDIDATES_PER_ROW = 16  # Of ``size``. Beyond that, the rows near the margin are sampled.
_MIN_FAR_CANDIDATES = 4096


class _ScreenSummary(NamedTuple):
    """Whether near rows were left out, and whether the last model needs an earlier far row."""

    is_sampled: bool
    is_violated: bool


class _Screen(NamedTuple):
    """The models so far, and the sampling rates of the rows near their margins and of the rest."""

    models: tuple[Any, ...]
    names: Array | None
    min_sizes: Array
    near_rate: float = 1.0
    far_rate: float = 1.0

    def compute_violations(self, group: Group, classes: Classes | None) -> Array:
        """Return each row's violation of each model, in units of the margin."""
        targets, unit = encode_targets(group.y, classes).ravel(), 1.0
        if classes is None or self.names is None:
            unit = self.models[0].epsilon or 1.0
        else:
            targets = self.names.searchsorted(classes.names)[targets]
        return np.array([compute_violations(each, group.X, targets) for each in self.models]) / unit

    def select_candidates(self, group: Group, index: int) -> Selection[PartitionReport]:
        """Sample the distinct rows of a partition. The rates apply to their copies."""
        classes, min_sizes = group.shared, self.min_sizes[index]
        distinct = DistinctRows.from_group(group, classes)
        if self.names is not None:
            min_sizes = min_sizes[self.names.searchsorted(classes.names)]
            classes = Classes(classes.names, distinct.codes)
        violations = self.compute_violations(distinct.group, classes)
        is_near = violations > -_NEAR_SLACK

        def sample_mask(mask: Array, rate: float) -> Selection[Any]:
            count = math.ceil(rate * distinct.copy_counts[mask].sum())
            return sample_rows(
                distinct.group, distinct.codes, np.flatnonzero(mask), count, min_sizes
            )

        is_candidate = is_near.any(axis=0)
        near, far = (
            sample_mask(is_candidate, self.near_rate),
            sample_mask(~is_candidate, self.far_rate),
        )
        summary = _ScreenSummary(
            is_sampled=len(near.indices) < int(is_candidate.sum()),
            is_violated=(violations[-1] >= 0)[~is_near[:-1].any(axis=0)].any(),
        )
        indices = distinct.first_copies[np.append(near.indices, far.indices)]
        return Selection(
            indices, np.append(near.weights, far.weights), PartitionReport(summary=summary)
        )


def _measure_partition(group: Group, index: int) -> Selection[PartitionReport]:
    moments = compute_entry_moments(group.data.rows)
    return Selection(np.zeros(1, np.intp), np.ones(1), PartitionReport(summary=moments))


def _solve_sample(
    svm: Any, epsilon: float | None, size: int | None, group: Group, classes: Classes | None
) -> FitResult[tuple[float, Any]]:
    """Return the coreset of a sample. Its diagnostics are its violation and its fitted model."""
    group = keep_rare_classes(replace(group, size=size), classes)
    problem, min_sizes = make_problem(group, classes, svm), count_required_rows(group, classes)
    (indices, weights, _), violation = select_support_vectors(problem, epsilon, size, min_sizes)
    coreset = problem.distinct.group.make_coreset(indices, weights)
    return FitResult(coreset, (violation, partial(problem.fit_svm, indices, weights)))


def find_collection_support_vectors(
    source: CollectionSampler, svm: Any, epsilon: float | None, size: int | None
) -> StepOutput:
    """Return the coreset. Its diagnostics are the largest violation, or NaN if it is clustered."""
    sample, scale_gamma = source.pilot_sample, None
    group, classes = source.make_group(sample)
    if svm.gamma == "scale":
        moments = source.draw_sample(_measure_partition).summaries
        svm = clone(svm).set_params(gamma=combine_scale_gamma(moments, group.X.n_features))
        scale_gamma = None if group.data.is_encoded else svm.gamma
    pilot_group = replace(group, keep=np.zeros(len(group), bool), class_allocation="auto")
    class_count = len(classes.names) if classes else 1
    pilot_size = size and max(min(size, MAX_PILOT_SIZE), 2 * class_count)
    fit_model = _solve_sample(svm, epsilon, pilot_size, pilot_group, classes).diagnostics[1]
    screen = _Screen((fit_model(),), classes and classes.names, source.compute_min_sizes(size or 0))
    row_count = sample.rows.n_input_rows
    screen = screen._replace(far_rate=max(2 * (size or 0), _MIN_FAR_CANDIDATES) / row_count)
    if size is not None:
        is_near = screen.compute_violations(group, classes)[0] > -_NEAR_SLACK
        near_count = row_count * np.average(is_near, weights=group.weights)
        screen = screen._replace(near_rate=_NEAR_CANDIDATES_PER_ROW * size / max(near_count, 1))
    sample = source.draw_sample(screen.select_candidates)
    while True:
        output = source.reduce_sample(sample, partial(_solve_sample, svm, epsilon, size))
        violation, fit_model = output.result.diagnostics
        if np.isnan(violation) or any(each.is_sampled for each in sample.summaries):
            violation = np.nan
            break
        screen = screen._replace(models=(*screen.models, fit_model()))
        sample = source.draw_sample(screen.select_candidates)
        if not any(each.is_violated for each in sample.summaries):
            break
    return output.replace_result(diagnostics=violation, scale_gamma=scale_gamma)
