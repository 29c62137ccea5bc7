"""Scatter plot of a coreset over its data."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from .._coreset import Coreset
from .._numerics.rows import Array, to_dense
from .._utils.containers import is_frame, make_like, take_rows
from .._utils.validation import check_numbers, check_shape, check_targets
from ._axes import LITERAL_TEXT, add_legend, get_axes
from ._palette import TargetPalette
from ._projection import project_rows

_MAX_BACKGROUND_ROWS = 20_000
_GRID_SIZE = 200
_MAX_INSIDE_ENTRIES = 6  # A longer legend would cover the data.
_OUTSIDE_LEGEND = {"loc": "upper left", "bbox_to_anchor": (1, 1), "fontsize": "small"}
_BACKGROUND_STYLE = {"s": 8, "alpha": 0.3, "linewidths": 0}
_MEMBER_STYLE = {"edgecolors": "black", "linewidths": 0.4, "zorder": 3}


def _get_points(X: Any, columns: list[int], names: list[Any]) -> Array:
    """Return two columns of ``X``: by name if it has those names."""
    if not is_frame(X):
        pair = (X.tocsr() if sparse.issparse(X) else X)[:, columns]
    else:
        frame_names = list(X.columns)
        pair = X[names if set(names) <= set(frame_names) else [frame_names[i] for i in columns]]
    return to_dense(check_numbers(pair, "CoresetDisplay")[:])


class CoresetDisplay:
    """The members of a coreset, with areas by weight, over the data in two dimensions.

    Colors show the class or the numeric target.

    Parameters
    ----------
    coreset : Coreset
        The coreset.
    X, y : array-like, default=None
        The data to draw behind it. Of more than 20,000 rows, a sample is drawn.
    features : pair of int or str, default=None
        The names, or else the indices, of the columns on the two axes. None means both
        columns, or the first two principal components if there are more.
    model : classifier, default=None
        A fitted model whose decision boundary to draw. The data must have two features.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        The axes and figure of the plot.
    members_, background_ : matplotlib PathCollection
        The coreset, and the data or None.
    surface_ : matplotlib QuadMesh or None
        The model's decision regions.
    colorbar_ : matplotlib Colorbar or None
        The scale of a numeric target.

    See Also
    --------
    CoresetCurveDisplay : Test score by coreset size.
    ParetoFrontDisplay : The Pareto front of an evolutionary search.
    """

    def __init__(
        self,
        coreset: Coreset,
        X: Any = None,
        y: Any = None,
        *,
        features: tuple[int | str, int | str] | None = None,
        model: Any = None,
    ) -> None:
        self.coreset, self.X, self.y, self.features, self.model = coreset, X, y, features, model

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any = None, y: Any = None, *, ax: Any = None, **options: Any
    ) -> Self:
        """Draw the coreset of a fitted construction. ``options`` are those of the class."""
        check_is_fitted(estimator)
        if not hasattr(estimator, "coreset_"):
            raise TypeError(f"Pass the coreset step itself, not a {type(estimator).__name__}.")
        return cls(estimator.coreset_, X, y, **options).plot(ax)

    def _resolve_features(self) -> tuple[list[int], list[Any]]:
        """Return the indices and the names of the two features."""
        n_features = self.coreset.X.shape[1]
        names = list(getattr(self.coreset.X, "columns", [f"x{i}" for i in range(n_features)]))
        valid_keys = [*names, *range(n_features)]
        features = names[:2] if self.features is None else self.features
        if len(features) != 2 or any(key not in valid_keys for key in features):
            raise ValueError(f"features must be two of the {n_features} columns, got {features!r}.")
        if self.model is not None and n_features != 2:
            raise ValueError(f"A decision boundary needs 2 features, not {n_features}.")
        columns = [valid_keys.index(key) % n_features for key in features]
        return columns, [names[column] for column in columns]

    def _compute_points(self, X: Any) -> tuple[Array, Array | None, list[int], list[Any]]:
        """Return the members' and the rows' coordinates, the column indices and the axis names."""
        n_features = self.coreset.X.shape[1]
        if X is not None and X.shape[1] != n_features:
            raise ValueError(f"X has {X.shape[1]} features, but the coreset has {n_features}.")
        if self.features is None and self.model is None and n_features > 2:
            members, points, names = project_rows(self.coreset.X, X)
            return members, points, [], names
        columns, names = self._resolve_features()
        members = _get_points(self.coreset.X, columns, names)
        return members, None if X is None else _get_points(X, columns, names), columns, names

    def plot(self, ax: Any = None) -> Self:
        """Draw on ``ax``, or in a new figure."""
        coreset, X, y, all_y = self.coreset, None, None, None
        if self.X is not None:
            X = check_shape(self.X)
            all_y = check_targets(self.y, X.shape[0])
            rows = np.random.default_rng(0).permutation(X.shape[0])[:_MAX_BACKGROUND_ROWS]
            X, y = take_rows(X, rows), take_rows(all_y, rows)
        members, points, columns, names = self._compute_points(X)
        ax = get_axes(ax)
        palette = TargetPalette(coreset.y if all_y is None else all_y)
        get_colors = palette.get_colors

        self.background_ = self.surface_ = None
        if points is not None:
            self.background_ = ax.scatter(*points.T, color=get_colors(y), **_BACKGROUND_STYLE)
        weights = coreset.sample_weight
        areas = weights / weights.max() * min(max(4000 / len(coreset), 30), 120)
        self.members_ = ax.scatter(
            *members.T, color=get_colors(coreset.y), s=areas, **_MEMBER_STYLE
        )
        if self.model is not None:
            self.surface_ = self._draw_regions(ax, columns, get_colors)
        self.colorbar_ = palette.add_colorbar(ax)
        entries = palette.make_legend_entries(ax)
        marker = ax.scatter([], [], color="white", s=60, **_MEMBER_STYLE)
        entries.append((marker, "coreset"))
        if points is not None:
            entries.append((ax.scatter([], [], color="0.5", s=8, linewidths=0), "data"))
        handles, labels = zip(*entries)
        options = _OUTSIDE_LEGEND if len(entries) > _MAX_INSIDE_ENTRIES else {}
        add_legend(ax, list(handles), list(labels), **options)
        ax.set_xlabel(str(names[0]), **LITERAL_TEXT)
        ax.set_ylabel(str(names[1]), **LITERAL_TEXT)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _draw_regions(self, ax: Any, columns: list[int], get_colors: Any) -> Any:
        from matplotlib.colors import to_rgba_array

        limits = ax.get_xlim(), ax.get_ylim()
        grid = np.meshgrid(*(np.linspace(low, high, _GRID_SIZE) for low, high in limits))
        points: Array = np.column_stack([axis.ravel() for axis in grid])[:, columns]
        rgba = to_rgba_array(get_colors(self.model.predict(make_like(self.coreset.X, points))))
        rgba = np.broadcast_to(0.85 + 0.15 * rgba, (_GRID_SIZE**2, 4))
        return ax.pcolormesh(*grid, rgba.reshape(_GRID_SIZE, _GRID_SIZE, 4), zorder=0)
