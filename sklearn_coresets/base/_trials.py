"""Trial fits of the model for which a construction selects rows."""

from dataclasses import dataclass, replace
from typing import Any

from .._coreset import Coreset
from .._weighting import Reduction, TreeWeighting, fit_clone, take_fit_params
from ._group import Group


@dataclass(frozen=True)
class TrialFitter:
    """Fits clones of a model on coresets, as the pipeline will fit the model itself."""

    estimator: Any
    fit_params: dict[str, Any]
    row_count: int
    reduction: Reduction | None

    @classmethod
    def from_group(cls, group: Group, estimator: Any, adapts_model: bool = True) -> TrialFitter:
        """Return the fitter of ``estimator`` for coresets of ``group``."""
        data, downstream = group.data, group.downstream
        mean_weight = data.compute_mean_weight()
        is_adapted = adapts_model and not downstream.repeats_rows
        reduction = Reduction(1.0, mean_weight, data.X) if is_adapted else None
        return cls(estimator, downstream.fit_params, len(data.weights), reduction)

    def fit(self, coreset: Coreset, tree_weighting: TreeWeighting | None = None) -> Any:
        """Return a clone of the model, fitted on ``coreset``."""
        params = take_fit_params(self.fit_params, self.row_count, coreset.indices)
        reduction = self.reduction and replace(
            self.reduction, factor=self.row_count / len(coreset), tree_weighting=tree_weighting
        )
        return fit_clone(self.estimator, coreset, reduction, params)
