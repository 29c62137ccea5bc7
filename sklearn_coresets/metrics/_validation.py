"""Validation of the metrics' common arguments."""

from typing import Any

from .._constructions.clustering.distortion import WeightedRows
from .._coreset import Coreset
from .._utils.validation import check_numbers, check_weights


def check_data_and_coreset(
    X: Any, sample_weight: Any, coreset: Coreset, caller_name: str
) -> tuple[WeightedRows, WeightedRows]:
    """Return the data and its coreset as weighted rows with the same features."""
    rows, members = check_numbers(X, caller_name), check_numbers(coreset.X, caller_name)
    if members.n_features != rows.n_features:
        raise ValueError(
            f"X has {rows.n_features} features, but the coreset has {members.n_features}."
        )
    names = [list(data.columns) for data in (X, coreset.X) if hasattr(data, "columns")]
    if len(names) == 2 and names[0] != names[1]:
        raise ValueError(f"X has the columns {names[0]}, but the coreset has {names[1]}.")
    weights = check_weights(sample_weight, len(rows))
    return WeightedRows(rows, weights), WeightedRows(members, coreset.sample_weight)
