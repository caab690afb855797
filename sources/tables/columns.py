"""Decides what each column of a table is for."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from ...dataset.errors import DataError, UsageError
from ...dataset.features import Feature
from ...formats.arrays.dicom import is_keyword
from ...options.conversion import Options
from ..listing import ListingFacts
from .grid import PATH_NAMES, Grid, column_name, looks_like_path
from .values import CellReader, decimal_marks, delimited_reader, json_reader, text_reader

_LABEL_NAMES = ("label", "labels", "class")


@dataclasses.dataclass(frozen=True)
class Columns:
    """`paths` maps each path column to its feature; an empty name lets the content decide."""

    paths: dict[str, str]
    label: str | None
    multi_label: bool
    split: str | None
    group: str | None
    further: dict[str, CellReader]


def assign_columns(
    grid: Grid, path: str, options: Options, known: Mapping[str, Feature], facts: ListingFacts
) -> Columns:
    """`known` is the schema already published or given, which settles unclear types."""

    def named(flag: str, names: tuple[str, ...]) -> list[str]:
        for name in map(column_name, names):
            if name not in grid.columns:
                raise UsageError(
                    f"{flag}: {path} has no column {name!r}, only {', '.join(grid.columns)}."
                )
        return list(map(column_name, names))

    dropped = named("--drop-columns", options.drop_columns)
    texts = named("--text-columns", options.text_columns)
    cells = {
        name: [cell for row in grid.rows if (cell := row.cells.get(name)) is not None]
        for name in grid.columns
        if name not in dropped
    }
    paths = named("--path-columns", options.path_columns) or _path_columns(cells, texts, path)
    labels = named("--label-column", (options.label_column,) if options.label_column else ())
    labels += [name for name in _LABEL_NAMES if name in cells and name not in paths]
    label = labels[0] if labels and not options.no_labels else None
    group = "group" if "group" in cells else None
    if options.group_by and (
        column_name(options.group_by) in cells
        or (options.group_by.isidentifier() and not is_keyword(options.group_by))
    ):
        (group,) = named("--group-by", (options.group_by,))
    elif options.group_by:
        group = None
    split = "split" if "split" in cells else None

    taken = {*paths, *labels[:1], split, "group" if group == "group" else None}
    further = {name: values for name, values in cells.items() if name not in taken}
    for name in [name for name, values in further.items() if not values]:
        facts.warn("empty-column", name)
        del further[name]
    readers = _readers(further, grid.delimiter, path, options, known, facts)
    return Columns(
        _feature_names(paths),
        label,
        label is not None and (label == "labels" or any(isinstance(c, list) for c in cells[label])),
        split,
        group,
        {**readers, **dict.fromkeys(further.keys() & texts, text_reader)},
    )


def _path_columns(cells: Mapping[str, list[Any]], texts: list[str], path: str) -> list[str]:
    def holds_paths(name: str, values: list[Any]) -> bool:
        if name in texts or any("://" in str(v) and str(v).startswith("http") for v in values[:1]):
            return False
        return 2 * sum(map(looks_like_path, values)) > len(values)

    paths = [name for name, values in cells.items() if holds_paths(name, values)]
    paths = paths or [name for name in cells if name in PATH_NAMES][:1]
    if not paths:
        raise DataError(
            f"No column of {path} holds file names; it has {', '.join(cells) or 'none'}. "
            "Name one `path`, or give --path-columns."
        )
    return sorted(paths, key=lambda name: name == "mask")


def _feature_names(paths: list[str]) -> dict[str, str]:
    main = [name for name in paths if name != "mask"] or paths
    return {name: "" if main == [name] or name in ("path", "file") else name for name in paths}


def _readers(
    further: Mapping[str, list[Any]],
    delimiter: str | None,
    path: str,
    options: Options,
    known: Mapping[str, Feature],
    facts: ListingFacts,
) -> dict[str, CellReader]:
    if delimiter is None:
        for name, cells in further.items():
            if (
                name not in known
                and all(isinstance(c, str) for c in cells)
                and decimal_marks(cells)
            ):
                facts.warn("quoted-numbers", name)
        return {name: json_reader(cells, known.get(name)) for name, cells in further.items()}
    texts = set(map(column_name, options.text_columns))
    further = {name: cells for name, cells in further.items() if name not in texts}
    shown = {min(marks) for marks in map(decimal_marks, further.values()) if len(marks) == 1}
    mark = options.decimal or (min(shown) if len(shown) == 1 else None)
    readers = {}
    for name, cells in further.items():
        # Semicolons separate cells where the comma is taken for decimals.
        by_delimiter = "," if delimiter == ";" and any("," in cell for cell in cells) else None
        readers[name] = delimited_reader(name, cells, mark or by_delimiter, known.get(name), path)
        if readers[name] is text_reader and name not in known:
            odd = [cell for cell in cells[:1000] if not decimal_marks([cell])]
            if odd and 2 * len(odd) < len(cells[:1000]):
                facts.warn("mostly-numeric", f"{name}, for {odd[0]!r}")
    return readers
