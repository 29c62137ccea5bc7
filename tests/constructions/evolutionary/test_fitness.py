"""Scoring candidates with the user's estimator in joblib workers."""

import joblib
import pytest
from sklearn import config_context, get_config
from sklearn.datasets import make_blobs
from sklearn.naive_bayes import GaussianNB

import sklearn_coresets as sc

X, y = make_blobs(200, random_state=0)
PARAMS = {"size": 9, "population_size": 6, "n_offspring": 6, "n_generations": 2, "random_state": 0}


def test_workers_receive_sklearn_config():
    observed = set()

    def score_model(model, X, y, sample_weight=None):
        observed.add(get_config()["working_memory"])
        return model.score(X, y)

    with config_context(working_memory=123), joblib.parallel_config("threading"):
        sc.EvoArch(estimator=GaussianNB(), scoring=score_model, n_jobs=2, **PARAMS).fit(X, y)
    assert observed == {123}


def test_error_for_every_candidate_is_raised_in_first_generation():
    calls = []

    def raise_error(model, X, y):
        calls.append(model)
        raise ValueError("invalid scorer")

    with pytest.raises(ValueError, match="invalid scorer"):
        sc.EvoArch(estimator=GaussianNB(), scoring=raise_error, **PARAMS).fit(X, y)
    assert len(calls) <= PARAMS["population_size"]
