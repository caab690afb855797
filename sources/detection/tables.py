"""Finds the tables that describe a source's files, and what their columns are for."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import itertools
import posixpath
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from ...dataset.errors import DataError, SampleError
from ...dataset.splits import hinted_split, usual_split
from ...dataset.storage import join, parent
from ...formats.input_file import Reading
from ...formats.names import extension_of
from ...formats.registry import stem_of
from ...options.conversion import Options
from ..annotations.pairing import split_of_name
from ..folders.label_files import label_files_among
from ..patterns.placing import stated_uses
from ..tables.box_columns import likely_box_uses
from ..tables.columns import LABEL_NAMES, Columns, assign_columns
from ..tables.doubts import are_measurements
from ..tables.files import agree, id_in
from ..tables.reading import TABLE_EXTENSIONS, read_start
from ..tables.rows import flag_in
from ..tables.sheet import PATH_NAMES, Sheet, is_number, looks_like_path, path_from
from ..tables.values import class_name, spaces_separate, split_labels
from ..tree import Tree
from .survey import Place, survey
from .words import names_masks

_MOST_TABLES = 24
_SAMPLED_ROWS = 200
_LABEL_WORDS = (
    "target",
    "category",
    "class_name",
    "classname",
    "class_id",
    "label_name",
    "species",
    "breed",
    "diagnosis",
    "dx",
    "level",
)
_FLAG_SPLITS = re.compile(r"is_?(valid|val|test)(ation|ing)?")


class FoundTable(NamedTuple):
    """`key` is the column that names files, and `places` are where those lie, by row."""

    path: str
    sheet: Sheet
    key: str
    places: list[Place | None]


class _Files:
    """Where the surveyed files lie, by their ids."""

    def __init__(self, leaves: list[Place]) -> None:
        self.leaves = leaves

    @functools.cached_property
    def by_id(self) -> dict[str, list[Place]]:
        found = collections.defaultdict(list)
        for place in self.leaves:
            for name in place.data:
                found[id_in(name)].append(place)
        return found

    def place_of(self, cell: Any, table: str) -> Place | None:
        hint = hinted_split(stem_of(table)) or split_of_name(table)
        name = str(cell).replace("\\", "/")
        places = [
            each
            for each in self.by_id.get(id_in(name), ())
            if agree(name, join(each.path, name.rpartition("/")[2]))
        ]
        return max(
            places,
            key=lambda each: (
                split_of_name(f"{each.path}/") == (hint or "train"),
                each.path == table.rpartition("/")[0],
            ),
            default=None,
        )


def tables_for(root: Place, leaves: list[Place], tree: Tree, reading: Reading) -> list[FoundTable]:
    """The tables whose rows name files in `leaves`."""
    paths = (
        path
        for place in sorted(root.walk(), key=lambda each: len(each.parts))
        for path in label_files_among(place.path, place.others[:_SAMPLED_ROWS], [])
        if extension_of(path) in TABLE_EXTENSIONS - {"json"}
    )
    files = _Files(leaves)
    sheets = (
        (path, read_start(join(tree.root, path), reading))
        for path in itertools.islice(paths, _MOST_TABLES)
    )
    found = (_matched(path, sheet, files) for path, sheet in sheets if sheet)
    return list(filter(None, found))


def _matched(path: str, sheet: Sheet, files: _Files) -> FoundTable | None:
    rows = [row for row in sheet.rows[:_SAMPLED_ROWS] if not row.fault]
    is_partial = (
        not all(
            place.is_whole and len(place.children) == len(place.folders) for place in files.leaves
        )
        or len(files.leaves) > 3
    )
    best, best_rank = None, (False, False, 0)
    for name in itertools.islice(sheet.columns, 50):
        cells = [row.cells.get(name) for row in rows]
        places = [None if cell is None else files.place_of(cell, path) for cell in cells]
        hits, is_path = sum(map(bool, places)), 2 * sum(map(looks_like_path, cells)) > len(cells)
        is_named = name in PATH_NAMES or bool(re.search(r"id$|^id_|name|file|image", name))
        is_key = (
            is_path
            or is_named
            or (2 * len(set(map(str, cells))) > len(cells) and not all(map(is_number, cells)))
        )
        if (
            is_key
            and hits
            and (2 * hits >= len(cells) or is_partial or is_path)
            and (is_path, is_named, hits) > best_rank
        ):
            best, best_rank = FoundTable(path, sheet, name, places), (is_path, is_named, hits)
    return best


def column_uses_in(
    table: FoundTable, options: Options, folder_classes: Collection[str] = ()
) -> dict[str, str]:
    """What a reader of the table would take its columns for, where their names do not say."""
    cells, key = table.sheet.cells(), table.key
    uses = {} if all(map(looks_like_path, cells[key][:20])) else {key: "file"}
    stated = stated_uses(options)

    def assigned() -> Columns:
        column = tuple(sorted((uses | dict(options.column)).items()))
        return assign_columns(
            table.sheet, table.path, dataclasses.replace(options, column=column), {}
        )

    columns = assigned()
    if of_boxes := _box_uses(table.sheet, columns, stated):
        uses |= of_boxes
        columns = assigned()
    uses |= mask_columns(columns, stated)
    taken = {
        *columns.paths,
        columns.split,
        columns.group,
        *((*columns.boxes.names, *columns.boxes.size) if columns.boxes else ()),
        *likely_box_uses(cells)[0],
        *stated,
    }
    free = [name for name in cells if name not in taken and cells[name]]
    values = {name: set(map(str, cells[name])) for name in free}
    if not columns.split and (
        split := next(
            (
                name
                for name in free
                if all(map(usual_split, values[name])) or _FLAG_SPLITS.fullmatch(name)
            ),
            None,
        )
    ):
        uses[split] = "split"
        free.remove(split)
    flags = [name for name in free if all(flag_in(cell) is not None for cell in values[name])]
    label = columns.label or next((name for name in _LABEL_WORDS if name in free), None)
    if columns.boxes and not label:
        texts = [n for n in free if n != "source" and not all(map(is_number, values[n]))]
        label = next(
            (name for name in free if re.search("label|class|categ", name)),
            texts[0] if len(texts) == 1 else None,
        )
    if not label and flags == free and (len(free) > 1 or table.path.endswith("_classes.csv")):
        return uses | dict.fromkeys(free, "labels")
    if not label and len(free) == 1 and stem_of(table.path) != "metadata" and not columns.boxes:
        is_prose = max(len(value.split()) for value in values[free[0]]) > 3 and not folder_classes
        label = None if is_prose or free[0] in ("text", "caption") else free[0]
    if table.sheet.is_list or folder_classes:
        uses |= dict.fromkeys((name for name in free if name != label), "drop")
    if label and label not in stated:
        use = "label" if folder_classes or columns.boxes else _label_use(label, cells[label])
        if use != {"label": "label", "class": "label", "labels": "labels"}.get(label) or (
            use == "labels" and spaces_separate(cells[label])
        ):
            uses[label] = use
    return uses


def _box_uses(sheet: Sheet, columns: Columns, stated: Mapping[str, str]) -> dict[str, str]:
    """Only where a file has several rows, since each could otherwise describe its picture."""
    cells = sheet.cells()
    files = list(map(str, cells[next(iter(columns.paths))]))
    if columns.boxes or len(set(files)) == len(files):
        return {}
    uses, is_clear = likely_box_uses({n: cells[n] for n in columns.further if n not in stated})
    distinct = {str([row.cells.get(n) for n in (*columns.paths, *uses)]) for row in sheet.rows}
    return uses if is_clear and len(distinct) > len(set(files)) else {}


def _label_use(name: str, cells: list[Any]) -> str:
    if are_measurements(cells):
        return "number"
    texts = set(map(str, cells))
    is_list = any(isinstance(cell, list) or re.search(r"\||^\[", str(cell)) for cell in cells)
    shares_names = any(
        texts.intersection(split_labels(text)) for text in texts if re.search("[;,]", text)
    )
    return (
        "labels" if is_list or shares_names or spaces_separate(cells) or name == "tags" else "label"
    )


def mask_columns(columns: Columns, stated: Mapping[str, str]) -> dict[str, str]:
    named = [name for name in columns.paths if names_masks(name) and name not in columns.masks]
    return (
        {name: "mask" for name in named if name not in stated}
        if len(named) < len(columns.paths)
        else {}
    )


def flag_renames(uses: Mapping[str, str]) -> list[str]:
    """For a column such as is_valid."""
    flag = next(
        filter(
            None, (_FLAG_SPLITS.fullmatch(name) for name, use in uses.items() if use == "split")
        ),
        None,
    )
    return (
        [*(f"{yes}={usual_split(flag[1])}" for yes in ("true", "1")), "false=train", "0=train"]
        if flag
        else []
    )


def labels_in(table: FoundTable, uses: Mapping[str, str]) -> list[tuple[str, Place | None]]:
    """The first rows' classes, each with where its file lies."""
    name = next(
        (
            name
            for name in table.sheet.columns
            if uses.get(name, "label" if name in LABEL_NAMES else "") in ("label", "labels")
        ),
        None,
    )
    rows = (row for row in table.sheet.rows if not row.fault)
    with contextlib.suppress(SampleError):
        return [
            (class_name(row.cells[name]), place)
            for row, place in zip(rows, table.places, strict=False)
            if name and row.cells.get(name) is not None
        ]
    return []


def recipe_of_table(path: str, reading: Reading, skipped: tuple[str, ...]) -> dict[str, Any]:
    """For a table as SRC: only what it cannot be read without, or would be misread without."""
    options, found = reading.options, dict[str, Any]()
    if not ((sheet := read_start(path, reading)) and sheet.rows):
        return found
    uses: dict[str, str] = {}
    columns = None
    with contextlib.suppress(DataError):
        columns = assign_columns(sheet, path, options, {})
    if not (
        columns and _names_existing_files(sheet, columns, options.root or parent(path), reading)
    ):
        tree = Tree.of(options.root or parent(path), reading.storage, skipped)
        if table := _matched(
            path.rpartition("/")[2], sheet, _Files(survey(tree, reading).leaves())
        ):
            uses = column_uses_in(table, options)
            folders = [place.path for place in table.places if place]
            found["root"] = _folder_of_split(posixpath.commonpath(folders)) or "."
    elif columns:
        uses = mask_columns(columns, stated_uses(options))
        if columns.boxes or _box_uses(sheet, columns, stated_uses(options)):
            uses |= column_uses_in(FoundTable(path, sheet, next(iter(columns.paths)), []), options)
        elif (
            columns.label
            and columns.label not in stated_uses(options)
            and not options.classes
            and are_measurements(sheet.cells()[columns.label])
        ):
            uses[columns.label] = "number"
    found |= {
        "column": [f"{name}={use}" for name, use in uses.items()],
        "rename_split": flag_renames(uses),
    }
    return {
        name: value
        for name, value in found.items()
        if value and not (name == "root" and options.root)
    }


def _folder_of_split(folder: str) -> str:
    """Ids may repeat between splits. Within one, other rows may name files in any folder."""
    parts = folder.split("/")
    return "/".join(
        parts[
            : next(
                (n for n, name in enumerate(parts, 1) if hinted_split(name) and len(parts) == n), 0
            )
        ]
    )


def _names_existing_files(sheet: Sheet, columns: Columns, folder: str, reading: Reading) -> bool:
    cells = [str(cell).replace("\\", "/") for cell in sheet.cells()[next(iter(columns.paths))][:20]]
    paths = (path_from(folder, cell) for cell in cells)
    return any(
        reading.storage.size(path) is not None or reading.storage.names_in(path) for path in paths
    )
