"""Turns a table's rows into samples, and finds the files that they name."""

from __future__ import annotations

import dataclasses
import posixpath
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import field
from typing import Any

from ...dataset.errors import REFUSALS, SampleError
from ...dataset.features import Feature
from ...dataset.splits import split_name
from ...dataset.storage import is_remote, join, parent
from ...formats.input_file import Reading
from ...formats.names import extension_of
from ...formats.part import Part
from ...formats.read import explain
from ...formats.text import read_text
from ..folders.files import samples_in_folder
from ..folders.layout import UNLABELLED
from ..listing import Listing, ListingFacts
from ..sample import Sample, place_of
from ..source import Source, SourceContext
from .columns import Columns, assign_columns
from .grid import Row, parse_grid
from .values import class_name, split_labels, text_reader

TABLE_EXTENSIONS = frozenset({"csv", "tsv", "tab", "txt", "jsonl", "ndjson", "json", "xlsx", "xls"})


_ROWS_IN_BATCH = 2000


@dataclasses.dataclass
class TableSource(Source):
    """One task parses the table, and many look up the files that its rows name."""

    path: str
    reading: Reading
    known: Mapping[str, Feature] = field(default_factory=dict)
    layout: str = UNLABELLED

    @classmethod
    def open(cls, path: str, context: SourceContext) -> TableSource | None:
        if extension_of(path) not in TABLE_EXTENSIONS or context.reading.storage.size(path) is None:
            return None
        return cls(path, context.reading, context.schema or {})

    def read(self) -> Listing:
        """One sample for each row. Its parts have no size or stamp yet."""
        grid = parse_grid(read_text(self.reading.storage, self.path), self.path)
        listing = Listing()
        if grid.rows:
            columns = assign_columns(
                grid, self.path, self.reading.options, self.known, listing.facts
            )
            listing.samples = [_sample(row, columns, self.path) for row in grid.rows]
        return listing

    def start(self) -> Iterator[Listing]:
        try:
            listing = self.read()
        except REFUSALS as error:
            listing = Listing([], ListingFacts(refusals=[error]))
        yield Listing([], listing.facts)
        for start in range(0, len(listing.samples), _ROWS_IN_BATCH):
            yield Listing(listing.samples[start : start + _ROWS_IN_BATCH])

    def samples(self, work: Iterable[Listing]) -> Iterator[Listing]:
        for listing in work:
            found = self.reading.storage.map(
                self._with_files, listing.samples, place_of(listing.samples)
            )
            yield Listing(list(found), listing.facts)

    def _with_files(self, sample: Sample) -> Sample:
        if sample.problem:
            return sample._replace(parts=())
        try:
            parts = tuple(found for part in sample.parts for found in _find(part, self.reading))
        except SampleError as error:
            return sample._replace(parts=(), problem=error)
        return sample._replace(parts=parts)


def _sample(row: Row, columns: Columns, table: str) -> Sample:
    def cell(name: str) -> Any:
        if row.cells.get(name) is None:
            remedy = "Fill it in, remove the row, or leave the column out with --drop-columns."
            raise SampleError("empty cell", f"the cell in the column {name!r} is empty", remedy)
        return row.cells[name]

    def value(name: str) -> Any:
        try:
            return columns.further[name](cell(name))
        except ValueError as error:
            remedy = "Correct it, write NaN, or keep the column as text with --text-columns."
            raise SampleError(
                "bad cell", f"the cell in the column {name!r} {error}", remedy
            ) from error

    first = row.cells.get(next(iter(columns.paths)))
    key = table.rpartition("/")[2] if first is None else _part(first, "", table).named
    sample = Sample(key, line=row.line)
    try:
        if row.fault:
            raise SampleError(
                "bad row", row.fault, "Correct the line; quote cells with separators."
            )
        if columns.split:
            sample = sample._replace(split=split_name(text_reader(cell(columns.split))))
        if columns.label and columns.multi_label:
            sample = sample._replace(label=split_labels(row.cells.get(columns.label)))
        elif columns.label:
            sample = sample._replace(label=class_name(cell(columns.label)))
        return sample._replace(
            parts=tuple(
                _part(cell(name), feature, table) for name, feature in columns.paths.items()
            ),
            group=text_reader(cell(columns.group)) if columns.group else None,
            values={name: value(name) for name in columns.further},
        )
    except SampleError as error:
        return sample._replace(problem=error)


def _part(cell: Any, feature: str, table: str) -> Part:
    written = text_reader(cell).replace("\\", "/")
    folder = parent(table)
    if is_remote(written):
        path = written
    elif is_remote(folder):
        path = folder[:5] + posixpath.normpath(join(folder[5:], written))
    else:
        path = posixpath.normpath(posixpath.join(folder, written))
    comparable = path[:5] == folder[:5] or not (is_remote(path) or is_remote(folder))
    named = posixpath.relpath(f"/{path}", f"/{folder}") if comparable else path
    return Part(path, -1, "", feature, "mask" if feature == "mask" else "file", named=named)


def _find(part: Part, reading: Reading) -> tuple[Part, ...]:
    """The file, or the slices if the cell names the folder of a DICOM series."""
    try:
        # macOS and Windows spell accents differently in file names.
        spellings = (unicodedata.normalize(form, part.path) for form in ("NFC", "NFD"))
        for path in dict.fromkeys([part.path, *spellings]):
            try:
                found = reading.storage.stat(path)
            except FileNotFoundError:
                continue
            return (part._replace(path=path, size=found.size, stamp=found.stamp),)
        files = (
            reading.storage.list_folder(part.path)[0] if reading.storage.names_in(part.path) else []
        )
    except (OSError, ValueError) as error:
        raise explain(error, "named") from error
    if not files:
        raise SampleError(
            "missing file",
            f"the file {part.named} is missing",
            "Correct the path, which is relative to the table, or remove the row.",
        )
    inside = samples_in_folder(part.path, "", files, reading).samples
    if len(inside) != 1:
        reason = f"{part.named} is a folder of {len(inside)} samples, not one DICOM series"
        raise SampleError("bad cell", reason, "Name one file, or a folder with one series.")
    if inside[0].problem:
        raise inside[0].problem
    return tuple(
        item._replace(feature=part.feature, named=join(part.named, item.named))
        for item in inside[0].parts
    )
