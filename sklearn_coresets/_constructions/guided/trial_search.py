"""Building the candidate coresets for a model."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from ..._numerics.rows import Array
from ..._utils.containers import take_rows
from ..._utils.estimators import inherits_from, iter_leaf_steps
from ..._utils.targets import Classes, get_class_codes
from ..._weighting import is_local_model, is_tree_model
from ...base import FitResult, Group, Selection
from ...base._allocation import count_required_rows, limit_size_to_quotas
from ...base._distinct import encode_targets
from ...base._holdout import sample_classes
from ...base._target_totals import match_target_totals, restore_class_totals
from ...base._trials import TrialFitter
from ..sampling.sampler import ImportanceSampler
from ..support_vector.decision import is_supported_svm
from ..support_vector.selection import make_problem, select_support_vectors
from .margins import compute_margins
from .strategies import Pool
from .validator import Validator

_POOL_ROWS = 2**17
_GROWTH_FACTOR = 1.25  # A growing selection is refitted each time that it grows by this factor.
_START_FRACTION = 0.4  # Of the size, from which a selection grows.
_START_STRATEGIES = {"errors": "trusted medoids", "doubts": "uniform"}
_MAX_PILOT_ERROR = 0.05
_POWERS = (1.0, 0.5, 0.0)


class Trial(NamedTuple):
    """An entry of ``trials_``."""

    strategy: str
    size: int
    mean_weight: float
    score: float


class Candidate(NamedTuple):
    """A coreset, its trial, and whether it gives the model of all training rows."""

    result: FitResult[Any]
    trial: Trial
    is_exact: bool = False


def choose_default_strategy(estimator: Any, classes: Classes | None) -> str:
    """Return the strategy that suits the family of ``estimator``."""
    if is_supported_svm(estimator) and is_classifier(estimator) == (classes is not None):
        return "support vectors"
    *_, model = iter_leaf_steps(estimator)
    is_linear = any(
        base.__module__.startswith("sklearn.linear_model") for base in type(model).__mro__
    )
    return (
        "importance"
        if is_linear or is_tree_model(model) or inherits_from(model, "LinearSVC", "LinearSVR")
        else "uniform"
    )


def find_best(candidates: list[Candidate]) -> Candidate:
    """Return the first candidate of the highest score."""
    return max(candidates, key=lambda each: np.nan_to_num(each.trial.score, nan=-np.inf))


class TrialSearch:
    """Builds coresets of the training rows by named strategies, and scores them.

    Attributes
    ----------
    validator : Validator or None
        The scorer of the trials. None if no rows are held out.
    trials : list of Trial
        Every trial so far.
    last_error : ValueError or None
        The last error with which the model rejected a coreset.
    """

    def __init__(
        self,
        group: Group,
        classes: Classes | None,
        estimator: Any,
        scoring: Any,
        is_validated: bool = True,
    ) -> None:
        self._group, self._classes = group, classes
        self._estimator, self._scoring = estimator, scoring
        self._codes = get_class_codes(classes, len(group))
        self._fitter = TrialFitter.from_group(group, estimator)
        self._is_classification = classes is not None and is_classifier(estimator)
        self._preserves_totals = scoring is None or group.downstream.repeats_rows
        self.validator = Validator(group, classes, estimator, scoring) if is_validated else None
        self._train = self.validator.train_indices if self.validator else np.arange(len(group))
        self._grown: dict[str, Selection[Any]] = {}
        self.trials: list[Trial] = []
        self.last_error: ValueError | None = None

    @cached_property
    def _training_data(self) -> tuple[Group, Classes | None]:
        """The training rows, weighted to the class totals of all rows, and their classes."""
        group, codes = self._group.subset(self._train), self._codes[self._train]
        factors = np.bincount(self._codes, self._group.weights) / np.bincount(codes, group.weights)
        classes = self._classes and Classes(self._classes.names, codes)
        return replace(group, weights=group.weights * factors[codes]), classes

    @cached_property
    def _importance_sampler(self) -> ImportanceSampler:
        size = self._group.size or len(self._group) // 32
        return ImportanceSampler.fit_pilot(*self._training_data, size)[0]

    @cached_property
    def _svm_problem(self) -> Any:
        return make_problem(*self._training_data, self._estimator)

    @cached_property
    def _pool(self) -> Pool:
        group, free = self._group, self._train[~self._group.keep[self._train]]
        count = max(_POOL_ROWS, 4 * (group.size or 0))
        self._pool_indices, weights = sample_classes(group, self._codes, free, count)
        pool_group, codes = (
            replace(group.subset(self._pool_indices), weights=weights),
            self._codes[self._pool_indices],
        )
        targets = codes
        if not self._is_classification:
            targets = encode_targets(pool_group.y, None)
            self._target_scale = np.where(targets.std(axis=0) > 0, targets.std(axis=0), 1)
            targets = targets / self._target_scale
        return Pool(pool_group, codes, targets, count_required_rows(group, self._classes))

    def is_pilot_improving(self, max_size: int) -> bool:
        """Return whether the pilot shows, without a trial, that every row helps the model."""
        if not (self._is_classification and is_local_model(self._estimator)):
            return False
        scores = self._importance_sampler.scores
        has_errors = np.mean(scores.losses > 0.5) > _MAX_PILOT_ERROR
        return bool(has_errors and scores.noise < 0.5 and len(scores.losses) > 4 * max_size)

    def list_strategies(self) -> list[str]:
        """Return the strategies that apply. Without ``scoring``, none biases probabilities."""
        strategies = [choose_default_strategy(self._estimator, self._classes), "uniform", "medoids"]
        has_labels_only = self._is_classification and not hasattr(self._estimator, "predict_proba")
        if self._scoring is not None or has_labels_only:
            strategies += ["trusted medoids", "errors"]
        if self._scoring is not None and self._is_classification:
            strategies += ["doubts"] + ["balanced"] * (self._scoring != "accuracy")
        return list(dict.fromkeys(strategies))

    def compare_strategies(
        self, strategies: list[str], size: int, report_trial: Callable[[], object]
    ) -> Candidate:
        """Return the best candidate of ``size`` rows."""
        candidates, power = [], 1.0
        for strategy in strategies:
            candidates.append(self._try_strategy(strategy, size, power))
            if strategy == "medoids":  # Later strategies start from the best scale for these.
                candidates[-1] = self._try_weight_scales(candidates[-1])
                power = self._get_power(candidates[-1])
            report_trial()
        return self._try_weight_scales(find_best(candidates))

    def repeat_trial(self, candidate: Candidate) -> FitResult[Any]:
        """Return the coreset of this search's rows by the strategy and scale of ``candidate``."""
        strategy, size, *_ = candidate.trial
        result = self._try_strategy(strategy, size, self._get_power(candidate)).result
        if self._preserves_totals:
            return result
        weights = result.coreset.sample_weight
        weights = weights * (candidate.trial.mean_weight / weights.mean())
        return replace(result, coreset=replace(result.coreset, sample_weight=weights))

    def _try_strategy(self, strategy: str, size: int, power: float = 1.0) -> Candidate:
        """Build and score a coreset of ``size`` rows. For each strategy, sizes must increase.

        In a pool strategy, the mean weight is (input rows / ``size``) ** ``power``.
        """
        is_exact, free_size = False, size - int(self._group.keep.sum())
        if strategy in ("importance", "support vectors"):
            group, classes = self._training_data
            min_sizes = count_required_rows(replace(group, size=group.size or size), classes)
            if strategy == "importance":
                result = self._importance_sampler.make_result(
                    self._importance_sampler.select_rows(size, min_sizes)
                )
                is_exact = len(result.coreset) == len(self._importance_sampler.distinct)
            else:
                (indices, weights, _), violation = select_support_vectors(
                    self._svm_problem, None, size, min_sizes
                )
                result = FitResult(
                    self._svm_problem.distinct.group.make_coreset(indices, weights), None
                )
                is_exact = not (np.isnan(violation) or self._group.data.is_encoded)
        else:
            free_size = limit_size_to_quotas(self._group, free_size, self._pool.min_sizes)
            selection = (
                self._grow_selection(strategy, free_size, power)
                if strategy in _START_STRATEGIES
                else self._pool.select_rows(strategy, free_size)
            )
            result = self._make_result(selection, power)
        return self._evaluate_coreset(strategy, self._match_targets(result))._replace(
            is_exact=is_exact
        )

    def _try_weight_scales(self, candidate: Candidate) -> Candidate:
        """Return the best scale of the weights, which for some models sets the regularization."""
        coreset, candidates = candidate.result.coreset, [candidate]
        for power in () if self._preserves_totals else _POWERS:
            scale = self._compute_mean_weight(len(coreset), power) / candidate.trial.mean_weight
            if not 0.8 < scale < 1.25:
                scaled = replace(coreset, sample_weight=coreset.sample_weight * scale)
                candidates.append(
                    self._evaluate_coreset(
                        candidate.trial.strategy, replace(candidate.result, coreset=scaled)
                    )
                )
        return find_best(candidates)

    def _get_power(self, candidate: Candidate) -> float:
        """Return the ``power`` that is closest to the scale of the candidate's weights."""
        size, weight = candidate.trial.size, candidate.trial.mean_weight
        return min(
            _POWERS, key=lambda each: abs(np.log(self._compute_mean_weight(size, each) / weight))
        )

    def _compute_mean_weight(self, size: int, power: float) -> float:
        return float(self._group.weights.mean() * (len(self._group) / size) ** power)

    def _make_result(self, selection: Selection[Any], power: float) -> FitResult[Any]:
        """Return the coreset of a selection from the pool and the rows in ``keep``."""
        group, kept = self._group, np.flatnonzero(self._group.keep)
        indices = np.append(kept, self._pool_indices[selection.indices])
        scale = self._compute_mean_weight(len(indices), power) / selection.weights.mean()
        weights = np.append(group.weights[kept], selection.weights * scale)
        if self._preserves_totals:
            weights = restore_class_totals(group, self._codes, Selection(indices, weights)).weights
        return FitResult(group.make_coreset(indices, weights), None)

    def _match_targets(self, result: FitResult[Any]) -> FitResult[Any]:
        if self._scoring is not None or self._classes is not None:
            return result
        group, coreset = self._group, result.coreset
        indices = np.isin(
            group.get_input_indices(np.arange(len(group))), np.asarray(coreset.indices)
        ).nonzero()[0]
        group = replace(group, downstream=replace(group.downstream, estimator_type="regressor"))
        weights = match_target_totals(group, Selection(indices, coreset.sample_weight)).weights
        return replace(result, coreset=replace(coreset, sample_weight=weights))

    def _compute_margins(self, model: Any, rows: Array) -> Array:
        pool = self._pool
        X = take_rows(pool.group.data.X, pool.group.get_input_indices(rows))
        if self._is_classification:
            return compute_margins(model, X, pool.targets[rows])
        predictions = encode_targets(np.asarray(model.predict(X)), None) / self._target_scale
        errors = np.square(predictions - pool.targets[rows]).sum(axis=1)
        return errors.mean() - errors  # An error above the mean counts as a misclassification.

    def _grow_selection(self, strategy: str, size: int, power: float) -> Selection[Any]:
        """Extend a selection to ``size`` rows, refitting the model on the way."""
        pool, min_size = self._pool, int(self._pool.min_sizes.sum())
        start_size = max(int(_START_FRACTION * size), min_size, 1)
        selection = self._grown.get(strategy) or pool.select_rows(
            _START_STRATEGIES[strategy], start_size
        )
        step_count = int(np.ceil(np.log(size / len(selection.indices)) / np.log(_GROWTH_FACTOR)))
        sizes = np.geomspace(len(selection.indices), size, step_count + 1).round().astype(int)
        for next_size in np.unique(sizes)[1:]:
            with suppress(ValueError):  # A model that rejects so few rows gets random ones.
                model = self._fitter.fit(self._make_result(selection, power).coreset)
                count = next_size - len(selection.indices)
                selection = pool.extend_selection(
                    strategy, selection, count, partial(self._compute_margins, model)
                )
            selection = pool.pad_selection(selection, next_size, prefers_clean=True)
        self._grown[strategy] = selection
        return selection

    def _evaluate_coreset(self, strategy: str, result: FitResult[Any]) -> Candidate:
        coreset = result.coreset
        trial = Trial(strategy, len(coreset), float(coreset.sample_weight.mean()), np.nan)
        if self.validator:
            try:
                model = self._fitter.fit(coreset, result.tree_weighting)
                trial = trial._replace(score=self.validator.compute_score(model))
            except ValueError as error:  # Such as fewer rows than the model has neighbors.
                self.last_error = error
            self.trials.append(trial)
        return Candidate(result, trial)
