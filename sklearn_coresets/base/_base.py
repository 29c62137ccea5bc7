"""The estimator interface of every construction."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._coreset import Coreset
from .._data import Data, Downstream, FitResult, StepOutput
from .._merging.merge_graph import reduce_partitions
from .._merging.merge_tree import MergeTree
from .._merging.partitions import PartitionedInput
from .._numerics.blocks import use_threads
from .._numerics.rows import Array, Rows
from .._utils.containers import (
    as_samples,
    compute_together,
    is_dask,
    is_frame,
    make_shallow_copy,
    take_rows,
)
from .._utils.sklearn_compat import validate_estimator_params
from .._utils.targets import Classes, find_classes
from .._utils.validation import check_groups, check_keep, check_length, check_targets, check_weights
from .._weighting import MAX_REPEAT_FACTOR, get_repeated_indices
from ._encoding import EncodingMixin, encode_for_distances
from ._representatives import assign_to_nearest, replace_with_representatives


class BaseCoreset[Diagnostics](
    EncodingMixin, OneToOneFeatureMixin, TransformerMixin, BaseEstimator, ABC
):
    """Base class of all constructions: validation, and the methods that pipelines call.

    A subclass implements ``_build_coreset(data, downstream)``, which returns a ``FitResult``.
    """

    __metadata_request__fit = {"sample_weight": True, "keep": True}
    _parameter_constraints: dict[str, Any] = {}

    @abstractmethod
    def _build_coreset(self, data: Data, downstream: Downstream) -> FitResult[Diagnostics]:
        """Return the coreset of ``data``, without modifying ``self``."""

    def _store_diagnostics(self, diagnostics: Diagnostics) -> None:
        """Assign the fitted attributes that are particular to a construction."""

    def _set_fitted_attributes(self, result: FitResult[Diagnostics]) -> None:
        self.coreset_: Coreset = result.coreset
        self.groups_, self.preprocessor_ = result.labels, result.preprocessor
        self._store_diagnostics(result.diagnostics)

    def _record_input(self, X: Any, is_pipeline_step: bool = False) -> None:
        self.__dict__.pop("n_features_in_", None)  # A sequence of texts has no features.
        validate_data(self, X, skip_check_array=True)
        self._is_fitted_on_frame, self._is_pipeline_step = is_frame(X), is_pipeline_step

    def _use_threads(self) -> AbstractContextManager[None]:
        return use_threads(getattr(self, "n_jobs", None))

    def _find_classes(self, y: Any, downstream: Downstream) -> Classes | None:
        return find_classes(y, getattr(self, "stratify", "auto"), downstream.estimator_type)

    def _start_merge_tree(self, downstream: Downstream) -> MergeTree:
        return MergeTree.from_construction(self, downstream)

    def _finish_merge_tree(self, tree: MergeTree) -> FitResult[Diagnostics]:
        return tree.build_result()

    def _reduce_collection(
        self, collection: PartitionedInput, downstream: Downstream
    ) -> StepOutput:
        tree = reduce_partitions(self._start_merge_tree(downstream), collection)
        with self._use_threads():
            result = self._finish_merge_tree(tree)
        mean_weight = float(result.coreset.sample_weight.sum() / tree.n_seen)
        return StepOutput(result, tree.n_seen, mean_weight)

    def _check_data(
        self, X: Any, y: Any, sample_weight: Any, keep: Any, is_chunk: bool = False
    ) -> Data:
        X = as_samples(X)
        rows, source = self._read_rows(X), None
        if rows is None:  # A placeholder with the shape of X, until ``encode_data``.
            rows, source = Rows(np.broadcast_to(0.0, (*X.shape, 1)[:2])), X
        weights = check_weights(sample_weight, len(rows), allow_all_zero=is_chunk)
        y, keep = check_targets(y, len(rows)), check_keep(keep, weights)
        return Data(X, y, weights, keep, rows, source)

    def _encode_and_build(self, data: Data, downstream: Downstream) -> FitResult[Diagnostics]:
        data = self.encode_data(data, self.fit_preprocessor(data))
        return replace(self._build_coreset(data, downstream), preprocessor=data.preprocessor)

    def fit_step(
        self,
        X: Any,
        y: Any,
        downstream: Downstream,
        sample_weight: Any = None,
        metadata: dict[Any, Any] | None = None,
        keep: Any = None,
        groups: Any = None,
    ) -> StepOutput:
        """Fit for the later steps that ``downstream`` describes. Pipelines call this method.

        ``metadata`` holds the row-aligned Dask collections of those steps. If it is not None,
        ``transform`` leaves the validation of values to them.
        """
        validate_estimator_params(self)
        if is_dask(X):
            collection = PartitionedInput(X, y, sample_weight, keep, metadata, groups)
            output = self._reduce_collection(collection, downstream)
            X = output.result.coreset.X
        else:
            with self._use_threads():
                X, y, sample_weight, keep, groups = compute_together(
                    X, y, sample_weight, keep, groups
                )
                data = self._check_data(X, y, sample_weight, keep)
                data = data._replace(groups=check_groups(groups, len(data.weights)))
                result = self._encode_and_build(data, downstream)
            X, output = data.X, StepOutput(result, len(data.weights), data.compute_mean_weight())
        # State is assigned last, so that a failed fit leaves the previous one intact.
        self._record_input(X, is_pipeline_step=metadata is not None)
        self._set_fitted_attributes(output.result)
        return output

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, keep: Any = None) -> Self:
        """Build the coreset and store it as ``coreset_``.

        Parameters
        ----------
        X : array-like, sparse matrix or dataframe of shape (n_samples, n_features)
            The rows to reduce. All but the evolutionary constructions take a Dask collection too.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            The targets. With class labels, every class keeps at least one row.
        sample_weight : array-like of shape (n_samples,), default=None
            The multiplicity of each row. A row of weight zero is ignored.
        keep : array-like of int, or of bool of shape (n_samples,), default=None
            The indices or mask of rows that must be in the coreset. They count against ``size``.

        Returns
        -------
        self : object
            The fitted construction.
        """
        self.fit_step(X, y, Downstream(), sample_weight, keep=keep)
        return self

    def fit_reduce(
        self, X: Any, y: Any = None, sample_weight: Any = None, keep: Any = None
    ) -> Coreset:
        """Build the coreset and return it. The parameters are those of ``fit``."""
        return self.fit(X, y, sample_weight, keep).coreset_

    def transform(self, X: Any) -> Any:
        """Return ``X`` unchanged, since prediction must see every row."""
        check_is_fitted(self)
        X = check_length(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        if not (self._is_pipeline_step or get_tags(self).input_tags.allow_nan):
            self._check_data(X, None, None, None)
        if not is_frame(X):
            return X
        # ``set_output`` renames columns in place, which must not affect the user's frame.
        return make_shallow_copy(X) if self._is_fitted_on_frame else np.asarray(X)

    def assign_rows(self, X: Any, y: Any = None) -> Array:
        """Return, for each row, the index in ``coreset_`` of its nearest member.

        Distances are measured in the output of the preprocessor, if the input is encoded.

        Parameters
        ----------
        X : array-like, sparse matrix or dataframe of shape (n_samples, n_features)
            Rows with the columns seen in ``fit``.
        y : array-like of shape (n_samples,), default=None
            Their labels. If the coreset has classes, each row gets a member of its class.

        Returns
        -------
        indices : ndarray of shape (n_samples,)
            Indices into the rows of ``coreset_``.
        """
        check_is_fitted(self)
        X, y = compute_together(X, y)
        X, coreset = check_length(X), self.coreset_
        validate_data(self, X, skip_check_array=True, reset=False)
        y = check_targets(y, X.shape[0])
        with self._use_threads():
            pair = encode_for_distances(X, coreset.X, self.preprocessor_, type(self).__name__)
            rows, members = map(self._map_to_euclidean, pair)
            return assign_to_nearest(rows, members, None if self.groups_ is None else y, coreset.y)

    def _map_to_euclidean(self, rows: Rows) -> Rows:
        """Return rows whose Euclidean distances have the order of the construction's metric."""
        return rows

    def inverse_transform(self, X: Any) -> Any:
        """Return ``X`` unchanged, as ``transform`` does."""
        check_is_fitted(self)
        return X

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, keep: Any = None
    ) -> Any:
        """Build the coreset, and replace each row by a coreset row of the same class.

        Each row gets the nearest one, subject to multiplicities proportional to the coreset's
        weights. This is how a model in scikit-learn's own ``Pipeline`` learns from the coreset
        alone. With neither ``y`` nor ``sample_weight`` nothing needs aligning, so the result
        is the coreset's rows, repeated by weight. The parameters are those of ``fit``.
        """
        return self._fit_and_replace(X, y, sample_weight, keep)

    def _fit_and_replace(self, *arguments: Any, groups: Any = None) -> Any:
        validate_estimator_params(self)
        X, y, sample_weight, keep, groups = compute_together(*arguments, groups)
        self._check_replaceable(X, y, sample_weight)  # Raises before any state changes.
        self.fit_step(X, y, Downstream(repeats_rows=True), sample_weight, keep=keep, groups=groups)
        return self.replace_with_representatives(X, y, sample_weight)

    def replace_with_representatives(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Return the result of ``fit_transform``, given the data on which this was fitted."""
        X, classes = as_samples(X), self._check_replaceable(X, y, sample_weight)
        if y is None and sample_weight is None:
            weights = self.coreset_.sample_weight
            # Fewer rows than X, so that labels of coreset rows cannot pass for labels of X.
            max_count = max(min(MAX_REPEAT_FACTOR * len(weights), X.shape[0] - 1), len(weights))
            return take_rows(self.coreset_.X, get_repeated_indices(weights, max_count=max_count))
        with self._use_threads():
            weights = check_weights(sample_weight, X.shape[0])
            return replace_with_representatives(
                self.coreset_, X, classes, weights, self.preprocessor_
            )

    def _check_replaceable(self, X: Any, y: Any, sample_weight: Any) -> Classes | None:
        """Return the classes, or raise if some row has no possible representative."""
        row_count = check_length(X).shape[0]
        y, weights = check_targets(y, row_count), check_weights(sample_weight, row_count)
        classes = self._find_classes(y, Downstream())
        if y is not None and classes is None:
            raise ValueError(
                f"{type(self).__name__}.fit_transform cannot align the coreset with a "
                "regression or multi-output y, or with stratify=False. Use "
                "fit_reduce, or sklearn_coresets.Pipeline with the model as its last step, or "
                "set stratify=True if y holds classes."
            )
        if classes is not None and not (totals := np.bincount(classes.codes, weights)).all():
            label = classes.names.tolist()[totals.argmin()]
            raise ValueError(
                f"sample_weight is zero for all rows of class {label!r}, and fit_transform "
                "cannot drop them. Remove those rows, or use sklearn_coresets.Pipeline."
            )
        return classes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._get_preprocessor() is not None
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
