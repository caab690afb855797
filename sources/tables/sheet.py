"""A table as named columns and numbered rows."""

from __future__ import annotations

import itertools
import posixpath
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ...dataset.errors import DataError
from ...dataset.storage import is_remote, join
from ...formats.names import extension_of
from ...formats.registry import is_data
from ...options.values import column_name

PATH_NAMES = frozenset(
    "path file filename file_name filepath file_path image image_path img array".split()
)
KNOWN_NAMES = PATH_NAMES | {"label", "labels", "class", "split", "group", "id", "image_id"}
HEADER_WITHIN = 50


class Row(NamedTuple):
    """An empty cell is None. `fault` says why the line could not be read as a row."""

    line: int
    cells: dict[str, Any]
    fault: str = ""


class Sheet(NamedTuple):
    """`columns` gives each name's title as written. `delimiter` is None if cells have types.

    A plain list has no header. `stray_quotes` are line numbers.
    """

    columns: dict[str, str]
    rows: list[Row]
    delimiter: str | None
    is_list: bool = False
    stray_quotes: Sequence[int] = ()

    def cells(self) -> dict[str, list[Any]]:
        """The cells of each column that are not empty."""
        found: dict[str, list[Any]] = {name: [] for name in self.columns}
        for row in self.rows:
            for name, cell in row.cells.items():
                if cell is not None:
                    found[name].append(cell)
        return found


def is_number(cell: Any) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", str(cell)))


def titles_of(header: Iterable[str], path: str) -> dict[str, str]:
    titles: dict[str, str] = {}
    for title in header:
        if (name := column_name(title)) in titles:
            raise DataError(f"{path} has two columns named {name!r}. Rename one.")
        if name:
            titles[name] = title
    return titles


def looks_like_path(cell: Any) -> bool:
    return isinstance(cell, str) and bool(is_data(extension_of(cell)))


def header_position(rows: list[list[str]]) -> int | None:
    """The header is the widest row above the first one that names a file."""
    above = list(itertools.takewhile(lambda row: not any(map(looks_like_path, row)), rows))
    if not above:
        return None
    ranks = [
        (any(column_name(cell) in KNOWN_NAMES for cell in row), sum(map(bool, row)))
        for row in above
    ]
    best = max(ranks)
    # In a table of one column, a title is as wide as the header.
    lone_column = best[1] == 1 and len(above) < len(rows)
    return len(ranks) - 1 - ranks[::-1].index(best) if lone_column else ranks.index(best)


def name_cells(lines: list[tuple[int, list[str]]], delimiter: str, path: str) -> Sheet:
    position = header_position([cells for _, cells in lines[:HEADER_WITHIN]])
    if position is None:
        raise DataError(f"{path} has no header. Add a first row such as: path,label")
    header = [column_name(cell) for cell in lines[position][1]]
    columns = titles_of(lines[position][1], path)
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
    return Sheet(columns, rows, delimiter)


def path_from(folder: str, written: str) -> str:
    """Where a cell's path leads. An object store knows no `..` of its own."""
    if is_remote(written):
        return written
    if is_remote(folder):
        return folder[:5] + posixpath.normpath(join(folder[5:], written))
    return posixpath.normpath(posixpath.join(folder, written))
