"""Base classes for constructions. A subclass implements one method.

``PerClassCoreset`` selects rows from one class at a time, ``ModelAwareCoreset`` from all
classes for a given model, and ``BaseCoreset`` leaves everything but validation open.
"""

from .._data import Data, Downstream, FitResult
from .._merging.protocol import MergePolicy
from ._base import BaseCoreset
from ._group import Group, Selection
from ._mergeable import MergeableMixin
from ._model_aware import ModelAwareCoreset
from ._per_class import PerClassCoreset, SelectionTraits

__all__ = [
    "BaseCoreset",
    "Data",
    "Downstream",
    "FitResult",
    "Group",
    "MergePolicy",
    "MergeableMixin",
    "ModelAwareCoreset",
    "PerClassCoreset",
    "Selection",
    "SelectionTraits",
]
