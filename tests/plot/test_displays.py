"""The displays."""

import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import make_moons
from sklearn.svm import SVC

import sklearn_coresets as sc

X, y = make_moons(200, noise=0.1, random_state=0)
SPECIAL_NAMES = [r"$\notacommand$", "_under"]


@pytest.fixture
def ax():
    return Figure().subplots()


def get_legend_texts(ax):
    ax.figure.draw_without_rendering()  # Text that is read as mathematics fails here.
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_coreset_display_areas_labels_and_regions(ax):
    frame, labels = pd.DataFrame(X, columns=SPECIAL_NAMES), np.array(SPECIAL_NAMES)[y]
    model = sc.make_pipeline(sc.MedoidCoreset(size=12, random_state=0), SVC()).fit(frame, labels)
    display = sc.plot.CoresetDisplay.from_estimator(
        model[0], frame, labels, features=SPECIAL_NAMES[::-1], model=model, ax=ax
    )
    coreset, areas = model[0].coreset_, display.members_.get_sizes()
    assert_array_equal(display.members_.get_offsets(), coreset.X[SPECIAL_NAMES[::-1]])
    assert_allclose(areas / areas.sum(), coreset.sample_weight / len(X))
    assert get_legend_texts(ax)[:2] == SPECIAL_NAMES == [ax.get_ylabel(), ax.get_xlabel()]
    # Each cell is blue where the model predicts the first class, and orange elsewhere.
    corners = display.surface_.get_coordinates()
    centers = ((corners[:-1, :-1] + corners[1:, 1:]) / 2)[::9, ::9].reshape(-1, 2)
    red, _, blue, _ = display.surface_.get_array()[::9, ::9].reshape(-1, 4).T
    expected = model.predict(pd.DataFrame(centers[:, ::-1], columns=SPECIAL_NAMES))
    assert set(expected) == set(SPECIAL_NAMES)
    assert_array_equal(blue > red, expected == SPECIAL_NAMES[0])


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_coreset_display_projects_on_principal_components(convert, ax):
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 2)))[0]
    rows = convert(X @ rotation.T)  # A plane in five dimensions, so distances are preserved.
    step = sc.UniformCoreset(size=20, random_state=0).fit(rows, y)
    display = sc.plot.CoresetDisplay.from_estimator(step, rows, y, ax=ax)
    assert_allclose(pdist(display.members_.get_offsets()), pdist(X[step.coreset_.indices]))
    assert ax.get_xlabel().startswith("Principal component 1")
    assert get_legend_texts(ax) == ["0", "1", "coreset", "data"]


def test_coreset_display_projects_raw_table(ax):
    table = pd.DataFrame({"a": X[:, 0], "b": np.where(y, X[:, 1], np.nan), "c": y.astype(str)})
    coreset = sc.UniformCoreset(size=20, random_state=0).fit_reduce(table)
    display = sc.plot.CoresetDisplay(coreset, table[["c", "b", "a"]]).plot(ax)
    distances = cdist(display.members_.get_offsets(), display.background_.get_offsets())
    assert_allclose(distances.min(axis=1), 0, atol=1e-5)


def test_coreset_display_colors_by_numeric_target(ax):
    target = pd.Series(X[:, 0], name=SPECIAL_NAMES[0])
    coreset = sc.UniformCoreset(size=20, random_state=0).fit_reduce(X, target)
    display = sc.plot.CoresetDisplay(coreset, X, target).plot(ax)
    expected = matplotlib.colormaps["viridis"]((coreset.y - target.min()) / np.ptp(target))
    assert_allclose(display.members_.get_facecolors(), expected)
    assert display.colorbar_.ax.get_ylabel() == SPECIAL_NAMES[0]
    assert len(get_legend_texts(ax)) == 2


def test_curve_display_against_time(ax):
    curve = sc.metrics.CoresetCurve(
        sizes=[10, 40],
        n_rows={"a": np.array([[10, 10], [40, 40]])},
        test_scores={"a": np.array([[0.5, 0.7], [0.8, 1.0]])},
        fit_times={"a": np.array([[4.0, 6.0], [1.0, 3.0]])},
        full_scores=np.array([0.9, 1.0]),
        full_fit_times=np.array([10.0, 30.0]),
    )
    display = sc.plot.CoresetCurveDisplay(curve).plot(ax, against="time")
    assert_allclose(display.lines_[0].get_xydata(), [[2, 0.9], [5, 0.6]])
    assert_allclose(ax.lines[-1].get_xydata(), [[20, 0.95]])
    assert "Seconds" in ax.get_xlabel()
    with pytest.raises(ValueError, match="against must be"):
        display.plot(ax, against="memory")


def test_pareto_front_display(ax):
    fitted = sc.EvoArch(n_generations=5, random_state=0).fit(X, y)
    display = sc.plot.ParetoFrontDisplay.from_estimator(fitted, ax=ax)
    assert_array_equal(display.lines_[0].get_xydata(), [each[:2] for each in fitted.pareto_front_])
    assert get_legend_texts(ax) == ["training", "validation", "chosen"]
    with pytest.raises(ValueError, match="no Pareto front"):
        sc.plot.ParetoFrontDisplay.from_estimator(sc.UniformCoreset().fit(X))


def test_curve_display_against_size(ax):
    steps = dict.fromkeys(SPECIAL_NAMES, sc.KMeansCoreset())
    display = sc.plot.CoresetCurveDisplay.from_estimator(SVC(), X, y, steps, sizes=[10, 40], ax=ax)
    assert get_legend_texts(ax) == [*SPECIAL_NAMES, "uniform", "all rows"]
    assert ax.get_ylabel() == "Test accuracy"
    assert_allclose(
        display.lines_[2].get_ydata(), display.curve.test_scores["uniform"].mean(axis=1)
    )


def test_missing_matplotlib_raises_import_error(monkeypatch):
    monkeypatch.setitem(sys.modules, matplotlib.__name__, None)
    with pytest.raises(ImportError, match="'plot' extra"):
        sc.plot.CoresetDisplay(sc.UniformCoreset().fit_reduce(X)).plot()
