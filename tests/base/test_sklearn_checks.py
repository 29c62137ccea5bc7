"""scikit-learn's own checks, over every construction."""

import pytest
from common import CONSTRUCTIONS, clone_with_params, has_param, parametrize_constructions
from sklearn.base import clone
from sklearn.utils import estimator_checks

FAILURE_REASON = "fit_transform returns coreset members, and transform returns its input"
EXPECTED_FAILURES = {
    "check_transformer_general": FAILURE_REASON,
    "check_transformer_data_not_an_array": FAILURE_REASON,
}


@parametrize_constructions()
def test_check_estimator(construction):
    estimator_checks.check_estimator(clone(construction), on_skip=None)


@parametrize_constructions(has_param("min_class_size"))
def test_check_estimator_when_small_classes_are_reduced(construction):
    estimator_checks.check_estimator(
        clone_with_params(construction, min_class_size=0),
        expected_failed_checks=EXPECTED_FAILURES,
        on_skip=None,
    )


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
        "check_dataframe_column_names_consistency",
        "check_param_validation",
    ],
)
@parametrize_constructions()
def test_additional_estimator_checks(construction, check):
    getattr(estimator_checks, check)(type(construction).__name__, clone(construction))


def test_every_construction_is_listed():
    import sklearn_coresets as sc

    public = {name for name in sc.__all__ if hasattr(getattr(sc, name), "fit_reduce")}
    assert public == {type(construction).__name__ for construction in CONSTRUCTIONS}
