"""Parses a table's text into named columns and numbered rows."""

from __future__ import annotations

import csv
import io
import itertools
import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...dataset.errors import DataError
from ...formats.names import extension_of
from ...formats.registry import is_data
from ...formats.text import lines_of

PATH_NAMES = frozenset(
    "path file filename file_name filepath file_path image image_path img array".split()
)
_KNOWN_NAMES = PATH_NAMES | {"label", "labels", "class", "split", "group"}
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50
_LONGEST_CELL = 1 << 24


class Row(NamedTuple):
    """An empty cell is None. `fault` says why the line could not be read as a row."""

    line: int
    cells: dict[str, Any]
    fault: str = ""


class Grid(NamedTuple):
    """`delimiter` is None for JSON Lines, whose cells have types of their own."""

    columns: list[str]
    rows: list[Row]
    delimiter: str | None


def column_name(header: str) -> str:
    return "_".join(unicodedata.normalize("NFC", header).replace("\u200b", "").lower().split())


def looks_like_path(cell: Any) -> bool:
    return isinstance(cell, str) and bool(is_data(extension_of(cell)))


def parse_grid(text: str, path: str) -> Grid:
    if text.startswith(("PK\x03\x04", "ÐÏ")):
        raise DataError(f"{path} is a workbook, not text. Save the sheet as CSV.")
    if not text.strip():
        raise DataError(f"{path} is empty. It needs a header and one row for each sample.")
    if text.lstrip().startswith("{") or extension_of(path) in ("jsonl", "ndjson"):
        return _parse_json_lines(text, path)
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    hint = re.match(r'"?sep=(.)"?[^\r\n]*', text)
    if hint:
        text = text[hint.end() :]
    delimiter = hint[1] if hint else max(_DELIMITERS, key=lambda d: _plausibility(text, d))
    try:
        try:
            lines = list(_split(text, delimiter, strict=True))
        except csv.Error as error:
            # Text after a closing quote is harmless; a quote never closed swallows rows.
            if "expected after" not in str(error):
                raise
            lines = list(_split(text, delimiter, strict=False))
    except csv.Error as error:
        raise DataError(f"{path}, {error}. Check for a quote that is never closed.") from error
    return _name_cells(lines, delimiter, path)


def _split(text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, each with the line on which it starts."""
    reader = csv.reader(
        io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for cells in reader:
            if any(stripped := [cell.strip().strip("\u200b") for cell in cells]):
                yield line, stripped
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line}: {error}") from error


def _header_position(rows: list[list[str]]) -> int | None:
    """The header is the widest row above the first one that names a file."""
    above = list(itertools.takewhile(lambda row: not any(map(looks_like_path, row)), rows))
    if not above:
        return None
    ranks = [
        (any(column_name(cell) in _KNOWN_NAMES for cell in row), sum(map(bool, row)))
        for row in above
    ]
    best = max(ranks)
    # In a table of one column, a title is as wide as the header.
    lone_column = best[1] == 1 and len(above) < len(rows)
    return len(ranks) - 1 - ranks[::-1].index(best) if lone_column else ranks.index(best)


def _plausibility(text: str, delimiter: str) -> tuple[float, ...]:
    try:
        rows = [
            row
            for _, row in itertools.islice(
                _split(text[: 1 << 18], delimiter, False), _HEADER_WITHIN
            )
        ]
    except csv.Error:
        return ()
    position = _header_position(rows)
    if position is None:
        # Files named in the very first row: the delimiter fits, but the header is missing.
        return 0, bool(rows)
    header, body = rows[position], rows[position + 1 :]
    known = sum(column_name(cell) in _KNOWN_NAMES for cell in header)
    names_files = len(header) > 1 and any(looks_like_path(cell) for row in body for cell in row)
    even = sum(len(row) == len(header) for row in body) / max(len(body), 1)
    return known, names_files, len(header) > 1, even, len(header)


def _name_cells(lines: list[tuple[int, list[str]]], delimiter: str, path: str) -> Grid:
    position = _header_position([cells for _, cells in lines[:_HEADER_WITHIN]])
    if position is None:
        raise DataError(f"{path} has no header. Add a first row such as: path,label")
    header = [column_name(cell) for cell in lines[position][1]]
    columns = [name for name in header if name]
    if repeated := sorted({name for name in columns if columns.count(name) > 1}):
        raise DataError(f"{path} has two columns named {repeated[0]!r}. Rename one.")
    width = max(index for index, name in enumerate(header) if name) + 1
    rows = []
    for line, cells in lines[position + 1 :]:
        # Joined files repeat the header.
        if (
            cells[0].lower() == lines[position][1][0].lower()
            and list(map(column_name, cells)) == header
        ):
            continue
        named = {name: cell or None for name, cell in zip(header, cells, strict=False) if name}
        fault = f"it has more cells than the header's {width}" if any(cells[width:]) else ""
        rows.append(Row(line, named, fault))
    return Grid(columns, rows, delimiter)


def _parse_json_lines(text: str, path: str) -> Grid:
    rows = []
    for line, written in enumerate(lines_of(text), 1):
        if not written.strip():
            continue
        try:
            fields = json.loads(written.strip())
            if not isinstance(fields, dict):
                raise ValueError("not an object")
        except (ValueError, RecursionError) as error:
            rows.append(
                Row(line, {}, f"it is not one JSON object ({getattr(error, 'msg', error)})")
            )
            continue
        cells = {
            column_name(name): (value.strip() or None) if isinstance(value, str) else value
            for name, value in fields.items()
        }
        rows.append(Row(line, cells, "it repeats a name" if len(cells) < len(fields) else ""))
    if all(row.fault for row in rows):
        raise DataError(f"{path}, line {rows[0].line}: {rows[0].fault}. Write one object a line.")
    return Grid(list(dict.fromkeys(name for row in rows for name in row.cells)), rows, None)
