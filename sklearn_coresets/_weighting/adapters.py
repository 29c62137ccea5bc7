"""One adapter for each model family that does not read a weight as a repetition.

Families are recognized by class or parameter name, so no library is imported.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.sparse import issparse
lazy from sklearn.preprocessing import OrdinalEncoder

from .._numerics.rows import Array
from .._utils.estimators import get_estimator_type, get_shallow_params, inherits_from
from .._utils.targets import find_classes
from .._utils.validation import check_numbers
from .categories import contains_encoder
from .density import merge_linked_clusters
from .scoring import make_weighted_scoring
from .trees import BOOSTING_CLASSES, TreeWeighting, is_local_model
from .variance import compute_scale_gamma

_ENCODERS = ("OneHotEncoder", "OrdinalEncoder")
_LEAF_MINIMUMS = (
    *("min_samples_leaf", "min_samples_split"),
    *("min_child_samples", "min_data_in_leaf", "min_data_per_leaf", "min_data"),  # LightGBM
)
_UNBALANCE_FLAGS = ("is_unbalance", "unbalance", "unbalanced_sets")  # LightGBM
_STABLE_LEAF_SIZE = 20  # Rows in a leaf from which its value is no longer mostly noise.
_MAX_BOOTSTRAP_FACTOR = 32  # Beyond this, drawing a bootstrap costs more than growing a tree.


@dataclass(frozen=True)
class Reduction:
    """The relation of a coreset to its input.

    Attributes
    ----------
    factor : float
        Input rows per coreset row.
    mean_weight : float
        The mean weight of an input row.
    X : array-like or None
        The input rows, if the estimator's features are available for all of them.
    tree_weighting : TreeWeighting or None
        The construction's alternative weights, if the estimator receives all coreset rows.
    scale_gamma : float or None
        The value of ``gamma="scale"`` on the input rows, if it is known without ``X``.
    """

    factor: float
    mean_weight: float = 1.0
    X: Any = None
    tree_weighting: TreeWeighting | None = None
    scale_gamma: float | None = None


@dataclass
class FitPlan:
    """How to fit an estimator on weighted rows. Adapters modify the fields after ``y``."""

    estimator: Any
    X: Any
    y: Any
    weights: Array
    overrides: dict[str, Any] = field(default_factory=dict)
    max_repeat_factor: int | None = None  # If set, weights become at most this many copies a row.
    bootstrap_fraction: float | None = None  # If set, the size of a bootstrap relative to X.
    relabel: Callable[[], Array] | None = None  # Corrects the fitted model; returns its labels.

    @cached_property
    def params(self) -> dict[str, Any]:
        return get_shallow_params(self.estimator)

    @cached_property
    def class_codes(self) -> Array | None:
        classes = find_classes(self.y, "auto", get_estimator_type(self.estimator) or "transformer")
        return None if classes is None else classes.codes

    def scale_classes(self, totals: Array | float) -> None:
        """Scale the weights so that each class has the given total."""
        assert self.class_codes is not None
        factors = totals / np.bincount(self.class_codes, self.weights)
        self.weights = self.weights * factors[self.class_codes]


def _adapt_class_balancing(plan: FitPlan, reduction: Reduction) -> None:
    """Balance the classes by weight, where the model would count rows."""
    is_balanced = plan.params.get("class_weight") in ("balanced", "balanced_subsample")
    flags = [name for name in _UNBALANCE_FLAGS if str(plan.params.get(name)).lower() == "true"]
    if is_balanced and not issparse(plan.y) and np.shape(plan.y)[1:] > (1,):
        weights = plan.weights
        for column in np.asarray(plan.y).T:  # scikit-learn multiplies the factors of the outputs.
            codes = np.unique(column, return_inverse=True)[1]
            totals = np.bincount(codes, weights)
            plan.weights = plan.weights * (totals.mean() / totals)[codes]
        plan.overrides["class_weight"] = None
        return
    if not (is_balanced or flags) or plan.class_codes is None:
        return
    totals = np.bincount(plan.class_codes, plan.weights)
    if is_balanced:
        plan.scale_classes(totals.mean())
        plan.overrides["class_weight"] = None
    elif len(totals) == 2:  # LightGBM scales the minority class up to the majority.
        plan.scale_classes(totals.max())
        plan.overrides.update(dict.fromkeys(flags, False))


def _adapt_tree_weights(plan: FitPlan, reduction: Reduction) -> None:
    """Keep the emphasis of importance sampling on hard regions, for a model that is local."""
    weighting = reduction.tree_weighting
    if weighting and len(weighting.factors) == len(plan.weights) and is_local_model(plan.estimator):
        total, plan.weights = plan.weights.sum(), plan.weights * weighting.factors
        plan.weights *= total / plan.weights.sum()
        plan.bootstrap_fraction = weighting.bootstrap_fraction


def _adapt_step_size(plan: FitPlan, reduction: Reduction) -> None:
    """Keep the input's mean weight, where a weight multiplies a gradient or a Hessian."""
    is_sgd = inherits_from(plan.estimator, "BaseSGD")
    if is_sgd or inherits_from(plan.estimator, "BaseMultilayerPerceptron", *BOOSTING_CLASSES):
        plan.weights = plan.weights * (reduction.mean_weight / plan.weights.mean())
    if is_sgd and plan.params.get("early_stopping"):  # Copies would leak into its validation set.
        plan.weights = plan.weights * min(4 * reduction.mean_weight / plan.weights.max(), 1)
    elif is_sgd:  # One heavy row is one large step, whatever the mean weight.
        plan.max_repeat_factor = 4


def _adapt_leaf_minimum(plan: FitPlan, reduction: Reduction) -> None:
    """Convert a minimum of input rows per leaf to coreset rows.

    It stays at √m of m rows, up to a stable size, since smaller leaves overfit a coreset.
    """
    stable_size = min(_STABLE_LEAF_SIZE, math.isqrt(len(plan.weights)))
    for name in plan.params.keys() & _LEAF_MINIMUMS:
        if isinstance(value := plan.params[name], Integral):
            lower_bound = 2 if name == "min_samples_split" else 1
            scaled = max(round(int(value) / reduction.factor), stable_size, lower_bound)
            if scaled < int(value):
                plan.overrides[name] = scaled


def _adapt_early_stopping(plan: FitPlan, reduction: Reduction) -> None:
    """Skip an automatic stratified validation split that a one-row class would fail."""
    is_automatic = plan.params.get("early_stopping") == "auto"
    if is_automatic and plan.class_codes is not None and np.bincount(plan.class_codes).min() < 2:
        plan.overrides["early_stopping"] = False


def _adapt_bootstrap(plan: FitPlan, reduction: Reduction) -> None:
    """Draw enough rows that light ones appear in a bootstrap, which is drawn by weight."""
    if not inherits_from(plan.estimator, "BaseForest", "BaseBagging"):
        return
    weights, requested = plan.weights, plan.params.get("max_samples")
    row_count = draw_count = len(weights)
    if inherits_from(plan.estimator, "IsolationForest"):  # Its threshold ignores weights.
        plan.max_repeat_factor = 4
        return
    if plan.params.get("bootstrap") and plan.bootstrap_fraction is not None:
        draw_count = math.ceil(plan.bootstrap_fraction * row_count)
    elif plan.params.get("bootstrap"):
        light_weight = 1 / np.mean(1 / weights)
        if (codes := plan.class_codes) is not None:
            class_means = np.bincount(codes) / np.bincount(codes, 1 / weights)
            light_weight = min(light_weight, class_means.min())
        factor = min(weights.mean() / light_weight, reduction.factor, _MAX_BOOTSTRAP_FACTOR)
        draw_count = round(row_count * max(factor, 1))
    elif requested is None:
        return
    if isinstance(requested, Integral):
        plan.overrides["max_samples"] = min(int(requested), draw_count)
    elif isinstance(requested, Real):  # A fraction of the input rows, not of the coreset.
        input_count = float(requested) * reduction.factor * row_count
        plan.overrides["max_samples"] = math.ceil(min(input_count, draw_count))
    elif not 0.9 * row_count < draw_count <= 1.1 * row_count:
        plan.overrides["max_samples"] = draw_count


def _adapt_kernel_scale(plan: FitPlan, reduction: Reduction) -> None:
    """Resolve ``gamma="scale"`` on the input rows, or else on the weighted coreset."""
    gamma = plan.params.get("gamma")
    if isinstance(gamma, str) and gamma == "scale" and plan.params.get("kernel") != "linear":
        if callable(plan.params.get("kernel")):  # Then X need not be numeric.
            return
        X, weights = (plan.X, plan.weights) if reduction.X is None else (reduction.X, None)
        rows = check_numbers(X, type(plan.estimator).__name__)
        plan.overrides["gamma"] = reduction.scale_gamma or compute_scale_gamma(rows, weights)


def _adapt_category_count(plan: FitPlan, reduction: Reduction) -> None:
    """Let ``CategoricalNB`` and the encoders accept categories that the coreset lacks."""
    if reduction.X is None:
        return
    if inherits_from(plan.estimator, *_ENCODERS) and isinstance(plan.params.get("categories"), str):
        plan.overrides["categories"] = OrdinalEncoder().fit(reduction.X).categories_
    if plan.params.get("min_categories", 0) is None:
        plan.overrides["min_categories"] = np.asarray(reduction.X).max(axis=0).astype(int) + 1


def _adapt_density_clusters(plan: FitPlan, reduction: Reduction) -> None:
    """Rejoin the clusters that HDBSCAN splits at gaps between coreset rows."""
    if not inherits_from(model := plan.estimator, "HDBSCAN"):
        return
    if reduction.X is None or model.store_centers:
        raise ValueError(
            "HDBSCAN on a coreset requires store_centers=None and an in-memory X, from which "
            "the density between coreset rows is measured."
        )

    def relabel() -> Array:
        members, X = (check_numbers(each, "HDBSCAN") for each in (plan.X, reduction.X))
        options = {"metric": model.metric, "metric_params": model.metric_params}
        model.labels_ = merge_linked_clusters(model.labels_, members[:], X, options)
        return model.labels_

    plan.relabel = relabel


def _adapt_contamination(plan: FitPlan, reduction: Reduction) -> None:
    """Make ``contamination`` a fraction of the weight for ``LocalOutlierFactor``."""
    model, weights = plan.estimator, plan.weights
    if not inherits_from(model, "LocalOutlierFactor") or model.contamination == "auto":
        return

    def relabel() -> Array:
        scores = model.negative_outlier_factor_
        options: dict[str, Any] = {"weights": weights, "method": "inverted_cdf"}
        model.offset_ = np.quantile(scores, model.contamination, **options)
        return np.where(scores < model.offset_, -1, 1)

    plan.relabel = relabel


def requires_input_rows(estimator: Any) -> bool:
    """Return whether an adapter of ``estimator`` has no substitute for ``Reduction.X``."""
    return inherits_from(estimator, "HDBSCAN", "CategoricalNB") or contains_encoder(estimator)


def _adapt_priors(plan: FitPlan) -> None:
    """Pass class totals as ``priors``, so that repetition need not thin a rare class."""
    names = "LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"
    if inherits_from(plan.estimator, *names) and plan.class_codes is not None:
        if plan.params.get("priors") is None:
            totals = np.bincount(plan.class_codes, plan.weights)
            plan.overrides["priors"] = totals / totals.sum()
        if not inherits_from(plan.estimator, "LinearDiscriminantAnalysis"):  # It pools classes.
            plan.scale_classes(np.bincount(plan.class_codes))


def _adapt_neighborhoods(plan: FitPlan) -> None:
    """Limit copies, which are at distance zero and so crowd out the true neighbors."""
    estimator = plan.estimator
    is_supervised = inherits_from(estimator, "ClassifierMixin", "RegressorMixin")
    if inherits_from(estimator, "KNeighborsClassifier", "KNeighborsRegressor"):
        if plan.params["n_neighbors"] > len(plan.weights):
            raise ValueError(
                f"n_neighbors={plan.params['n_neighbors']} must be at most the number of rows "
                f"in the coreset, {len(plan.weights)}."
            )
        plan.max_repeat_factor = 1
    elif inherits_from(estimator, "GaussianProcessClassifier", "BaseLabelPropagation"):
        plan.max_repeat_factor = 1
    elif inherits_from(estimator, "GaussianProcessRegressor") or (
        not is_supervised and plan.params.keys() & {"n_neighbors", "min_cluster_size", "perplexity"}
    ):
        plan.weights = np.ones(len(plan.weights))


def _adapt_row_subsets(plan: FitPlan) -> None:
    """Repeat rows for meta-estimators that refit on subsets which they choose by row count."""
    names = "RANSACRegressor", "SelfTrainingClassifier", "IterativeImputer"
    if inherits_from(plan.estimator, *names):
        plan.max_repeat_factor = 4


def _adapt_scoring(plan: FitPlan) -> None:
    """Give weights to the scoring functions of a search."""
    if inherits_from(plan.estimator, "BaseSearchCV", "RFECV", "SequentialFeatureSelector"):
        scoring = make_weighted_scoring(plan.params["scoring"])
        if scoring != plan.params["scoring"]:
            plan.overrides["scoring"] = scoring


def make_fit_plan(
    estimator: Any, X: Any, y: Any, weights: Array, reduction: Reduction | None
) -> FitPlan:
    """Return the plan for a fit. Without ``reduction``, parameters keep their meaning as is."""
    plan = FitPlan(estimator, X, y, weights)
    if reduction is not None:
        for adapt in (
            _adapt_class_balancing,
            _adapt_tree_weights,
            _adapt_step_size,
            _adapt_leaf_minimum,
            _adapt_early_stopping,
            _adapt_bootstrap,
            _adapt_kernel_scale,
            _adapt_category_count,
            _adapt_density_clusters,
            _adapt_contamination,
        ):
            adapt(plan, reduction)
    for convey in (_adapt_priors, _adapt_neighborhoods, _adapt_row_subsets, _adapt_scoring):
        convey(plan)
    return plan
