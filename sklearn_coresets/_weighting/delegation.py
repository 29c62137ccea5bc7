"""Routing weights through a meta-estimator, to the estimators that it fits.

A meta-estimator clones its sub-estimators and fits them on its own folds. Each needs
its own adapter, and its rows must be repeated after the split, not before. So for the
duration of the fit, each sub-estimator is an instance of a subclass that requests
``sample_weight`` and hands its fit back to this package. Unlike a wrapper, the subclass
keeps parameter names and ``isinstance`` valid, and an instance reverts to its own class
when it is fitted, so the fitted meta-estimator holds ordinary estimators.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from sklearn.base import clone
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
)

from .._utils.estimators import iter_sub_estimators

_FIT_METHODS = ("fit", "fit_transform", "fit_predict")


@dataclass(frozen=True)
class Delegate:
    """The receiver of a sub-estimator's fit.

    Attributes
    ----------
    fit : callable
        Called with the estimator, the method name, ``X``, ``y`` and the fit parameters.
    param_names : tuple of str or None
        The fit parameters to request besides ``sample_weight``. None means those that the
        estimator requests itself, because the user has enabled metadata routing.
    """

    fit: Callable[..., Any]
    param_names: tuple[str, ...] | None


def _attach_delegate(estimator: Any, delegate: Delegate) -> Any:
    if "_fit_delegate" not in vars(estimator):
        estimator.__class__ = _make_delegating_class(estimator.__class__)
    estimator._fit_delegate = delegate
    return estimator


def _detach_delegate(estimator: Any) -> Delegate | None:
    delegate = vars(estimator).pop("_fit_delegate", None)
    if delegate is not None:
        estimator.__class__ = type(estimator).__base__
    return delegate


def _copy_detached(estimator: Any) -> Any:
    copy = object.__new__(type(estimator))
    vars(copy).update(vars(estimator))
    _detach_delegate(copy)
    return copy


def _get_metadata_routing(self: Any) -> MetadataRequest | MetadataRouter:
    """Return the estimator's routing, with a request for ``sample_weight``."""
    names = self._fit_delegate.param_names
    routing = get_routing_for_object(_copy_detached(self) if names is None else None)
    request = get_routing_for_object(None) if isinstance(routing, MetadataRouter) else routing
    for name in ("sample_weight", *(names or ())):
        request.fit.add_request(param=name, alias=True)
    request.score.add_request(param="sample_weight", alias=True)
    if routing is request:
        return request
    mapping = MethodMapping()
    for method in (*_FIT_METHODS, "score"):
        mapping.add(caller=method, callee=method)
    return routing.add(weights=request, method_mapping=mapping)


def _make_fit_method(method: str) -> Callable[..., Any]:
    def fit(self: Any, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Any:
        delegate = _detach_delegate(self)
        assert delegate is not None
        return delegate.fit(self, method, X, y, sample_weight, params)

    return fit


@cache
def _make_delegating_class(base: type) -> type:
    # An attribute such as ``Pipeline.fit_predict`` is available on some instances only.
    def make_property(method: str) -> property:
        def get_method(self: Any) -> Any:
            getattr(_copy_detached(self), method)
            return _make_fit_method(method).__get__(self)

        return property(get_method)

    namespace = {
        **{method: make_property(method) for method in _FIT_METHODS},
        "get_metadata_routing": _get_metadata_routing,
        "get_params": lambda self, deep=True: _copy_detached(self).get_params(deep),
        "__sklearn_clone__": lambda self: _attach_delegate(
            clone(_copy_detached(self)), self._fit_delegate
        ),
        "__reduce_ex__": lambda self, _: (
            _attach_delegate,
            (_copy_detached(self), self._fit_delegate),
        ),
    }
    subclass = type(base.__name__, (base,), {})
    for name, value in namespace.items():  # After ``__init_subclass__``, which wraps methods.
        setattr(subclass, name, value)
    return subclass


@contextmanager
def delegate_fits(estimator: Any, make_delegate: Callable[[str], Delegate]) -> Iterator[None]:
    """Send the fit of each sub-estimator, and of its clones, to ``make_delegate(name)``."""
    pairs = [(each, make_delegate(name)) for name, each in iter_sub_estimators(estimator)]
    try:
        for sub_estimator, delegate in pairs:
            _attach_delegate(sub_estimator, delegate)
        yield
    finally:
        for sub_estimator, _ in pairs:
            _detach_delegate(sub_estimator)
