"""A folder, a glob or a single file."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from ...dataset.errors import DataError
from ...dataset.findings import Fix
from ...dataset.storage import FileInfo, is_remote, join
from ...dataset.storage.base import from_columns
from ...formats.arrays.zarr import METADATA as ZARR_METADATA
from ...formats.input_file import ReadContext
from ..archives.names import ARCHIVE_NAME, RECORDS_NAME, TAR_NAME, UNREAD_ARCHIVE_NAME, is_container
from ..containers.samples import samples_in_container
from ..containers.unopened import holds_further_data
from ..model.listing import Batch, Listing, ListingFacts
from ..model.sample import Sample
from ..model.source import Source, SourceContext
from ..patterns.pattern import chooses_files
from ..patterns.placing import Placing
from ..walking.arriving import Markers, is_young
from ..walking.dividing import DIVISIONS, ListedFiles, Walk
from ..walking.files import (
    BATCH_SIZE,
    batches_of_files,
    is_stray,
    samples_in_folder,
    which_are_plain,
)
from ..walking.label_files import possible_label_files
from ..walking.posters import posters_among
from ..walking.tree import DamagedArchiveError, Folder, Tree, in_clutter, is_clutter

_FEWEST_PLAIN = 16


_Work = Folder | ListedFiles | Listing


@dataclasses.dataclass
class FolderSource(Source):
    divisions = DIVISIONS

    tree: Tree
    reading: ReadContext
    context: SourceContext | None = None

    @classmethod
    def open(cls, path: str, context: SourceContext) -> FolderSource:
        options, skipped = context.reading.options, context.skipped
        if options.masks and options.masks != path:
            skipped = (*skipped, options.masks)
        tree = Tree.of(path, context.reading.storage, skipped)
        if options.containers and TAR_NAME.search(path) and tree.root == path:
            tree = Tree.of_file(path, tree.storage)
        return cls(tree, context.reading, context)

    def start(self) -> Iterator[_Work]:
        return self.divide([Folder()])

    def divide(self, work: Iterable[_Work], is_last: bool = False) -> Iterator[_Work]:
        return Walk(self.tree, self._open_folder).divide(work, is_last)

    def samples(self, work: Iterable[_Work]) -> Iterator[Listing]:
        listing, markers = Listing(), Markers(self.tree.root, self.reading)
        plain, count = list[Batch](), 0
        for item in Walk(self.tree, self._open_folder).finish(work):
            if isinstance(item, Listing):
                listing.samples += item.samples
                listing.facts += item.facts
            elif files := self._as_plain(
                item.folder, columns := item.columns(), markers, listing.facts
            ):
                plain.append(files)
                if (count := count + files.size) >= BATCH_SIZE:
                    yield Listing(alike=plain)
                    plain, count = [], 0
            else:
                found = self._samples_among(item.folder, columns, markers, listing.facts)
                folder = "/".join(filter(None, item.folder.split("/")))
                placed = self._placing.place(found, folder, listing.facts)
                listing.samples += self._unpacked(placed, listing.facts)
            if len(listing.samples) >= BATCH_SIZE:
                yield listing
                listing = Listing()
        if plain:
            yield Listing(alike=plain)
        yield listing

    @functools.cached_property
    def lists_plain_files(self) -> bool:
        options = self.reading.options
        looks_closer = (
            options.settle
            or options.rows
            or options.fps
            or options.clip
            or options.check_content
            or options.decoder
            or options.archives
            or options.containers
        )
        has_joined_inputs = self.context and self.context.joined_inputs
        return not (looks_closer or has_joined_inputs or is_remote(self.tree.root))

    def _as_plain(
        self, folder: str, columns: list[list[Any]], markers: Markers, facts: ListingFacts
    ) -> Batch | None:
        """One plain file is listed as usual, with the strays, to show what becomes of the rest."""
        names, sizes, *_ = columns
        is_worth_trying = self.lists_plain_files and len(names) >= _FEWEST_PLAIN
        if not (is_worth_trying and self._placing.goes_by_folder(folder)):
            return None
        are_plain = which_are_plain(names, sizes)
        others = [number for number, is_plain in enumerate(are_plain) if not is_plain]
        if len(others) == len(names) or not all(is_stray(names[number]) for number in others):
            return None
        tried, learnt = [*others, are_plain.index(True)], ListingFacts()
        few = [[column[n] for n in tried] for column in columns]
        found = self._samples_among(folder, few, markers, learnt)
        samples = self._placing.place(found, folder, learnt)
        if len(samples) != 1 or not samples[0].is_plain:
            return None
        kept = (list(itertools.compress(each, are_plain)) for each in columns[:3])
        facts += learnt
        return Batch.of(samples[0], *kept)

    def _samples_among(
        self, folder: str, columns: list[list[Any]], markers: Markers, facts: ListingFacts
    ) -> list[Sample]:
        root, files = self.tree.root, from_columns(columns)
        others: list[str] = []
        found = samples_in_folder(root, folder, files, self.reading, others, with_structures=True)
        facts += found.facts
        self._note_unread(folder, others, facts)
        of_zarr = (join(folder, file.name) for file in files if file.name in ZARR_METADATA)
        if any(map(self._is_wanted, of_zarr)):
            facts.report("unread-zarr", folder or ".")
        if markers.admit(join(root, folder)):
            return found.samples
        facts.unclear_folders.append(folder)
        return [sample.waiting() for sample in found.samples]

    def _without_posters(
        self, folder: str, files: list[FileInfo], facts: ListingFacts
    ) -> list[FileInfo]:
        """Looks at the whole folder, since a batch may hold a poster without its video."""
        options = self.reading.options
        if not (options.fps or options.clip) or any(self._placing.features):
            return files
        keys = [join(folder, file.name) for file in files]
        posters = set(posters_among([key for key in keys if not in_clutter(key)], self._is_wanted))
        facts.ignored += len(posters)
        for key in sorted(posters):
            facts.report("posters", key)
        return [file for file, key in zip(files, keys, strict=True) if key not in posters]

    @functools.cached_property
    def _placing(self) -> Placing:
        return Placing(self.reading.options)

    def _note_unread(self, folder: str, others: list[str], facts: ListingFacts) -> None:
        """`others` are the names of the folder's files that are no data."""
        if not self.reading.options.no_labels:
            facts.unread += possible_label_files(folder, others, self._is_unread)
        for name in filter(_may_hold_samples, others):
            if self._is_unopened(key := join(folder, name)):
                facts.report("unopened-archive", key, *_ways_to_open(key))

    def _is_unread(self, key: str) -> bool:
        path, palette = join(self.tree.root, key), self.reading.options.palette
        is_legend = palette and path.rpartition("/")[2] == palette.rpartition("/")[2]
        joined_inputs = self.context.joined_inputs if self.context else ()
        is_used = is_legend or any(each.uses(path) for each in joined_inputs)
        return not (is_used or self._placing.excludes(key))

    def _is_wanted(self, key: str) -> bool:
        """Whether the patterns would take this file, or a picture in its place."""
        options, placing = self.reading.options, self._placing
        if "pattern" in options.found or not chooses_files(options.pattern):
            return not placing.excludes(key)
        return placing.takes(key) or placing.takes(f"{key}/a.jpg")

    def _is_unopened(self, key: str) -> bool:
        path, options = join(self.tree.root, key), self.reading.options
        # A detector's project often keeps its samples a second time, as records.
        is_export = RECORDS_NAME.search(key) and (options.annotations or options.table)
        is_read = is_export or path in (options.annotations, options.masks)
        return not is_read and self._is_wanted(key) and holds_further_data(path, self.tree.storage)

    def _open_folder(self, folder: Folder) -> list[_Work]:
        try:
            found = self.tree.contents(folder)
        except DataError as error:
            if isinstance(error, DamagedArchiveError) and folder.path:
                return [self._damaged(folder.path, error)]
            return [Listing([], ListingFacts(refusals=[error]))]
        work: list[_Work] = []
        facts = ListingFacts(ignored=found.clutter)
        files = self._without_posters(folder.path.strip("/"), found.files, facts)
        if facts.ignored:
            work.append(Listing([], facts))
        elif not (folder.path or found.files or found.folders) and is_remote(self.tree.root):
            work.append(empty := Listing())
            empty.facts.report("empty-prefix", self.tree.root)
        work += (ListedFiles.of(folder.path, b) for b in batches_of_files(files) if b)
        return [*work, *found.folders]

    def _unpacked(self, samples: list[Sample], facts: ListingFacts) -> list[Sample]:
        if not (self.context and self.reading.options.containers):
            return samples
        unpacked = []
        for sample in samples:
            opens = is_container(sample.key) and not sample.problem
            unpacked += samples_in_container(sample, self.context, facts) if opens else [sample]
        return unpacked

    def _damaged(self, key: str, error: DamagedArchiveError) -> Listing:
        """A young archive may only be unfinished."""
        if is_young(self.tree.storage.stat(join(self.tree.root, key)), self.reading.options):
            return Listing([Sample(key).waiting()])
        listing = Listing([Sample(key, problem=error.fault.as_reject())])
        listing.facts.report("damaged-archive", key)
        return listing


def _ways_to_open(key: str) -> list[Fix]:
    if UNREAD_ARCHIVE_NAME.search(key):
        return []
    option = "archives" if ARCHIVE_NAME.search(key) else "containers"
    return [Fix("To read those samples too", {option: True})]


def _may_hold_samples(name: str) -> bool:
    return not is_clutter(name) and bool(
        ARCHIVE_NAME.search(name) or RECORDS_NAME.search(name) or UNREAD_ARCHIVE_NAME.search(name)
    )
