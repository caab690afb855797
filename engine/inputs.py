"""Opens what a run reads: its source, and the files that annotate it."""

from __future__ import annotations

import os
from typing import NamedTuple

from ..dataset.errors import MissingSourceError, TensorshardError, UsageError
from ..dataset.storage import locate
from ..sources.annotations.base import AnnotationFiles
from ..sources.annotations.masks import Masks
from ..sources.annotations.registry import open_annotations
from ..sources.folders.source import FolderSource
from ..sources.registry import open_source
from ..sources.source import Source, SourceContext
from ..sources.tree import Tree
from .continuing import continued_version
from .job import Job


class Inputs(NamedTuple):
    """`annotations` are paired with the samples in turn, and named for the runner's graph."""

    source: Source
    annotations: dict[str, AnnotationFiles]


def open_inputs(path: str | os.PathLike[str], job: Job, look: bool = True) -> Inputs:
    """Without `look`, storage is left alone; such inputs are for checking a graph only."""
    if (path := locate(path)) == job.folder.root:
        raise UsageError("SRC and DST are the same folder. Give a new folder as DST.")
    if not look:
        return Inputs(FolderSource(Tree(path, job.folder.storage), job.reading), {})
    try:
        return _open(path, job)
    except MissingSourceError as error:
        if not job.base_version:
            raise
        # It was there before, so a disk may be down, and a scheduler should try again.
        raise TensorshardError(
            f"{error.path} does not exist. Check that its disk is mounted."
        ) from error


def _open(path: str, job: Job) -> Inputs:
    settings, storage, own = job.settings, job.folder.storage, (job.folder.root,)
    continued = continued_version(job.draft, settings)
    schema = continued.schema if continued else settings.schema
    source = open_source(path, SourceContext(job.reading, own, job.layout, schema))
    annotations: dict[str, AnnotationFiles] = {}
    if settings.annotations:
        annotations["Boxes"] = open_annotations(settings.annotations, storage, own)
    if settings.masks:
        tree = Tree.of(settings.masks, storage, own)
        annotations["Masks"] = Masks(
            tree, beside_pictures=settings.masks == tree.root == source.root
        )
    return Inputs(source, annotations)
