"""A coreset of a stream."""

from dataclasses import replace
from numbers import Integral
from threading import RLock
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm import tqdm

from ._constructions.clustering.kmeans import KMeansCoreset
from ._data import Data, Downstream, FitResult
from ._merging.merge_tree import MergeTree
from ._numerics.blocks import use_threads
from ._numerics.rows import Rows
from ._utils.containers import as_samples, compute_together
from ._utils.sklearn_compat import HasMethods, Interval
from ._utils.targets import Classes, find_classes
from .base import BaseCoreset

_FEATURE_ATTRIBUTES = (
    "n_features_in_",
    "feature_names_in_",
    "_is_fitted_on_frame",
    "_is_pipeline_step",
)
_LAZY_ATTRIBUTES = ("coreset_", "construction_", "groups_", "preprocessor_")

# A lock cannot be pickled or copied, so it is not an attribute of its stream.
_locks: WeakKeyDictionary[StreamingCoreset, RLock] = WeakKeyDictionary()


class StreamingCoreset(BaseCoreset):
    """Reduce data that arrives in chunks, or does not fit in memory, by merge and reduce.

    The construction's ``epsilon``, ``size`` and ``min_class_size`` hold for the whole
    stream, and ``indices`` are row indices in it. The result does not depend on how the
    stream is split into chunks. Memory grows with the logarithm of its length, unless
    blocks barely shrink, as for the ball and for k-center's ``epsilon`` in many dimensions.
    Parameters are read at the first chunk.

    Parameters
    ----------
    construction : estimator, default=None
        Any that reduces each class separately, which excludes ``ImportanceCoreset`` and the
        model-aware ones. None means ``KMeansCoreset()``.
    block_size : int, default=None
        The number of rows reduced at a time. None means about four million values,
        between 16,384 and 262,144 rows.
    random_state : int, RandomState instance or None, default=None
        Overrides the construction's ``random_state``, unless None.

    Attributes
    ----------
    coreset_ : Coreset
        The coreset of all rows so far. It is computed when first read.
    construction_ : estimator
        A copy of the construction with its fitted attributes for the whole stream.
        Radii in it are bounds that include the error of merging.
    preprocessor_ : transformer or None
        The construction's preprocessor, fitted on the first block, if the rows were encoded.
    n_samples_seen_ : int
        The number of rows so far.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if ``X`` had string column names.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_coresets import KMeansCoreset, StreamingCoreset
    >>> stream = StreamingCoreset(KMeansCoreset(size=100))
    >>> for seed in range(5):
    ...     _ = stream.partial_fit(np.random.default_rng(seed).random((1000, 2)))
    >>> stream.coreset_
    <Coreset of 100 rows × 2 features, total weight 5000>
    """

    _parameter_constraints = {
        "construction": [HasMethods(["fit_reduce"]), None],
        "block_size": [Interval(Integral, 2, None, closed="left"), None],
        "random_state": ["random_state"],
    }
    __metadata_request__partial_fit = {"sample_weight": True, "keep": True}
    _tree: MergeTree

    def __init__(
        self, construction: Any = None, *, block_size: int | None = None, random_state: Any = None
    ) -> None:
        self.construction = construction
        self.block_size = block_size
        self.random_state = random_state

    def _get_construction(self) -> Any:
        return KMeansCoreset() if self.construction is None else self.construction

    def _read_rows(self, X: Any) -> Rows | None:
        return self._get_construction()._read_rows(X)

    def _encode_and_build(self, data: Data, downstream: Downstream) -> FitResult[Any]:
        return self._build_coreset(data, downstream)  # The merge tree encodes one node at a time.

    def _use_threads(self) -> Any:
        return use_threads(getattr(self.construction, "n_jobs", None))

    def _find_classes(self, y: Any, downstream: Downstream) -> Classes | None:
        return find_classes(y, self._get_construction().stratify, downstream.estimator_type)

    def _start_merge_tree(self, downstream: Downstream) -> MergeTree:
        construction = self._get_construction()
        return MergeTree.from_construction(
            construction, downstream, self.block_size, self.random_state
        )

    def _finish_merge_tree(self, tree: MergeTree) -> FitResult[Any]:
        result = tree.build_result()
        return replace(result, diagnostics=(tree, result))

    def _build_coreset(self, data: Data, downstream: Downstream) -> FitResult[Any]:
        tree, is_quiet = (
            self._start_merge_tree(downstream),
            not getattr(self.construction, "verbose", False),
        )
        with tqdm(
            desc="StreamingCoreset", total=len(data.weights), unit="row", disable=is_quiet
        ) as bar:
            return self._finish_merge_tree(tree.add_chunk(data, report_progress=bar.update))

    def _store_diagnostics(self, diagnostics: tuple[MergeTree, FitResult[Any]]) -> None:
        self._tree, result = diagnostics
        self.n_samples_seen_, self.construction_ = self._tree.n_seen, clone(self._tree.construction)
        self.construction_._set_fitted_attributes(result)

    def _set_tree(self, tree: MergeTree) -> Self:
        for name in _LAZY_ATTRIBUTES:
            self.__dict__.pop(name, None)
        self._tree, self.n_samples_seen_ = tree, tree.n_seen
        return self

    def _get_lock(self) -> RLock:
        return _locks.setdefault(self, RLock())

    def __getattr__(self, name: str) -> Any:
        # Not properties: dir() and the HTML repr evaluate those, which would run the reduction.
        if name not in _LAZY_ATTRIBUTES:
            return object.__getattribute__(self, name)
        with self._get_lock():
            check_is_fitted(self)
            if name not in vars(self):
                with self._use_threads():
                    self._set_fitted_attributes(self._finish_merge_tree(self._tree))
            return vars(self)[name]

    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, keep: Any = None
    ) -> Self:
        """Append a chunk to the stream. An invalid chunk leaves the stream unchanged.

        The parameters are those of ``fit``. Indices in ``keep`` refer to the chunk, which may
        be empty. Calls from several threads are serialized.
        """
        X, y, sample_weight, keep = compute_together(X, y, sample_weight, keep)
        X = as_samples(X)
        with self._get_lock():
            is_started = hasattr(self, "_tree")
            if not is_started:
                self._validate_params()
            tree = self._tree if is_started else self._start_merge_tree(Downstream())
            if is_started and len(X.shape) == 2:
                validate_data(self, X, skip_check_array=True, reset=False)
            if X.shape[:1] == (0,):
                return self
            with self._use_threads():
                tree = tree.add_chunk(self._check_data(X, y, sample_weight, keep, is_chunk=True))
            if not is_started:
                self._record_input(X)
            return self._set_tree(tree)

    def merge(self, other: StreamingCoreset) -> Self:
        """Append another stream to this one, in place, without modifying ``other``.

        Parameters
        ----------
        other : StreamingCoreset
            A stream with the same features, and a construction that differs at most in
            ``random_state``, ``n_jobs`` and ``verbose``.

        Returns
        -------
        self : object
            This stream, with the rows of ``other`` appended.
        """
        if not isinstance(other, StreamingCoreset):
            raise TypeError(f"Only a StreamingCoreset can be merged, got {type(other).__name__}.")
        # Never holding both locks prevents a deadlock between a.merge(b) and b.merge(a).
        with other._get_lock():
            if not hasattr(other, "_tree"):
                return self
            other_tree = other._tree
            features = {
                name: vars(other)[name] for name in _FEATURE_ATTRIBUTES if name in vars(other)
            }
        with self._get_lock():
            is_started = hasattr(self, "_tree")
            tree = self._tree if is_started else self._start_merge_tree(Downstream())
            if is_started and any(
                not np.array_equal(vars(self).get(name, ()), features.get(name, ()))
                for name in _FEATURE_ATTRIBUTES[:-1]
            ):
                raise ValueError(
                    "The streams differ in their number of features or their feature names."
                )
            if _get_merge_params(tree) != _get_merge_params(other_tree):
                raise ValueError(
                    f"The streams have different constructions: {tree.construction!r} and "
                    f"{other_tree.construction!r}."
                )
            with self._use_threads():
                tree = tree.merge(other_tree)
            self.__dict__.update(features)
            return self._set_tree(tree)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._get_construction()).input_tags
        return tags


def _get_merge_params(tree: MergeTree) -> tuple[type, dict[str, Any]]:
    """Return the settings that two streams must have in common to be merged."""
    params = tree.construction.get_params(deep=False)
    for name in ("random_state", "n_jobs", "verbose"):
        params.pop(name, None)
    # Transformers compare by identity, and each tree has its own clone.
    params |= {name: repr(value) for name, value in params.items() if hasattr(value, "fit")}
    return type(tree.construction), params
