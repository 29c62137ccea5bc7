"""Plot of the trade-off between size and score in an evolutionary search."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ._axes import add_legend, get_axes


class ParetoFrontDisplay:
    """The training and validation score of each member of a Pareto front.

    Parameters
    ----------
    sizes, train_scores, validation_scores : array-like of shape (n_members,)
        The front.
    chosen_size : int, default=None
        The size to mark.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        The axes and figure of the plot.
    lines_ : list of matplotlib Line2D
        The two scores, then the marker of ``chosen_size``.

    See Also
    --------
    sklearn_coresets.EvoArch : Dataset distillation by evolutionary search.
    sklearn_coresets.EvoCore : Instance selection by evolutionary search.
    """

    def __init__(
        self,
        sizes: Any,
        train_scores: Any,
        validation_scores: Any,
        *,
        chosen_size: int | None = None,
    ) -> None:
        self.sizes, self.chosen_size = np.asarray(sizes), chosen_size
        self.train_scores = np.asarray(train_scores)
        self.validation_scores = np.asarray(validation_scores)

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the front of a fitted ``EvoArch`` or ``EvoCore``."""
        check_is_fitted(estimator)
        if not getattr(estimator, "pareto_front_", None):
            raise ValueError(
                f"This {type(estimator).__name__} has no Pareto front. Pass an EvoArch or "
                "EvoCore step that had rows to search."
            )
        sizes, train, validation, *_ = zip(*estimator.pareto_front_)
        return cls(sizes, train, validation, chosen_size=len(estimator.coreset_)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on ``ax``, or in a new figure."""
        ax = get_axes(ax)
        self.lines_ = [
            *ax.plot(self.sizes, self.train_scores, "o-", label="training"),
            *ax.plot(self.sizes, self.validation_scores, "s--", label="validation"),
        ]
        if self.chosen_size is not None:
            self.lines_.append(ax.axvline(self.chosen_size, color="0.5", ls=":", label="chosen"))
        add_legend(ax, self.lines_, [line.get_label() for line in self.lines_])
        ax.set(xlabel="Rows", ylabel="Score")
        ax.locator_params(axis="x", integer=True)
        self.ax_, self.figure_ = ax, ax.figure
        return self
