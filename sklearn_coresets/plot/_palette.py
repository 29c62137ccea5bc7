"""Colors for class labels and numeric targets."""

from typing import Any

import numpy as np

from .._utils.targets import check_single_target, find_classes
from ._axes import LITERAL_TEXT


def list_class_colors(class_count: int) -> list[Any]:
    """Return a color for each class. They repeat after 20 classes."""
    from matplotlib import colormaps

    colormap = colormaps["tab10" if class_count <= 10 else "tab20"]
    return [colormap(index % colormap.N) for index in range(class_count)]


class TargetPalette:
    """Maps values of the target ``y`` to colors. Multiple outputs get a single color."""

    def __init__(self, y: Any) -> None:
        from matplotlib import cm, colors

        classes, values = find_classes(y, "auto"), check_single_target(y)
        self._name = getattr(y, "name", None) or "target"
        self._class_colors: dict[Any, Any] = {}
        self._scale = None
        if classes is not None:
            labels = classes.names.tolist()
            self._class_colors = dict(zip(labels, list_class_colors(len(labels))))
        elif values is not None and values.dtype.kind in "iuf":
            self._scale = cm.ScalarMappable(colors.Normalize(values.min(), values.max()), "viridis")

    def get_colors(self, y: Any) -> Any:
        """Return one color for each value of ``y``, or a single color for all."""
        if y is not None and self._scale is not None:
            return self._scale.to_rgba(np.ravel(y).astype(float))
        if y is not None and self._class_colors:
            return [self._class_colors.get(label, "0.5") for label in np.ravel(y).tolist()]
        return "C0"

    def make_legend_entries(self, ax: Any) -> list[tuple[Any, Any]]:
        """Return a handle and a label for each class, unless classes share colors."""
        if len(set(self._class_colors.values())) < len(self._class_colors):
            return []
        return [(ax.scatter([], [], color=rgba), name) for name, rgba in self._class_colors.items()]

    def add_colorbar(self, ax: Any) -> Any:
        """Add and return the color bar of a numeric target; return None for other targets."""
        if self._scale is None:
            return None
        colorbar = ax.figure.colorbar(self._scale, ax=ax)
        colorbar.set_label(str(self._name), **LITERAL_TEXT)
        return colorbar
