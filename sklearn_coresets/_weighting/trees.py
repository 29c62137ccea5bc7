"""The weights that suit tree models after importance sampling."""

from typing import Any, NamedTuple

from .._numerics.rows import Array
from .._utils.estimators import get_shallow_params, inherits_from

BOOSTING_CLASSES = ("LGBMModel", "XGBModel", "BaseHistGradientBoosting")


class TreeWeighting(NamedTuple):
    """A change of weights that leaves the distribution of the target given the features intact.

    Inverse probability weights restore the density of the features too. A model that fits each
    region separately does not need that, and wastes its capacity on the heavy, easy rows.

    Attributes
    ----------
    factors : ndarray
        A function of the features alone, by which to multiply each weight.
    bootstrap_fraction : float
        The size of a bootstrap, relative to the coreset.
    """

    factors: Array
    bootstrap_fraction: float = 1.0


def is_tree_model(estimator: Any) -> bool:
    """Return whether ``estimator`` is a decision tree or an ensemble of them."""
    if inherits_from(estimator, "BaseBagging") and hasattr(estimator, "estimator"):
        return estimator.estimator is None or is_tree_model(estimator.estimator)
    names = "BaseDecisionTree", "BaseForest", "BaseGradientBoosting", *BOOSTING_CLASSES
    return inherits_from(estimator, *names)


def is_local_model(estimator: Any) -> bool:
    """Return whether ``estimator`` is a tree model with the capacity to fit regions separately."""
    if not is_tree_model(estimator):
        return False
    params = get_shallow_params(estimator)
    if params.get("estimator") is not None:
        return is_local_model(params["estimator"])
    depth = params.get("max_depth") or -1
    if inherits_from(estimator, *BOOSTING_CLASSES):
        round_count = params.get("n_estimators") or params.get("max_iter") or 100
        is_converged = round_count * (params.get("learning_rate") or 0.1) >= 5
        return is_converged and not 0 < depth < 5 and params.get("booster") != "gblinear"
    is_pruned = params.get("max_leaf_nodes") or params.get("ccp_alpha") or 0 < depth < 16
    return not is_pruned and params.get("min_samples_leaf", 1) in (1, 2)
