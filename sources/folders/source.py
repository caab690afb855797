"""A folder, a glob or a single file."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ...dataset.errors import DataError
from ...dataset.storage import FileInfo, join
from ...formats.input_file import Reading
from ..arriving import Markers
from ..listing import Listing, ListingFacts
from ..source import Source, SourceContext
from ..tree import Folder, Tree
from .files import BATCH_SIZE, batches_of_files, samples_in_folder
from .layout import UNLABELLED, detect_layout, place

# Pascal VOC keeps its masks beside its pictures.
_MASK_FOLDERS = ("SegmentationClass", "SegmentationObject")


class _Files(NamedTuple):
    """Listed files of one folder, as plain tuples, which pickle quickly."""

    folder: str
    files: list[tuple[Any, ...]]


_Work = Folder | _Files | ListingFacts


@dataclasses.dataclass
class FolderSource(Source):
    """Two levels fan out, for split and class folders. Below them a task walks alone."""

    divisions = 1

    tree: Tree
    reading: Reading
    layout: str = UNLABELLED

    @classmethod
    def open(cls, path: str, context: SourceContext) -> FolderSource:
        reading = context.reading
        masks, skipped = reading.options.masks, list(context.skipped)
        if masks or reading.options.annotations:
            skipped += [join(path, name) for name in _MASK_FOLDERS]
        tree = Tree.of(path, reading.storage, (*skipped, masks) if masks else tuple(skipped))
        return cls(
            tree,
            reading,
            detect_layout(tree, reading) if context.layout is None else context.layout,
        )

    @property
    def root(self) -> str:
        return self.tree.root

    def start(self) -> Iterator[_Work]:
        return self.divide([Folder()])

    def divide(self, work: Iterable[_Work]) -> Iterator[_Work]:
        """Replaces each folder with its files and sub-folders."""
        folders = []
        for item in work:
            if isinstance(item, Folder):
                folders.append(item)
            else:
                yield item
        for found in self.tree.storage.map(self._open_folder, folders, self.tree.root):
            yield from found

    def samples(self, work: Iterable[_Work]) -> Iterator[Listing]:
        listing, markers = Listing(), Markers(self.tree.root, self.reading)
        while work:
            deeper = []
            for item in self.divide(work):
                if isinstance(item, Folder):
                    deeper.append(item)
                elif isinstance(item, ListingFacts):
                    listing.facts += item
                else:
                    files = list(map(FileInfo._make, item.files))
                    found = samples_in_folder(self.tree.root, item.folder, files, self.reading)
                    listing.facts += found.facts
                    if not markers.admit(join(self.tree.root, item.folder)):
                        found.samples = [sample.waiting() for sample in found.samples]
                        listing.facts.unclear_folders.append(item.folder)
                    listing.samples += place(found.samples, item.folder, self.layout)
                if len(listing.samples) >= BATCH_SIZE:
                    yield listing
                    listing = Listing()
            work = deeper
        yield listing

    def _open_folder(self, folder: Folder) -> list[_Work]:
        try:
            found = self.tree.contents(folder)
        except DataError as error:
            return [ListingFacts(refusals=[error])]
        clutter = [ListingFacts(ignored=found.clutter)] if found.clutter else []
        batches = filter(None, batches_of_files(found.files))
        return [
            *clutter,
            *(_Files(folder.path, list(map(tuple, batch))) for batch in batches),
            *found.folders,
        ]
