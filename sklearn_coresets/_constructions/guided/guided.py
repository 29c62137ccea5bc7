"""The construction that selects a strategy and a size for a given model."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from tqdm import tqdm
lazy from sklearn.model_selection import PredefinedSplit

from ..._data import Downstream, StepOutput
from ..._merging.partitions import PartitionedInput
from ..._utils.docstrings import fill_docstring
from ..._utils.targets import Classes
from ...base import FitResult, Group, ModelAwareCoreset
from ...base._allocation import count_required_rows
from ...base._collection import CollectionSampler
from ..sampling.distributed_importance import sample_collection_by_importance
from ..support_vector.distributed_svm import find_collection_support_vectors
from .learning_curve import SAMPLING_CURVE, SUPPORT_VECTOR_CURVE, CurveModel
from .trial_search import Candidate, Trial, TrialSearch, choose_default_strategy, find_best

_MIN_SKILL = 0.2  # The fraction of a constant predictor's error that a default must remove.
_SAMPLE_GROWTH = 8
_MIN_DEFAULT_SIZE = 256  # Fewer rows save no time, and their scores are noisy.
_MIN_COMPARED_REDUCTION = (
    32  # With a larger ``size``, comparing strategies costs more than it gains.
)


def _has_learned(candidate: Candidate, search: TrialSearch) -> bool:
    """Return whether a flat curve is a plateau, and not the stretch before learning starts."""
    if candidate.is_exact or search.validator is None:
        return True
    constant_score = search.validator.get_constant_score()
    return candidate.trial.score - constant_score >= _MIN_SKILL * (1 - constant_score)


def _search_growing_samples(source: CollectionSampler, size: int | None) -> tuple[StepOutput, bool]:
    """Search larger samples until one is reduced. Return also whether that one has all rows."""
    row_count = 2 * (size or 0)
    while True:
        sample = source.draw_uniform_sample(row_count)
        output, row_count = source.reduce_sample(sample), len(sample.rows.weights)
        if sample.is_complete or len(output.result.coreset) < row_count:
            return output, sample.is_complete
        row_count *= _SAMPLE_GROWTH


@fill_docstring()
class GuidedCoreset(ModelAwareCoreset[tuple[list[Trial], Trial | None]]):
    """The subsample and the size that suit a given model, found by small trial fits.

    The model's family decides the strategy: "support vectors" for ``SVC`` and ``SVR``,
    "importance" for trees, boosting and linear models, and otherwise "uniform".

    Without ``size``, it scores sizes up to an eighth of the rows (a quarter for an
    SVM) on held-out rows, and
    extrapolates that learning curve. It returns the smallest size within ``epsilon`` of all
    rows, or all rows if the curve is still rising. With ``size`` alone, of at most 1/32 of
    the rows, it also tries "uniform" and "medoids".

    Class priors and target totals are preserved unless ``scoring`` is passed. Then it tries
    the scale of the weights too, and strategies that bias predicted probabilities:

    - "trusted medoids" are medoids of the rows that remain after filtering label noise.
    - "errors" extends those by hard-example mining. Both are also tried for a classifier
      without ``predict_proba``.
    - "doubts" extends a sample by uncertainty sampling.
    - "balanced" undersamples the classes to equal sizes.

    Parameters
    ----------
    estimator : classifier or regressor, default=None
        The model. None means the later steps of ``sklearn_coresets.Pipeline``. Outside
        one, it means ``SVC()`` for classes and a small forest for other targets.
    scoring : str or callable, default=None
        The score to maximize. None means the model's own, or average precision if one of
        two classes is under 10%. With ``size`` alone and ``predict_proba``, it means the
        negative Brier score.
    epsilon : float, default=None
        The accepted loss of score against all rows, as estimated from the learning curve.
        With no ``size`` either, 0.005, and fewer than 8,192 rows are returned whole.
    {cv}
    {parameters}
    {execution}

    Attributes
    ----------
    trials_ : list of named tuples
        Each trial's ``strategy``, ``size``, ``mean_weight`` and validation ``score``, which
        is NaN where the model rejected the rows. Empty if no trial was needed.
    best_trial_ : named tuple or None
        The trial that was kept.
    {attributes}

    See Also
    --------
    ImportanceCoreset : The "importance" strategy, without trial fits.
    SupportVectorCoreset : The "support vectors" strategy, without trial fits.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from sklearn_coresets import GuidedCoreset, make_pipeline
    >>> X, y = make_moons(50_000, noise=0.1, random_state=0)
    >>> model = make_pipeline(GuidedCoreset(random_state=0), DecisionTreeClassifier()).fit(X, y)
    >>> len(model[0].coreset_) < 2000, model.score(X, y) > 0.995
    (True, True)
    """

    def _store_diagnostics(self, diagnostics: tuple[list[Trial], Trial | None] | None) -> None:
        self.trials_, self.best_trial_ = diagnostics or ([], None)

    def _reduce_collection(
        self, collection: PartitionedInput, downstream: Downstream
    ) -> StepOutput:
        """Run the trials on a sample, and then the best strategy on every partition."""
        if isinstance(self.cv, Iterable | PredefinedSplit):
            raise ValueError(
                "With a Dask collection, cv splits a sample of the rows, so it cannot list row "
                "indices. Pass a splitter such as TimeSeriesSplit, or groups."
            )
        source = CollectionSampler(self, collection, downstream)
        diagnostics: tuple[list[Trial], Trial | None] = [], None
        with self._use_threads():
            group, classes = source.make_group(source.pilot_sample)
            estimator, size = self._make_estimator(group, classes), group.size
            strategy = choose_default_strategy(estimator, classes)
            can_use_pilot = self.scoring is None and (classes is None or len(classes.names) > 1)
            is_large = group.epsilon is None and (size or 0) * _MIN_COMPARED_REDUCTION > len(group)
            if not (can_use_pilot and is_large and strategy != "uniform"):
                output, is_complete = _search_growing_samples(source, size)
                _, best = diagnostics = output.result.diagnostics or diagnostics
                if not can_use_pilot or best is None:
                    return output
                # An SVM goes on in any case, since its gamma must be that of all rows.
                if is_complete and best.strategy != "support vectors":
                    return output
                strategy, size = best.strategy, best.size
            if strategy == "importance":
                output = sample_collection_by_importance(source, size)
            elif strategy == "support vectors":
                output = find_collection_support_vectors(source, estimator, None, size)
        return output.replace_result(diagnostics=diagnostics, model_seed=group.seed[0])

    def _search_coreset(
        self, group: Group, classes: Classes | None, estimator: Any
    ) -> FitResult[Any]:
        if group.size == group.keep.sum() or (classes is not None and len(classes.names) == 1):
            return self._sample_uniformly(group, classes)
        strategy = choose_default_strategy(estimator, classes)
        curve = SUPPORT_VECTOR_CURVE if strategy == "support vectors" else SAMPLING_CURVE
        sizes = self._list_sizes(group, classes, curve)
        if not sizes:
            return FitResult(group.data.make_full_coreset(), None)
        is_small = sizes[-1] * _MIN_COMPARED_REDUCTION <= len(group)
        compares = self.scoring is not None or (group.epsilon is None and is_small)
        search = TrialSearch(
            group, classes, estimator, self.scoring, compares or group.epsilon is not None
        )
        is_default = self.epsilon is None and group.size is None and self.scoring is None
        if is_default and search.is_pilot_improving(sizes[-1]):
            return FitResult(group.data.make_full_coreset(), None)
        strategies = search.list_strategies() if compares else [strategy]
        total = len(sizes) * len(strategies)
        with tqdm(desc="GuidedCoreset", total=total, unit="trial", disable=not self.verbose) as bar:
            try_size = partial(search.compare_strategies, strategies, report_trial=bar.update)
            best = self._follow_learning_curve(group, curve, sizes, try_size)
        if search.trials and all(np.isnan(trial.score) for trial in search.trials):
            message = f"scoring={self.scoring!r} is NaN in every trial."
            raise search.last_error or ValueError(message)
        if best is None or (is_default and not _has_learned(best, search)):
            return FitResult(group.data.make_full_coreset(), (search.trials, None))
        result = best.result
        if search.validator and group.data.has_custom_split:
            # The held-out groups or period differ from the other rows, so the model needs them.
            final_search = TrialSearch(group, classes, estimator, self.scoring, is_validated=False)
            result = final_search.repeat_trial(best)
        return replace(result, diagnostics=(search.trials, best.trial if search.trials else None))

    def _list_sizes(self, group: Group, classes: Classes | None, curve: CurveModel) -> list[int]:
        """Return the sizes to try. By default their fits cost a fraction of one on all rows."""
        if group.epsilon is None:
            return [group.max_size]
        min_size = int(count_required_rows(group, classes).sum() + group.keep.sum()) + 8
        if self.epsilon is not None:
            max_size = min(group.size or max(len(group) // 2, min_size), len(group))
            return curve.list_sizes(min_size, max_size)
        max_size = len(group) // curve.min_reduction
        min_size = max(min_size, _MIN_DEFAULT_SIZE, min(len(group) // 33, 4 * _MIN_DEFAULT_SIZE))
        return curve.list_sizes(min_size, max_size) if len(group) >= 32 * min_size else []

    def _follow_learning_curve(
        self,
        group: Group,
        curve: CurveModel,
        sizes: list[int],
        try_size: Callable[[int], Candidate],
    ) -> Candidate | None:
        """Return the smallest candidate within ``epsilon`` of all rows, or None for all rows."""
        if group.epsilon is None:
            return try_size(sizes[0])
        candidates, scores, row_count = [], [], group.data.input_row_count or len(group)
        max_score = 1.0 if self.scoring in (None, "accuracy", "r2") else np.inf
        for size in sizes:
            candidates.append(try_size(size))
            scores.append(candidates[-1].trial.score)
            full_score = min(
                curve.estimate_full_score(scores, row_count / size, group.epsilon), max_score
            )
            if candidates[-1].is_exact:
                full_score = scores[-1]
            # Scores also stall on the way up, so a plateau among tiny sizes proves nothing.
            elif size < min(4 * _MIN_DEFAULT_SIZE, sizes[-1]):
                full_score = max_score
            for candidate in candidates:
                if candidate.trial.score >= full_score - group.epsilon:
                    return candidate
            if self.epsilon is None and curve.is_still_rising(
                scores, row_count / size, group.epsilon
            ):
                break
        return None if group.size is None else find_best(candidates)
