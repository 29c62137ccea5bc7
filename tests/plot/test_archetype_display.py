"""ArchetypeDisplay."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, make_regression

import sklearn_coresets as sc
from sklearn_coresets.plot import ArchetypeDisplay

X = np.arange(18.0).reshape(3, 6)
LABELS, WEIGHTS = ["_b", r"$\notacommand$", "_b"], [1, 2, 3]


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_images_are_ordered_by_class_and_weight(ax, container):
    display = ArchetypeDisplay(container(X), LABELS, WEIGHTS).plot(ax, image_shape=(2, 3))
    expected = np.full((5, 7), np.nan)
    expected[:2, :3], expected[3:, :3], expected[3:, 4:] = X[[1, 2, 0]].reshape(3, 2, 3)
    assert_array_equal(display.image_.get_array().filled(np.nan), expected)
    ax.figure.draw_without_rendering()
    assert [label.get_text() for label in ax.get_yticklabels()] == [LABELS[1], LABELS[0]]


def test_large_class_wraps_to_next_grid_row(ax):
    display = ArchetypeDisplay(np.arange(25.0)[:, None]).plot(ax, image_shape=(1, 1))
    assert display.image_.get_array().shape == (3, 39)
    assert_array_equal(display.image_.get_array().compressed(), np.arange(25))


def test_profiles_show_classes_weights_and_feature_names(ax):
    columns = [*"abcde", r"$\notacommand$"]
    lines = ArchetypeDisplay(pd.DataFrame(X, columns=columns), LABELS, WEIGHTS).plot(ax).lines_
    assert_array_equal([line.get_ydata() for line in lines], X[[1, 2, 0]])
    assert lines[0].get_color() != lines[1].get_color() == lines[2].get_color()
    assert lines[1].get_linewidth() > lines[0].get_linewidth() > lines[2].get_linewidth()
    ax.figure.draw_without_rendering()
    assert [label.get_text() for label in ax.get_xticklabels()] == columns
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [LABELS[1], LABELS[0]]


@pytest.mark.parametrize("class_count", [11, 20, 26])
def test_legend_requires_distinct_class_colors(ax, class_count):
    lines = ArchetypeDisplay(np.eye(class_count), np.arange(class_count)).plot(ax).lines_
    assert len({line.get_color() for line in lines}) == min(class_count, 20)
    assert (ax.get_legend() is not None) == (class_count <= 20)


@pytest.mark.parametrize("value", ["text", pd.Timestamp("2024-01-01"), np.nan])
def test_raw_table_raises_value_error(ax, value):
    with pytest.raises(ValueError, match="use CoresetDisplay"):
        ArchetypeDisplay(pd.DataFrame(X).assign(raw=value)).plot(ax)


def test_from_estimator_labels_one_row_for_each_class(ax):
    fitted = sc.UniformCoreset(size=10, random_state=0).fit(*load_digits(return_X_y=True))
    display = ArchetypeDisplay.from_estimator(fitted, image_shape=(8, 8), ax=ax, vmax=99)
    assert [label.get_text() for label in ax.get_yticklabels()] == list("0123456789")
    assert display.image_.get_clim()[1] == 99


def test_from_estimator_ignores_numeric_target(ax):
    fitted = sc.UniformCoreset(size=5, random_state=0).fit(*make_regression(50, 3, random_state=0))
    assert len(ArchetypeDisplay.from_estimator(fitted, ax=ax).lines_) == 5
    assert ax.get_legend() is None


@pytest.mark.parametrize("image_shape", [(2, 2), (6,), (-2, -3)])
def test_invalid_image_shape_raises_value_error(ax, image_shape):
    with pytest.raises(ValueError, match="n_features=6"):
        ArchetypeDisplay(X).plot(ax, image_shape=image_shape)
