"""Test score against coreset size."""

from typing import Any, Self

import numpy as np

from ..metrics import CoresetCurve, coreset_curve
from ._axes import LITERAL_TEXT, add_legend, get_axes


class CoresetCurveDisplay:
    """The mean test score of each construction by size, beside training on all rows.

    Parameters
    ----------
    curve : CoresetCurve
        The result of ``metrics.coreset_curve``.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        The axes and figure of the plot.
    lines_ : list of matplotlib Line2D
        One for each construction, then one for all rows. A band spans a standard
        deviation over the splits to either side.

    See Also
    --------
    sklearn_coresets.metrics.coreset_curve : Compute the curve.
    CoresetDisplay : Scatter plot of one coreset.
    """

    def __init__(self, curve: CoresetCurve) -> None:
        self.curve = curve

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        constructions: Any,
        *,
        ax: Any = None,
        against: str = "size",
        **options: Any,
    ) -> Self:
        """Run ``metrics.coreset_curve``, which gets the ``options``, and draw it."""
        ax = get_axes(ax)  # Raises before the fits if matplotlib is missing.
        curve = coreset_curve(estimator, X, y, constructions, **options)
        return cls(curve).plot(ax, against=against)

    def plot(self, ax: Any = None, *, against: str = "size") -> Self:
        """Draw on ``ax`` or in a new figure, ``against`` "size" or the "time" to fit."""
        if against not in ("size", "time"):
            raise ValueError(f"against must be 'size' or 'time', got {against!r}.")
        ax, curve = get_axes(ax), self.curve
        x_values = curve.n_rows if against == "size" else curve.fit_times
        self.lines_, names = [], list(curve.test_scores)
        for name, scores in curve.test_scores.items():
            x = x_values[name].mean(axis=1)
            scores, x = scores[x.argsort()], np.sort(x)
            mean, std = scores.mean(axis=1), scores.std(axis=1)
            self.lines_ += ax.plot(x, mean, "o-")
            color = self.lines_[-1].get_color()
            ax.fill_between(x, mean - std, mean + std, color=color, alpha=0.15, lw=0)
        if curve.full_scores is not None and curve.full_fit_times is not None:
            score = np.mean(curve.full_scores)
            self.lines_.append(ax.axhline(score, color="black", ls="--", lw=1))
            names.append("all rows")
            if against == "time":
                ax.plot(np.mean(curve.full_fit_times), score, "k*", markersize=12)
        add_legend(ax, self.lines_, names)
        label = "Rows" if against == "size" else "Seconds to reduce and fit"
        ax.set(xscale="log", xlabel=label)
        ax.set_ylabel(f"Test {curve.score_name}", **LITERAL_TEXT)
        if against == "size":  # Labels such as 3 × 10² overlap.
            from matplotlib.ticker import LogFormatter

            ax.xaxis.set(major_formatter=LogFormatter(), minor_formatter=LogFormatter())
        self.ax_, self.figure_ = ax, ax.figure
        return self
