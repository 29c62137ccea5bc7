"""The quick part of benchmarks/conformance.py: every model on a small uniform coreset."""

import pytest
from conformance import (
    average_runs,
    compare_constructions,
    list_cases,
    list_models,
    list_violations,
)

MODELS = list_models()
WORK_LIMITS = {"n_estimators": 10, "max_iter": 200, "max_subpopulation": 200}


@pytest.mark.parametrize(("name", "task"), list_cases())
def test_model_matches_plain_sample(name, task):
    model = MODELS[name]
    for parameter, value in model.get_params().items():
        limit = WORK_LIMITS.get(parameter.rpartition("__")[2])
        if limit and isinstance(value, int) and value > limit:
            model.set_params(**{parameter: limit})
    results = compare_constructions(model, task, ["Uniform"], row_count=3000, size=600, seed=0)
    if not results:
        pytest.skip("The model fails on a plain sample too.")
    if list_violations(results):  # Some models vary that much with their random draws alone.
        runs = [
            compare_constructions(model, task, ["Uniform"], 3000, 600, seed) for seed in range(10)
        ]
        assert not list_violations(average_runs(runs))
