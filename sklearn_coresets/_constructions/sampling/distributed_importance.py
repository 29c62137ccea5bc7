"""Importance sampling from a Dask collection, in two stages.

Each partition scores its rows by one pilot and returns slightly more than its share of the
coreset. The client thins those candidates to the exact size, by the same scores.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._data import StepOutput
from ..._numerics.rows import Array
from ..._utils.targets import Classes
from ...base import FitResult, Group, Selection
from ...base._allocation import keep_rare_classes
from ...base._collection import CANDIDATE_MARGIN, CollectionSampler, PartitionReport, Sample
from ...base._distinct import DistinctRows
from .pilot import Pilot, PilotScores
from .sampler import ImportanceSampler

_EPSILON_MARGIN = 4  # Candidates for each row that ``epsilon`` is estimated to need.


def _select_candidates(
    pilot: Pilot, names: Array | None, sizes: Array, min_sizes: Array, group: Group, index: int
) -> Selection[PartitionReport]:
    """Sample one partition. The summary is its loss, and whether all distinct rows are sent."""
    classes: Classes | None = group.shared
    distinct = DistinctRows.from_group(group, classes)
    codes = (
        np.zeros(1, np.intp)
        if names is None or classes is None
        else names.searchsorted(classes.names)
    )
    targets = distinct.targets if classes is None else codes[distinct.codes]
    scores = pilot.score_rows(distinct.group.X, targets)
    sampler, min_sizes = (
        ImportanceSampler(distinct, scores, group.make_rng()),
        min_sizes[index, codes],
    )
    size = int(max(sizes[index], min_sizes.sum()) + group.keep.sum())
    rows, weights, _ = sampler.match_targets(sampler.select_rows(size, min_sizes))
    expected = (
        scores.importances if scores.expected_importances is None else scores.expected_importances
    )
    columns = scores.importances, expected, scores.losses, scores.strata
    values = [each[rows] for each in (*columns, distinct.copy_counts, distinct.feature_counts)]
    summary = distinct.group.weights @ scores.losses, len(rows) == len(distinct)
    return Selection(
        distinct.first_copies[rows], weights, PartitionReport(np.column_stack(values), summary)
    )


def _thin_candidates(
    sample: Sample,
    noise: float,
    mean_weight: float,
    size: int | None,
    group: Group,
    classes: Classes | None,
) -> FitResult[bool]:
    """Return the coreset. Its diagnostics are whether the candidates sufficed."""
    if size is not None:
        group = replace(group, size=size, epsilon=None)
    group = keep_rare_classes(group, classes)
    distinct = DistinctRows.from_group(group, classes)
    importances, expected, losses, strata, *_ = sample.row_values[distinct.first_copies].T
    copy_counts, feature_counts = (
        np.bincount(distinct.inverse, counts) for counts in sample.row_values.T[-2:]
    )
    distinct = replace(distinct, copy_counts=copy_counts, feature_counts=feature_counts)
    scores = PilotScores(importances, expected if classes else None, losses, losses, strata, noise)
    total_losses, is_complete = zip(*sample.summaries)
    sampler = ImportanceSampler(distinct, scores, group.make_rng(), mean_weight, sum(total_losses))
    selection = sampler.select_within_budget(group, classes)
    has_spare_rows = len(selection.indices) < len(distinct) or len(distinct) == group.size
    return replace(sampler.make_result(selection), diagnostics=has_spare_rows or all(is_complete))


def sample_collection_by_importance(
    source: CollectionSampler, size: int | None = None
) -> StepOutput:
    """Return a coreset of ``size`` rows, or by default within the construction's budget."""
    group, classes = source.make_group(source.pilot_sample)
    budget: Any = size or group.size
    pilot_size = budget or source.pilot_sample.rows.n_input_rows // 20
    sampler, pilot = ImportanceSampler.fit_pilot(group, classes, pilot_size, source.mean_weight)
    candidate_count = budget or np.inf
    if size is None and (group.epsilon is not None or budget is None):
        candidate_count = min(
            candidate_count, _EPSILON_MARGIN * sampler.estimate_size(group.epsilon)
        )
    masses = group.weights * sampler.scores.importances[sampler.distinct.inverse]
    fractions = np.bincount(source.pilot_sample.partition_indices, masses) / masses.sum()
    while True:
        sizes = np.ceil(CANDIDATE_MARGIN * candidate_count * fractions)
        min_sizes = source.compute_min_sizes(math.ceil(min(candidate_count, budget or np.inf)))
        sample = source.draw_sample(
            partial(_select_candidates, pilot, classes and classes.names, sizes, min_sizes)
        )
        output = source.reduce_sample(
            sample, partial(_thin_candidates, sample, pilot.noise, source.mean_weight, size)
        )
        if output.result.diagnostics:
            return output
        candidate_count *= 2
