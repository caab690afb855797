"""Turns the rows of a run's tables into samples whose files have not been looked for yet."""

from __future__ import annotations

import collections
import dataclasses
import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...dataset.errors import SampleError
from ...dataset.roles import role_of
from ...dataset.schema import Schema
from ...dataset.splits import split_name
from ...dataset.storage import is_remote
from ...formats.part import Part
from ..listing import ListingFacts
from ..patterns.placing import stated_uses
from ..sample import Sample
from ..source import SourceContext
from .box_rows import with_boxes
from .cells import ColumnReader, column_readers
from .columns import Columns, assign_columns, check_columns_exist
from .doubts import check_groups, doubt_columns
from .reading import read_sheet
from .sheet import Row, Sheet, path_from
from .values import class_name, is_missing, split_labels, text_reader

_EMPTY_REMEDY = "Fill it in, remove the row, or leave the column out with --drop-columns."


class Table(NamedTuple):
    """`split` is that of its rows, unless a column says otherwise.

    Names are relative to `folder`.
    """

    path: str
    split: str | None
    folder: str


class TableRows(NamedTuple):
    table: Table
    columns: Columns
    samples: list[Sample]


def read_tables(
    tables: Sequence[Table], context: SourceContext, facts: ListingFacts
) -> list[TableRows]:
    """Raises DataError or UsageError."""
    found = read_sheets(
        {table: read_sheet(table.path, context.reading, facts) for table in tables}, context, facts
    )
    facts.names_files |= any(len(sample.parts) > 1 for each in found for sample in each.samples)
    return found


def read_sheets(
    sheets: Mapping[Table, Sheet], context: SourceContext, facts: ListingFacts
) -> list[TableRows]:
    """A column that several tables have gets one type."""
    options, known = context.reading.options, context.schema or Schema({})
    sheets = {table: sheet for table, sheet in sheets.items() if sheet.rows}
    if sheets:
        present = dict.fromkeys(name for sheet in sheets.values() for name in sheet.columns)
        check_columns_exist(present, " or ".join(table.path for table in sheets), options)
    assigned = {
        table: assign_columns(sheet, table.path, options, known) for table, sheet in sheets.items()
    }
    if not context.continues:
        check_groups([(sheets[table], assigned[table]) for table in sheets], options)
    readers = {}
    for delimiter in {sheet.delimiter for sheet in sheets.values()}:
        alike = [table for table, sheet in sheets.items() if sheet.delimiter == delimiter]
        further: dict[str, list[Any]] = collections.defaultdict(list)
        rows = Counter[str]()
        for table in alike:
            cells = sheets[table].cells()
            for name in assigned[table].further:
                further[name] += cells[name]
                rows[name] += (
                    sum(not row.fault for row in sheets[table].rows)
                    if len(cells[name]) < len(sheets[table].rows)
                    else len(cells[name])
                )
        readers[delimiter] = column_readers(
            further, rows, delimiter, alike[0].path, options, known, facts
        )
    found = []
    for table, sheet in sheets.items():
        columns = assigned[table]
        doubt_columns(sheet, columns, options, facts)
        if columns.one_hot:
            facts.class_orders[table.path] = list(columns.one_hot.values())
        own = {
            n: readers[sheet.delimiter][n] for n in columns.further if n in readers[sheet.delimiter]
        }
        is_stated = stated_uses(options).get(columns.label or "") == "labels"
        by_spaces = is_stated and not (
            any(" " in name for name in context.classes)
            or any(re.search("[|;,]", str(cell)) for cell in sheet.cells()[str(columns.label)])
        )
        samples = list(map(_RowReader(table, columns, own, by_spaces).sample, sheet.rows))
        if columns.boxes:
            samples = with_boxes(samples, sheet.rows, columns.boxes, options)
        found.append(TableRows(table, columns, samples))
    return found


@dataclasses.dataclass
class _RowReader:
    table: Table
    columns: Columns
    readers: dict[str, ColumnReader]
    by_spaces: bool

    def sample(self, row: Row) -> Sample:
        columns, cells = self.columns, row.cells
        first = cells.get(next(iter(columns.paths)))
        key = self.table.path.rpartition("/")[2] if first is None else self._part(first, "").named
        sample = Sample(key, split=self.table.split, line=row.line)
        try:
            if row.fault:
                raise SampleError(
                    "bad row", row.fault, "Correct the line; quote cells with separators."
                )
            if columns.split:
                sample = sample._replace(
                    split=split_name(class_name(_filled(cells, columns.split)))
                )
            sample = self._with_label(sample, cells)
            absent = next((name for name in columns.masks if cells.get(name) is None), None)
            return sample._replace(
                parts=tuple(
                    self._part(_filled(cells, name), feature, name in columns.masks)
                    for name, feature in columns.paths.items()
                    if not (absent and name in columns.masks)
                ),
                lacks=_empty(absent) if absent else sample.lacks,
                group=text_reader(_filled(cells, columns.group)) if columns.group else None,
                values={name: self._value(name, cells) for name in self.readers},
            )
        except SampleError as error:
            return sample._replace(problem=error)

    def _with_label(self, sample: Sample, cells: Mapping[str, Any]) -> Sample:
        columns = self.columns
        if columns.one_hot:
            return sample._replace(
                label=tuple(
                    title for name, title in columns.one_hot.items() if _is_set(cells, name)
                )
            )
        if not columns.label:
            return sample
        if columns.multi_label:
            return sample._replace(label=split_labels(cells.get(columns.label), self.by_spaces))
        if (cell := cells.get(columns.label)) is None:
            return sample._replace(lacks=_empty(columns.label))
        return sample._replace(label=class_name(cell))

    def _value(self, name: str, cells: Mapping[str, Any]) -> Any:
        read, blank, is_blank_too = self.readers[name]
        is_blank = cells.get(name) is None or (is_blank_too and is_missing(cells[name]))
        # A missing target is no NaN to train on.
        if is_blank and blank is not None and role_of(name).side != "target":
            return blank
        try:
            return read(_filled(cells, name))
        except ValueError as error:
            remedy = "Correct it, write NaN, or keep the column as text with --text-columns."
            raise SampleError(
                "bad cell", f"the cell in the column {name!r} {error}", remedy
            ) from error

    def _part(self, cell: Any, feature: str, is_mask: bool = False) -> Part:
        is_whole = isinstance(cell, float) and cell.is_integer()
        written, folder = (
            text_reader(int(cell) if is_whole else cell).replace("\\", "/"),
            self.table.folder,
        )
        path = path_from(folder, written)
        comparable = path[:5] == folder[:5] or not (is_remote(path) or is_remote(folder))
        named = posixpath.relpath(f"/{path}", f"/{folder}") if comparable else path
        return Part(path, -1, "", feature, "mask" if is_mask and feature else "file", named=named)


def _empty(name: str) -> SampleError:
    return SampleError("empty cell", f"the cell in the column {name!r} is empty", _EMPTY_REMEDY)


def _filled(cells: Mapping[str, Any], name: str) -> Any:
    if cells.get(name) is None:
        raise _empty(name)
    return cells[name]


def _is_set(cells: Mapping[str, Any], name: str) -> bool:
    if (flag := flag_in(_filled(cells, name))) is None:
        reason = f"the cell in the column {name!r} is {cells[name]!r}, not 0 or 1"
        raise SampleError("bad cell", reason, "Correct it.")
    return flag


def flag_in(cell: Any) -> bool | None:
    return {"0": False, "-1": False, "false": False, "1": True, "true": True}.get(
        re.sub(r"[.,]0*$", "", str(cell).lower())
    )
