"""Metrics that compare a coreset with its data."""

from ._curve import CoresetCurve, coreset_curve
from ._distortion import distortion
from ._mmd import mmd

__all__ = ["CoresetCurve", "coreset_curve", "distortion", "mmd"]
