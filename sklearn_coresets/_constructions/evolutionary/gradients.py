"""The interface of a classifier whose predictions are differentiable in its training set."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from ..._numerics.rows import Array

#: Maps a loss's gradient for the logits to its gradients for the training rows and their weights.
type Pullback = Callable[[Array], tuple[Array, Array]]


class DifferentiableModel(ABC):
    """Fits ``estimator`` on archetypes, and differentiates its decisions through that fit."""

    supported_params: ClassVar[set[str]]
    #: Whether the logits are log probabilities, whose scale must be preserved.
    is_probabilistic: ClassVar[bool] = False
    #: Adam's largest step, in standard deviations of a feature or in the logarithm of a weight.
    step_size: ClassVar[float] = 0.04

    def __init__(self, estimator: Any, n_classes: int, repeats_rows: bool = False) -> None:
        self.estimator, self.n_classes, self.repeats_rows = estimator, n_classes, repeats_rows

    @property
    def min_loss_exponent(self) -> float:
        """The lowest q of the loss (1 - P^q) / q. A higher one is closer to the error rate."""
        return 0.0

    def is_supported(self) -> bool:
        """Return whether the gradient holds for the values of ``supported_params``."""
        return True

    @abstractmethod
    def compute_logits(
        self, X: Array, y: Array, weights: Array, queries: Array, query_labels: Array
    ) -> tuple[Array, Pullback]:
        """Fit on ``X``, which has every class; return the queries' logits and their pullback.

        The logits have shape (n_queries, n_classes). A query is classified correctly if the
        logit of its label is the largest.
        """

    @abstractmethod
    def estimate_cost(self, n_rows: int, n_features: int, n_queries: int) -> float:
        """Return the cost of logits and pullback, in the units of ``BatchModel.estimate_cost``."""
