"""Axes and legend helpers of the displays."""

from typing import Any


def get_axes(ax: Any) -> Any:
    """Return ``ax``, or the axes of a new figure."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib: install sklearn-coresets with its 'plot' extra."
        ) from error
    return pyplot.subplots(layout="constrained")[1]


#: Text properties under which a name with ``$`` or a backslash is drawn literally.
LITERAL_TEXT = {"parse_math": False, "usetex": False}


def add_legend(ax: Any, handles: list[Any], names: list[Any], **options: Any) -> Any:
    """Add a legend that draws the names literally, even with a leading underscore."""
    legend = ax.legend(handles, ["-"] * len(names), **options)
    for text, name in zip(legend.get_texts(), names):
        text.set(text=str(name), **LITERAL_TEXT)
    return legend
