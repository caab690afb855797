"""Lists a folder, glob or table as batches of samples."""

from __future__ import annotations

import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from ..dataset.errors import DataError, UsageError
from ..dataset.storage import FileInfo, is_remote, join, locate, overlapped
from ..dataset.tree import Contents, Folder, Tree
from ..formats.annotations.discover import CompanionSource
from ..formats.sample import Findings, Listing, Sample
from ..formats.sources import files as folder_files
from ..formats.sources.layout import UNLABELLED, detect_layout, place
from ..formats.tables.samples import find_files, is_table, read_table
from .job import Job
from .pair_samples import PairSamples
from .shuffle import Keyed, Regroup, emit, hash_text, keyed

_ROWS_IN_BATCH = 2000
_VOC_MASK_FOLDERS = ("SegmentationClass", "SegmentationObject")


class ListSamples(beam.PTransform):
    """Gives a PCollection of `Listing`s. Pass its `job` on: it has learnt the folder layout."""

    def __init__(self, source: str | os.PathLike[str], job: Job, look: bool = True) -> None:
        """Without `look`, storage is left alone; such a graph is for checking, not for running."""
        super().__init__()
        self._source = source = locate(source)
        settings, storage = job.settings, job.folder.storage
        own = (job.folder.root,)
        if source == job.folder.root:
            raise UsageError("SRC and DST are the same folder. Give a new folder as DST.")
        self._companions = {}
        self._tree = None if is_table(source) else Tree(source, storage)
        layout = UNLABELLED
        if look and (self._tree or storage.size(source) is None):
            labelled = settings.annotations or settings.masks
            masks = [join(source, name) for name in _VOC_MASK_FOLDERS] if labelled else []
            self._tree = Tree.of(source, storage, (*own, *masks, *filter(None, [settings.masks])))
            layout = detect_layout(self._tree, job.reading) if job.layout is None else job.layout
        if look and settings.annotations:
            self._companions["Boxes"] = CompanionSource.of_annotations(
                settings.annotations, storage, own
            )
        if look and settings.masks:
            tree = Tree.of(settings.masks, storage, own)
            beside = (
                self._tree is not None
                and tree.root == self._tree.root
                and settings.masks == tree.root
            )
            self._companions["Masks"] = CompanionSource(tree, "masks", beside_pictures=beside)
        self.job = dataclasses.replace(job, layout=layout)

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        job, tree = self.job, self._tree
        lanes = start | "Start" >> beam.Create(range(job.execution.lanes), reshuffle=False)
        if tree is None:
            listings = (
                lanes
                | "ReadTable" >> emit(_read_table, self._source, job)
                | "FindFiles" >> Regroup(_find_files, job, output=Listing)
            )
        else:
            # Two levels fan out, for split and class folders. Below them a task walks alone.
            listings = (
                lanes
                | "ListRoot" >> emit(_list_root, tree, job)
                | "ListSubfolders" >> Regroup(_list_level, tree, job)
                | "ListSamples" >> Regroup(_list_samples, tree, job, output=Listing)
            )
        for name, companions in self._companions.items():
            listings = listings | f"Pair{name}" >> PairSamples(companions, job)
        return listings


@dataclasses.dataclass
class _Files:
    """Listed files of one folder, as plain tuples, which pickle quickly."""

    folder: str
    files: list[tuple[Any, ...]]


_Work = Folder | _Files | Findings


def _spread(name: str, job: Job) -> int:
    return 0 if job.execution.pool_size else hash_text(name) % (32 * job.execution.lanes)


def _list_root(lane: int, tree: Tree, job: Job) -> Iterator[Keyed]:
    if lane == 0:
        yield from _list_level(0, [Folder()], tree, job)


def _list_level(_: int, work: Iterable[_Work], tree: Tree, job: Job) -> Iterator[Keyed]:
    for number, item in enumerate(_open_folders(work, tree)):
        name = item.path if isinstance(item, Folder) else f"{getattr(item, 'folder', '')}{number}"
        yield keyed(_spread(name, job), item)


def _open_folders(work: Iterable[_Work], tree: Tree) -> Iterator[_Work]:
    """Replaces each folder with its files and sub-folders."""

    def contents(folder: Folder) -> Contents | DataError:
        try:
            return tree.contents(folder)
        except DataError as error:
            return error

    folders = []
    for item in work:
        if isinstance(item, Folder):
            folders.append(item)
        else:
            yield item
    for folder, found in zip(
        folders, overlapped(contents, folders, is_remote(tree.root)), strict=True
    ):
        if isinstance(found, DataError):
            yield Listing.refused(found).findings
            continue
        if found.clutter:
            yield Findings(ignored=found.clutter)
        for batch in filter(None, folder_files.batches_of_files(found.files)):
            yield _Files(folder.path, list(map(tuple, batch)))
        yield from found.folders


def _list_samples(_: int, work: Iterable[_Work], tree: Tree, job: Job) -> Iterator[Listing]:
    listing = Listing()
    while True:
        deeper: list[_Work] = []
        for item in _open_folders(work, tree):
            if isinstance(item, Folder):
                deeper.append(item)
            elif isinstance(item, Findings):
                listing.findings.add(item)
            else:
                files = list(map(FileInfo._make, item.files))
                found = folder_files.samples_in_folder(tree.root, item.folder, files, job.reading)
                listing.findings.add(found.findings)
                listing.samples += place(found.samples, item.folder, job.layout or "")
            if len(listing.samples) >= folder_files.BATCH_SIZE:
                yield from _finish(listing, job)
                listing = Listing()
        if not (work := deeper):
            break
    yield from _finish(listing, job)


def _read_table(lane: int, path: str, job: Job) -> Iterator[Keyed]:
    if lane:
        return
    known = job.contract.schema if job.contract else job.settings.schema
    try:
        listing = read_table(path, job.reading, known or {})
    except (DataError, UsageError) as error:
        listing = Listing.refused(error)
    yield keyed(0, Listing([], listing.findings))
    for start in range(0, len(listing.samples), _ROWS_IN_BATCH):
        batch = listing.samples[start : start + _ROWS_IN_BATCH]
        yield keyed(_spread(str(start), job), Listing(batch))


def _find_files(_: int, listings: Iterable[Listing], job: Job) -> Iterator[Listing]:
    for listing in listings:
        yield from _finish(Listing(find_files(listing.samples, job.reading), listing.findings), job)


def _finish(listing: Listing, job: Job) -> Iterator[Listing]:
    if job.settings.check_content:
        listing.samples = folder_files.with_content_hashes(listing.samples, job.reading)
    if not job.settings.records.rows:
        yield listing
        return
    yield Listing([], listing.findings)
    rows: Iterator[Sample] = folder_files.split_into_rows(listing.samples, job.reading)
    while batch := list(itertools.islice(rows, folder_files.BATCH_SIZE)):
        yield Listing(batch)
