"""Replace a large training set by a small weighted one, inside scikit-learn."""

from . import base, metrics, model_selection, plot
from ._cluster.kcenter_clustering import KCenter
from ._cluster.kmedian_clustering import KMedian
from ._constructions.ball.meb import MEBCoreset, minimum_enclosing_ball
from ._constructions.clustering.kcenter import KCenterCoreset
from ._constructions.clustering.kmeans import KMeansCoreset, KMedianCoreset
from ._constructions.clustering.medoid import MedoidCoreset
from ._constructions.evolutionary.evoarch import EvoArch, EvoCore
from ._constructions.greedy.methods import (
    FrankWolfeCoreset,
    GIGACoreset,
    LARCoreset,
    MatchingPursuitCoreset,
    OMPCoreset,
    StagewiseCoreset,
)
from ._constructions.guided.guided import GuidedCoreset
from ._constructions.kernel.kernel import KernelCoreset
from ._constructions.least_squares.least_squares import LeastSquaresCoreset
from ._constructions.sampling.importance import ImportanceCoreset
from ._constructions.sampling.uniform import UniformCoreset
from ._constructions.support_vector.support_vector import SupportVectorCoreset
from ._coreset import Coreset
from ._pipeline.pipeline import Pipeline, make_pipeline
from ._streaming import StreamingCoreset

__version__ = "0.1.0"

__all__ = [
    "Coreset",
    "EvoArch",
    "EvoCore",
    "FrankWolfeCoreset",
    "GIGACoreset",
    "GuidedCoreset",
    "ImportanceCoreset",
    "KCenter",
    "KCenterCoreset",
    "KMeansCoreset",
    "KMedian",
    "KMedianCoreset",
    "KernelCoreset",
    "LARCoreset",
    "LeastSquaresCoreset",
    "MEBCoreset",
    "MatchingPursuitCoreset",
    "MedoidCoreset",
    "OMPCoreset",
    "Pipeline",
    "StagewiseCoreset",
    "StreamingCoreset",
    "SupportVectorCoreset",
    "UniformCoreset",
    "base",
    "make_pipeline",
    "metrics",
    "minimum_enclosing_ball",
    "model_selection",
    "plot",
]
