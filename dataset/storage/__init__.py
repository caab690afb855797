"""Local folders, gs:// and s3:// behind one interface."""

from .base import FileInfo, is_remote, join, locate, parent
from .dispatch import Storage
from .overlap import overlapped, read_ahead

__all__ = [
    "FileInfo",
    "Storage",
    "is_remote",
    "join",
    "locate",
    "overlapped",
    "parent",
    "read_ahead",
]
