"""Fitting and scoring any estimator on weighted rows."""

from .adapters import Reduction, requires_input_rows
from .categories import contains_encoder
from .fit import accepts_weights, declines_weights, fit_clone, fit_weighted
from .fit_params import is_row_aligned, take_fit_params, transform_fit_params
from .repetition import MAX_REPEAT_FACTOR, compute_repeat_counts, get_repeated_indices
from .scoring import score_weighted
from .trees import TreeWeighting, is_local_model, is_tree_model
from .variance import compute_scale_gamma

__all__ = [
    "MAX_REPEAT_FACTOR",
    "Reduction",
    "TreeWeighting",
    "accepts_weights",
    "compute_repeat_counts",
    "compute_scale_gamma",
    "contains_encoder",
    "declines_weights",
    "fit_clone",
    "fit_weighted",
    "get_repeated_indices",
    "is_local_model",
    "is_row_aligned",
    "is_tree_model",
    "requires_input_rows",
    "score_weighted",
    "take_fit_params",
    "transform_fit_params",
]
