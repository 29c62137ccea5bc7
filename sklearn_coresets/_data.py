"""The input and the output of one fit."""

from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ._coreset import Coreset
from ._numerics.rows import Array, Rows
from ._utils.containers import take_rows
from ._utils.estimators import get_estimator_type, get_shallow_params
from ._weighting import TreeWeighting


class Data(NamedTuple):
    """The validated arguments of ``fit``. ``rows`` is the numeric view of ``X``.

    If ``rows`` is an encoding, ``source`` is the input that it encodes, and ``preprocessor``
    the fitted transformer. ``groups`` and ``cv`` determine the validation split.
    If the rows are a sample of a Dask collection, ``input_row_count`` is its length.
    """

    X: Any
    y: Any
    weights: Array
    keep: Array
    rows: Rows
    source: Any = None
    preprocessor: Any = None
    groups: Array | None = None
    cv: Any = None
    input_row_count: int | None = None

    @property
    def is_encoded(self) -> bool:
        """Whether a model that is fitted on ``X`` sees other values than those of ``rows``."""
        return self.source is self.X

    @property
    def has_custom_split(self) -> bool:
        """Whether ``cv`` or ``groups`` determines the validation rows."""
        return self.cv is not None or self.groups is not None

    def compute_mean_weight(self) -> float:
        """Return the mean of the positive weights."""
        if self.weights.strides == (0,):  # A broadcast scalar.
            return float(self.weights[0])
        return float(self.weights.sum() / np.count_nonzero(self.weights))

    def make_coreset(self, indices: Array, weights: Array) -> Coreset:
        """Return the rows at ``indices``, in the user's containers."""
        X, y = take_rows(self.X, indices), take_rows(self.y, indices)
        return Coreset(X, y, np.array(weights), indices)

    def restore_rows(self, coreset: Coreset) -> Coreset:
        """Return a coreset of encoded rows with the same rows of ``X``."""
        assert coreset.indices is not None
        return self.make_coreset(coreset.indices, coreset.sample_weight)

    def make_full_coreset(self) -> Coreset:
        """Return the coreset of all rows of positive weight."""
        indices = np.flatnonzero(self.weights)
        return self.make_coreset(indices, self.weights[indices])


@dataclass(frozen=True)
class Downstream:
    """What happens to a coreset after it is built.

    Attributes
    ----------
    estimator_type : str or None
        The tag of the last pipeline step, such as "classifier".
    n_clusters : int or None
        The parameter of a later clusterer.
    estimator, fit_params : estimator or None, dict
        The later steps and the fit parameters of the last. Model-aware constructions only.
    repeats_rows : bool
        Whether ``fit_transform`` will express the weights as repeated rows.
    is_merged : bool
        Whether the coreset is an inner node of a merge tree.
    epsilon_factor : float
        The fraction of ``epsilon`` that this reduction may spend.
    """

    estimator_type: str | None = None
    n_clusters: int | None = None
    estimator: Any = None
    fit_params: dict[str, Any] = field(default_factory=dict)
    repeats_rows: bool = False
    is_merged: bool = False
    epsilon_factor: float = 1.0

    @classmethod
    def from_estimator(cls, model: Any) -> Downstream:
        """Return what the type and parameters of a pipeline's last step imply."""
        estimator_type = get_estimator_type(model)
        name = "n_components" if estimator_type == "density_estimator" else "n_clusters"
        count = get_shallow_params(model).get(name)
        return cls(estimator_type, max(int(count), 1) if isinstance(count, Integral) else None)


@dataclass(frozen=True)
class FitResult[Diagnostics]:
    """The outcome of a fit, before it is stored on the construction.

    Attributes
    ----------
    coreset : Coreset
        The reduced data.
    diagnostics : object
        What the construction exposes as its own fitted attributes.
    labels : ndarray or None
        The class of each group, or None if the rows were one group.
    model_seed : int or None
        The ``random_state`` of the model for which the rows were optimized.
    adapts_model : bool
        False if the rows were optimized for the model's parameters as they are.
    tree_weighting : TreeWeighting or None
        Alternative weights, which the pipeline gives to tree models.
    row_metadata : dict
        The kept rows of each Dask collection that was reduced along with ``X``.
    preprocessor : transformer or None
        The fitted transformer in whose output the rows were selected.
    scale_gamma : float or None
        The value of ``gamma="scale"`` on a Dask collection, if the rows were selected for it.
    """

    coreset: Coreset
    diagnostics: Diagnostics
    labels: Array | None = None
    model_seed: int | None = None
    adapts_model: bool = True
    tree_weighting: TreeWeighting | None = None
    row_metadata: dict[Any, Any] = field(default_factory=dict)
    preprocessor: Any = None
    scale_gamma: float | None = None

    def sort_rows(self) -> FitResult[Diagnostics]:
        """Return the result with the coreset's rows in the order of the input."""
        indices = self.coreset.indices
        if indices is None or (np.diff(indices) > 0).all():
            return self
        order = indices.argsort()
        coreset = Coreset(*(take_rows(values, order) for values in vars(self.coreset).values()))
        metadata = {key: take_rows(values, order) for key, values in self.row_metadata.items()}
        return replace(self, coreset=coreset, row_metadata=metadata)


class StepOutput(NamedTuple):
    """The result of a fit, with the number of input rows and their mean positive weight."""

    result: FitResult[Any]
    row_count: int
    mean_weight: float

    def replace_result(self, **changes: Any) -> StepOutput:
        """Return a copy in which the result's fields are replaced by ``changes``."""
        return self._replace(result=replace(self.result, **changes))
