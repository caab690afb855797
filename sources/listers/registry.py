"""The table of sources."""

from __future__ import annotations

from ...dataset.storage import Storage
from ..model.source import Source, SourceContext
from ..walking.tree import Tree
from .export import ExportSource
from .folder import FolderSource
from .table import TableSource

# The first that opens a path is used. A folder comes last, as it refuses what does not exist.
SOURCES: tuple[type[Source], ...] = (TableSource, ExportSource, FolderSource)


def open_source(path: str, context: SourceContext) -> Source:
    return next(filter(None, (source.open(path, context) for source in SOURCES)))


def folder_of(path: str, storage: Storage) -> str:
    """The folder to which the source's keys are relative."""
    return Tree.of(path, storage).root
