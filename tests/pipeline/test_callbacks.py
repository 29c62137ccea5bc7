"""scikit-learn's callbacks on a pipeline that reduces."""

import pickle

import pytest
from common import make_blob_data
from sklearn.callback import AutoPropagatedCallbackMixin, FitCallback
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from sklearn_coresets import EvoArch, GuidedCoreset, KMeansCoreset, make_pipeline

X, y = make_blob_data()


class Recorder(FitCallback):
    def __init__(self):
        self.events = []

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context, *, X=None):
        self.events.append(("begin", context.task_name, None if X is None else len(X)))

    def on_fit_task_end(self, estimator, context):
        self.events.append(("end", context.task_name))


class PropagatedRecorder(AutoPropagatedCallbackMixin, Recorder):
    max_propagation_depth = None

    def on_fit_task_begin(self, estimator, context):
        self.events.append(type(estimator).__name__)


def make_model(**params):
    return make_pipeline(
        KMeansCoreset(size=30, random_state=0), LogisticRegression(solver="lbfgs"), **params
    )


def test_callback_event_order():
    recorder = Recorder()
    make_model().set_callbacks(recorder).fit(X, y)
    assert recorder.events == [
        "setup",
        ("begin", "fit", len(X)),
        ("begin", "fit-transform-kmeanscoreset", len(X)),
        ("end", "fit-transform-kmeanscoreset"),
        ("begin", "fit-final-estimator", 30),
        ("end", "fit-final-estimator"),
        ("end", "fit"),
        "teardown",
    ]


def test_failed_fit_calls_teardown():
    recorder = Recorder()
    with pytest.raises(ValueError, match="NaN"):
        make_model().set_callbacks(recorder).fit(X * float("nan"), y)
    assert recorder.events[-1] == "teardown"


@pytest.mark.filterwarnings("error::UserWarning")
def test_search_propagates_callbacks():
    recorder, search = (
        PropagatedRecorder(),
        GridSearchCV(make_model(), {"kmeanscoreset__size": [30]}, cv=2),
    )
    search.set_callbacks(recorder).fit(X, y)
    assert {"GridSearchCV", "Pipeline", "LogisticRegression"} <= set(recorder.events)
    assert b"PropagatedRecorder" not in pickle.dumps(search.best_estimator_)


def test_cache_key_ignores_callbacks(tmp_path):
    make_model(memory=str(tmp_path)).fit(X, y)
    recorder = Recorder()
    make_model(memory=str(tmp_path)).set_callbacks(recorder).fit(X, y)
    assert ("end", "fit-transform-kmeanscoreset") not in recorder.events
    assert ("end", "fit-final-estimator") in recorder.events


@pytest.mark.parametrize(
    "construction", [GuidedCoreset(size=30), EvoArch(size=9, n_generations=1, population_size=4)]
)
def test_trial_fits_skip_callbacks(construction, tmp_path):
    recorder = Recorder()
    last = LogisticRegression(solver="lbfgs").set_callbacks(recorder)
    for _ in range(2):
        make_pipeline(construction, last, memory=str(tmp_path)).fit(X, y)
    assert recorder.events.count("setup") == 2
    assert len(list(tmp_path.rglob("output.pkl"))) == 1
