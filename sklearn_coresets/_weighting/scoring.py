"""Scoring on weighted rows, with any scorer."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
lazy from sklearn.metrics import check_scoring

from .._numerics.rows import Array
from .._utils.containers import as_container, take_rows
from .._utils.estimators import get_estimator_type
from .._utils.targets import find_classes
from .repetition import get_repeated_indices


def score_weighted(scoring: Any, estimator: Any, X: Any, y: Any, weights: Array | None) -> float:
    """Return the score on weighted rows, which are repeated if the scorer takes no weights."""
    scorer = check_scoring(estimator, scoring)
    with config_context(enable_metadata_routing=False):
        if weights is None or weights.min() == weights.max():
            return float(scorer(estimator, X, y))
        # A scorer's signature does not show whether its metric accepts sample_weight.
        with suppress(TypeError, ValueError):
            return float(scorer(estimator, X, y, sample_weight=weights))
        present = np.flatnonzero(weights)
        X, y = as_container(X), as_container(y)
        classes = find_classes(take_rows(y, present), "auto", get_estimator_type(estimator))
        indices = present[get_repeated_indices(weights[present], classes and classes.codes)]
        return float(scorer(estimator, take_rows(X, indices), take_rows(y, indices)))


@dataclass(frozen=True)
class _WeightedScorer:
    """A user's scorer that requests ``sample_weight`` through metadata routing."""

    scorer: Any

    def __call__(self, estimator: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        weights = None if sample_weight is None else np.asarray(sample_weight)
        return score_weighted(self.scorer, estimator, X, y, weights)

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner="scorer")
        request.score.add_request(param="sample_weight", alias=True)
        return request


def make_weighted_scoring(scoring: Any) -> Any:
    """Return a ``scoring`` parameter in which every callable receives ``sample_weight``."""
    if isinstance(scoring, dict):
        return {name: make_weighted_scoring(scorer) for name, scorer in scoring.items()}
    if callable(scoring) and not get_routing_for_object(scoring).score.requests:
        return _WeightedScorer(scoring)
    return scoring
