"""A table as the source: each row is a sample."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator

from ...dataset.errors import REFUSALS
from ...dataset.storage import Storage, join, parent
from ...formats.names import extension_of
from ..archives.names import PARQUET_NAME
from ..containers.parquet import holds_samples
from ..model.listing import Listing, ListingFacts
from ..model.sample import Sample, place_of
from ..model.source import Source, SourceContext
from ..patterns.placing import Placing
from ..tables.files import FileFinder, with_listed_files
from ..tables.reading import TABLE_EXTENSIONS, read_sheet
from ..tables.rows import Table, read_tables
from ..tables.sheet import moved_folder
from ..tables.split_column import split_of_path
from ..walking.arriving import is_young

_ROWS_IN_BATCH = 2000


@dataclasses.dataclass
class TableSource(Source):
    """One task parses the table, and many look up the files that its rows name."""

    path: str
    context: SourceContext

    @classmethod
    def open(cls, path: str, context: SourceContext) -> TableSource | None:
        return cls(path, context) if is_table(path, context.reading.storage) else None

    @property
    def folder(self) -> str:
        return self.context.reading.options.root or parent(self.path)

    def read(self) -> Listing:
        """One sample for each row. Its parts may have no size or version yet."""
        listing, options = Listing(), self.context.reading.options
        for _, columns, samples in read_tables(
            [Table(self.path, None, self.folder)], self.context, listing.facts
        ):
            if options.pattern:
                samples = list(map(Placing(options).completed, samples))
            elif not columns.split:
                _check_folders(samples, listing.facts)
            if "root" in options.found and moved_folder(sample.key for sample in samples):
                samples = list(map(self._by_name_alone, samples))
            listing.samples = with_listed_files(samples, self.context.reading)
        return listing

    def may_name_masks(self) -> bool:
        """From its titles and the options, which takes a fraction of the time of `read`."""
        reading = self.context.reading
        is_stated = "mask" in dict(reading.options.column).values()
        return is_stated or "mask" in read_sheet(self.path, reading, ListingFacts()).columns

    def _by_name_alone(self, sample: Sample) -> Sample:
        parts = (
            part._replace(path=join(self.folder, part.path.rpartition("/")[2]))
            for part in sample.parts[:1]
        )
        return sample._replace(parts=(*parts, *sample.parts[1:]))

    def start(self) -> Iterator[Listing]:
        reading = self.context.reading
        try:
            if is_young(reading.storage.stat(self.path), reading.options):
                listing = Listing([], ListingFacts(unsettled=[self.path]))
            else:
                listing = self.read()
        except REFUSALS as error:
            listing = Listing([], ListingFacts(refusals=[error]))
        yield Listing([], listing.facts)
        for start in range(0, len(listing.samples), _ROWS_IN_BATCH):
            yield Listing(listing.samples[start : start + _ROWS_IN_BATCH])

    def samples(self, work: Iterable[Listing]) -> Iterator[Listing]:
        finder = FileFinder(self.folder, self.context.reading)
        for listing in work:
            rows = listing.samples
            found = finder.reading.storage.map(finder.with_files, rows, place_of(rows))
            yield Listing(list(found), listing.facts)


def is_table(path: str, storage: Storage) -> bool:
    if extension_of(path) not in TABLE_EXTENSIONS or storage.size(path) is None:
        return False
    return not (PARQUET_NAME.search(path) and holds_samples(path, storage))


def _check_folders(samples: list[Sample], facts: ListingFacts) -> None:
    splits = [split_of_path(sample.key) for sample in samples]
    if len(set(splits)) > 1:
        for sample, split in zip(samples, splits, strict=True):
            if split in ("val", "test"):
                facts.report("splits-in-paths", sample.key)
