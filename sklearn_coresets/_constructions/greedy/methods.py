"""The six greedy constructions."""

from ..._utils.docstrings import fill_docstring
from . import pursuits
from .greedy import GREEDY_DOCSTRING, GreedyCoreset


@fill_docstring(greedy=GREEDY_DOCSTRING)
class GIGACoreset(GreedyCoreset):
    """Greedy iterative geodesic ascent (Campbell and Broderick, 2018).

    Each step rotates the sum toward the target, then rescales.

    {greedy}
    """

    _method = pursuits.Giga


@fill_docstring(greedy=GREEDY_DOCSTRING)
class FrankWolfeCoreset(GreedyCoreset):
    """Frank–Wolfe with an exact line search (Clarkson, 2010).

    Each step moves the sum toward one row, which is scaled to the length of all.

    {greedy}
    """

    _method = pursuits.FrankWolfe


@fill_docstring(greedy=GREEDY_DOCSTRING)
class MatchingPursuitCoreset(GreedyCoreset):
    """Non-negative matching pursuit.

    Each step changes one weight, by the residual's projection on that row.

    {greedy}
    """

    _method = pursuits.MatchingPursuit


@fill_docstring(greedy=GREEDY_DOCSTRING)
class OMPCoreset(GreedyCoreset):
    """Non-negative orthogonal matching pursuit (Pati and others, 1993).

    Each step adds the best row and refits all weights by non-negative least squares.

    {greedy}
    """

    _method = pursuits.OrthogonalPursuit


@fill_docstring(greedy=GREEDY_DOCSTRING)
class LARCoreset(GreedyCoreset):
    """Least-angle regression on the non-negative path (Efron and others, 2004).

    Each step goes to the next knot of the positive lasso path. If more rows tie for the
    best score than ``size`` allows, no knot fits, and the steps are those of OMP.

    {greedy}
    """

    _method = pursuits.LeastAngle


@fill_docstring(greedy=GREEDY_DOCSTRING)
class StagewiseCoreset(GreedyCoreset):
    """Forward stagewise regression.

    Each step is 0.05 times the matching pursuit step.

    {greedy}
    """

    _method = pursuits.Stagewise
