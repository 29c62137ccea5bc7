"""Which estimators gradient refinement can differentiate."""

from typing import Any

lazy from sklearn.linear_model import LogisticRegression, RidgeClassifier
lazy from sklearn.svm import SVC

from .batch_models import find_changed_params
from .gradient_linear import DifferentiableLogistic, DifferentiableRidge
from .gradient_svc import DifferentiableSVC
from .gradients import DifferentiableModel


def make_differentiable_model(
    estimator: Any, n_classes: int, repeats_rows: bool
) -> DifferentiableModel | None:
    """Return the differentiable form of ``estimator``, or None if it has none."""
    models: dict[type, type[DifferentiableModel]] = {
        SVC: DifferentiableSVC,
        RidgeClassifier: DifferentiableRidge,
        LogisticRegression: DifferentiableLogistic,
    }
    model = models.get(type(estimator))
    if model is None or find_changed_params(estimator) - model.supported_params:
        return None
    result = model(estimator, n_classes, repeats_rows)
    return result if result.is_supported() else None
