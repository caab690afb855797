"""Compares a sample of a version's new records with a sample of those that stay."""

from .comparing import Drift, Shift, drift_between, drift_of
from .drawing import Draw, Drawn
from .figures import Figure
from .timeline import Night, timeline

__all__ = [
    "Draw",
    "Drawn",
    "Drift",
    "Figure",
    "Night",
    "Shift",
    "drift_between",
    "drift_of",
    "timeline",
]
