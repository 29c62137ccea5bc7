"""Draw the figures in docs/images, except the one that paper_table.py draws."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits, make_moons
from workloads import GREEDY, make_gaussian

import sklearn_coresets as sc

OUTPUT_DIRECTORY = Path(__file__).parents[1] / "docs" / "images"


def plot_constructions():
    X, y = make_moons(2000, noise=0.15, random_state=0)
    names = [name for name in sc.__all__ if hasattr(getattr(sc, name), "fit_reduce")]
    names.remove("StreamingCoreset")
    figure = Figure((12, 11), layout="constrained")
    panels = figure.subplots(5, 4).ravel()
    for ax, name in zip(panels, names):
        fitted = getattr(sc, name)(size=24, random_state=0).fit(X, y)
        sc.plot.CoresetDisplay.from_estimator(fitted, X, y, ax=ax)
        ax.set(title=f"{name}: {len(fitted.coreset_)}", xlabel="", ylabel="", xticks=[], yticks=[])
        ax.get_legend().remove()
    for ax in panels[len(names) :]:
        ax.remove()
    figure.savefig(OUTPUT_DIRECTORY / "constructions.png", dpi=70)


def plot_residuals():
    X, sizes = make_gaussian(5000, 100) + 0.1, [1, 2, 4, 8, 16, 32, 64, 90]
    ax = Figure((6.5, 4), layout="constrained").subplots()
    for label, method in GREEDY.items():
        fits = [method(embedding="identity", size=size).fit(X) for size in sizes]
        points = [(len(fitted.coreset_), fitted.residuals_[0][-1]) for fitted in fits]
        ax.loglog(*np.transpose(points), "o-", label=label)
    ax.set(xlabel="Rows", ylabel="Relative residual", title="Gaussian + 0.1, 5,000 × 100")
    ax.legend()
    ax.figure.savefig(OUTPUT_DIRECTORY / "residuals.png", dpi=100)


def plot_archetypes():
    X, y = load_digits(return_X_y=True)
    figure = Figure((8, 5), layout="constrained")
    for ax, size in zip(figure.subplots(1, 3, width_ratios=[1.2, 3, 6]), [10, 30, 60]):
        fitted = sc.EvoArch(size=size, refine=True, random_state=0).fit(X, y)
        sc.plot.ArchetypeDisplay.from_estimator(fitted, image_shape=(8, 8), ax=ax, vmin=0, vmax=16)
        ax.set_title(f"size={size}")
    figure.savefig(OUTPUT_DIRECTORY / "archetypes.png", dpi=80, bbox_inches="tight")


if __name__ == "__main__":
    plot_constructions()
    plot_residuals()
    plot_archetypes()
