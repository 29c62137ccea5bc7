"""Plots of coresets, in the style of scikit-learn's Display classes.

They need matplotlib, which the ``plot`` extra installs.
"""

from ._archetype_display import ArchetypeDisplay
from ._coreset_display import CoresetDisplay
from ._curve_display import CoresetCurveDisplay
from ._pareto_display import ParetoFrontDisplay

__all__ = ["ArchetypeDisplay", "CoresetCurveDisplay", "CoresetDisplay", "ParetoFrontDisplay"]
