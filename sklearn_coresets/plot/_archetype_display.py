"""Plot of a coreset's rows, as images or as feature profiles."""

import math
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted

from .._numerics.rows import Array, group_indices
from .._utils.targets import find_classes
from ._axes import LITERAL_TEXT, add_legend, get_axes
from ._palette import list_class_colors

_MAX_CLASSES = 100  # With more distinct integers, a target is taken as numeric.
_MAX_FEATURE_LABELS = 30
_MAX_IMAGE_COLUMNS = 20


class ArchetypeDisplay:
    """The archetypes of each class, as a grid of images or as lines over the features.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_archetypes, n_features)
        The archetypes, or the rows of any numeric coreset.
    y : array-like of shape (n_archetypes,), default=None
        Their classes.
    sample_weight : array-like of shape (n_archetypes,), default=None
        Within a class, heavier archetypes come first in the grid and have thicker lines.
    feature_names : array-like of shape (n_features,), default=None
        The tick labels of the profiles. None means the columns of a dataframe.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        The axes and figure of the plot.
    image_ : matplotlib AxesImage or None
        The grid of images.
    lines_ : list of matplotlib Line2D
        The profiles, by class and descending weight. Empty for images.

    See Also
    --------
    CoresetDisplay : A coreset among its input rows, in two dimensions.
    sklearn_coresets.EvoArch : Dataset distillation for a classifier.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn_coresets import MedoidCoreset, plot
    >>> fitted = MedoidCoreset(size=30, random_state=0).fit(*load_digits(return_X_y=True))
    >>> display = plot.ArchetypeDisplay.from_estimator(fitted, image_shape=(8, 8))
    """

    def __init__(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, feature_names: Any = None
    ) -> None:
        self.X, self.y, self.sample_weight = X, y, sample_weight
        self.feature_names = feature_names

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        image_shape: tuple[int, int] | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the ``coreset_`` of a fitted construction. The options are those of ``plot``."""
        check_is_fitted(estimator)
        coreset = estimator.coreset_
        classes = find_classes(coreset.y, "auto", limit=_MAX_CLASSES)
        y = None if classes is None else coreset.y
        display = cls(coreset.X, y, coreset.sample_weight)
        return display.plot(ax, image_shape=image_shape, **kwargs)

    def plot(
        self, ax: Any = None, *, image_shape: tuple[int, int] | None = None, **kwargs: Any
    ) -> Self:
        """Draw on ``ax``, or in a new figure.

        With ``image_shape``, the (height, width) of a row, this draws images and passes
        ``kwargs`` to ``imshow``. Otherwise it draws profiles and passes them to ``plot``.
        """
        check_consistent_length(self.X, self.y, self.sample_weight)
        try:
            X = check_array(self.X.toarray() if issparse(self.X) else self.X, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(
                "ArchetypeDisplay requires a 2-D X of finite numbers; for a raw table, pass its "
                f"numeric columns or use CoresetDisplay. {error}"
            ) from error
        if image_shape is not None and (
            len(image_shape) != 2 or min(image_shape) < 1 or math.prod(image_shape) != X.shape[1]
        ):
            raise ValueError(
                f"image_shape={image_shape} must be a (height, width) whose product is "
                f"n_features={X.shape[1]}."
            )
        weights = np.ones(len(X)) if self.sample_weight is None else np.asarray(self.sample_weight)
        labels = np.full(len(X), "") if self.y is None else column_or_1d(self.y)
        names, codes = np.unique(labels, return_inverse=True)
        classes = {
            str(name): rows[np.argsort(-weights[rows], kind="stable")]
            for name, rows in zip(names, group_indices(codes, len(names)))
        }
        self.ax_ = ax = get_axes(ax)
        self.figure_, self.image_ = ax.figure, None
        self.lines_: list[Any] = []
        if image_shape is None:
            self._plot_profiles(X, weights, classes, kwargs)
        else:
            self._plot_images(X.reshape(-1, *image_shape), classes, kwargs)
        return self

    def _plot_images(self, images: Array, classes: dict[str, Array], style: dict[str, Any]) -> None:
        """Draw one image of all archetypes, in which each class starts a row of the grid."""
        n_columns = min(max(map(len, classes.values())), _MAX_IMAGE_COLUMNS)
        first_rows = np.cumsum(
            [0, *(math.ceil(len(rows) / n_columns) for rows in classes.values())]
        )
        height, width = images.shape[1] + 1, images.shape[2] + 1  # With a transparent gap.
        cells = np.full((first_rows[-1] * n_columns, height, width), np.nan)
        for first_row, rows in zip(first_rows, classes.values()):
            cells[first_row * n_columns + np.arange(len(rows)), :-1, :-1] = images[rows]
        grid = cells.reshape(-1, n_columns, height, width).swapaxes(1, 2)
        style = {"cmap": "gray_r", "interpolation": "nearest", **style}
        self.image_ = self.ax_.imshow(grid.reshape(-1, n_columns * width)[:-1, :-1], **style)
        self.ax_.set_yticks((first_rows[:-1] + 0.5) * height - 1, list(classes), **LITERAL_TEXT)
        self.ax_.set(xticks=[], frame_on=False)
        self.ax_.tick_params(length=0)

    def _plot_profiles(
        self, X: Array, weights: Array, classes: dict[str, Array], style: dict[str, Any]
    ) -> None:
        ax, handles, colors = self.ax_, [], list_class_colors(len(classes))
        for color, rows in zip(colors, classes.values()):
            for row in rows:
                (line,) = ax.plot(X[row], color=color, alpha=0.8, marker=".")
                line.set_linewidth(0.5 + 2 * weights[row] / weights.max())
                line.set(**style)
                self.lines_.append(line)
            handles.append(self.lines_[-len(rows)])
        if self.y is not None and len(set(colors)) == len(colors):
            add_legend(ax, handles, list(classes))
        names = (
            getattr(self.X, "columns", None) if self.feature_names is None else self.feature_names
        )
        ax.set(xlabel="Feature", ylabel="Value")
        ax.locator_params(axis="x", integer=True)
        if names is not None and len(names) <= _MAX_FEATURE_LABELS:
            labels = [str(name) for name in names]
            ax.set_xticks(range(X.shape[1]), labels, rotation=45, ha="right", **LITERAL_TEXT)
