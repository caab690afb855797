"""Turns a table's rows into samples, and finds the files that they name."""

from __future__ import annotations

import dataclasses
import os
import posixpath
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import field
from functools import partial
from pathlib import Path
from typing import Any

from ...dataset.errors import REFUSALS, SampleError
from ...dataset.features import Feature
from ...dataset.splits import split_name
from ...dataset.storage import is_remote, join, parent
from ...formats.arrays.dicom import DICOM, is_keyword
from ...formats.input_file import Reading
from ...formats.names import extension_of
from ...formats.part import Part
from ...formats.read import explain
from ...formats.text import read_text
from ..arriving import Markers, is_young
from ..folders.dicom_series import describe
from ..folders.files import samples_in_folder
from ..folders.layout import UNLABELLED
from ..listing import Listing, ListingFacts
from ..sample import MISSING_FILE, WAITING, Sample, place_of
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
            if is_young(self.reading.storage.stat(self.path), self.reading.options):
                listing = Listing([], ListingFacts(unsettled=[self.path]))
            else:
                listing = self.read()
        except REFUSALS as error:
            listing = Listing([], ListingFacts(refusals=[error]))
        yield Listing([], listing.facts)
        for start in range(0, len(listing.samples), _ROWS_IN_BATCH):
            yield Listing(listing.samples[start : start + _ROWS_IN_BATCH])

    def samples(self, work: Iterable[Listing]) -> Iterator[Listing]:
        with_files = partial(self._with_files, markers=Markers(parent(self.path), self.reading))
        for listing in work:
            found = self.reading.storage.map(with_files, listing.samples, place_of(listing.samples))
            yield Listing(list(found), listing.facts)

    def _with_files(self, sample: Sample, markers: Markers) -> Sample:
        if sample.problem:
            return sample._replace(parts=())
        try:
            found = [_find(part, self.reading, markers) for part in sample.parts]
        except SampleError as error:
            return sample._replace(parts=(), problem=error)
        scan, group = found[0].scan, found[0].group
        return sample._replace(
            parts=tuple(part for each in found for part in each.parts),
            group=group if sample.group is None else sample.group,
            # The table gives the key, so the series needs none of its own.
            scan=scan and scan._replace(first_file=""),
        )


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


def _find(part: Part, reading: Reading, markers: Markers) -> Sample:
    """The file, or the slices if the cell names the folder of a DICOM series."""
    storage = reading.storage
    try:
        # macOS and Windows spell accents differently in file names.
        spellings = (unicodedata.normalize(form, part.path) for form in ("NFC", "NFD"))
        for path in dict.fromkeys([part.path, *spellings]):
            try:
                found = storage.stat(path)
            except FileNotFoundError:
                continue
            if is_young(found, reading.options) or not markers.admit(parent(path)):
                raise SampleError(*WAITING.args)
            sample = Sample("", (part._replace(path=path, size=found.size, stamp=found.stamp),))
            is_dicom = extension_of(path) in DICOM.extensions or is_keyword(
                reading.options.group_by
            )
            return _checked(describe(sample, reading).sample) if is_dicom else sample
        files = storage.list_folder(part.path)[0] if storage.names_in(part.path) else []
    except (OSError, ValueError) as error:
        raise explain(error, "named") from error
    if not markers.admit(part.path):
        raise SampleError(*WAITING.args)
    if not files:
        if _lies_behind_broken_link(part.path):
            raise SampleError(
                "broken link", f"{part.named} lies behind a broken link", "Mend the link."
            )
        raise SampleError(
            MISSING_FILE,
            f"the file {part.named} is missing",
            "Correct the path, which is relative to the table, or remove the row.",
        )
    inside = samples_in_folder(part.path, "", files, reading).samples
    if any(each.problem is WAITING for each in inside):
        raise SampleError(*WAITING.args)
    if len(inside) != 1:
        reason = f"{part.named} is a folder of {len(inside)} samples, not one DICOM series"
        raise SampleError("bad cell", reason, "Name one file, or a folder with one series.")
    parts = tuple(
        item._replace(feature=part.feature, named=join(part.named, item.named))
        for item in inside[0].parts
    )
    return _checked(inside[0]._replace(parts=parts))


def _checked(found: Sample) -> Sample:
    """A column may give the group that a header lacks. If none does, planning rejects the row."""
    if found.problem and found.problem.cause != "no group":
        raise found.problem
    return found


def _lies_behind_broken_link(path: str) -> bool:
    places = () if is_remote(path) else (Path(path), *Path(path).parents)
    return any(os.path.islink(place) and not os.path.exists(place) for place in places)
