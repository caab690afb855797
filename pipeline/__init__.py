"""The commands as functions. Each imports Beam only when it is called."""

from ..dataset.errors import ConflictError, DataError, TensorshardError, UsageError
from .api import convert, export, transform

__all__ = [
    "ConflictError",
    "DataError",
    "TensorshardError",
    "UsageError",
    "convert",
    "export",
    "transform",
]
