"""Tuning a coreset, with a price on its number of rows."""

from ._size import get_coreset_size, select_smallest_coreset

__all__ = ["get_coreset_size", "select_smallest_coreset"]
