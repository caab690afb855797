"""Finds the tables that describe a source's files, and what their columns are for."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import itertools
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from ...dataset.errors import DataError, SampleError
from ...dataset.findings import stop_error
from ...dataset.splits import hinted_split
from ...dataset.storage import join, parent
from ...formats.input_file import ReadContext
from ...formats.names import extension_of
from ...formats.registry import MEDIA_EXTENSIONS, stem_of
from ...options.conversion import Options
from ..annotations.pairing import split_of_name
from ..model.values import class_name
from ..model.words import is_wrapper
from ..tables.columns import LABEL_NAMES
from ..tables.files import agree, id_in
from ..tables.reading import ANNOTATION_TABLES, TABLE_EXTENSIONS, is_empty, read_start
from ..tables.sheet import (
    PATH_NAMES,
    ROW_NUMBER,
    Row,
    Sheet,
    is_number,
    looks_like_path,
    moved_folder,
    path_from,
)
from ..tables.split_column import renames_for, split_of_path
from ..tables.uses import SizeFinder, UseFinder, column_flags
from ..walking.label_files import label_files_among, possible_label_files
from ..walking.tree import Tree
from .media import are_all_media
from .survey import SurveyedFolder, survey

_MOST_TABLES = 24
_FEW_TEXTS = 3
# Beside pictures, such a column tells where a frame is from.
_MEDIA_COLUMNS = ("video", "clip", "audio")
_SAMPLED_ROWS = 200
_EXIF_ORIENTATION = 274
# Such a folder lies beside the files that its tables name.
_TABLES_FOLDER = re.compile(r"(?i).*[^/]/[^/]+/(meta|meta_?data|annotations?|labels|csvs?|splits)")
NAMING_COLUMN = re.compile(r"id$|^id_|name|file|image")
_NAMES_LOG = re.compile(r"(?<![a-z])(log|error|fail|result|output|report|skipped)")


class FoundTable(NamedTuple):
    """`key` is the column that names files, and `places` are where those lie, by row."""

    path: str
    sheet: Sheet
    key: str
    places: list[SurveyedFolder | None]
    size_of: SizeFinder | None = None

    @property
    def flag(self) -> str:
        """Its path as --table takes it, where `=` would end the name of a split."""
        return f"./{self.path}" if "=" in self.path else self.path


class _Files:
    """Where the surveyed files lie, by their ids."""

    def __init__(self, leaves: list[SurveyedFolder], tree: Tree) -> None:
        self.leaves, self.tree = leaves, tree

    @functools.cached_property
    def by_id(self) -> dict[str, dict[SurveyedFolder, str]]:
        found: dict[str, dict[SurveyedFolder, str]] = collections.defaultdict(dict)
        for place in self.leaves:
            for name in place.data:
                found[id_in(name)][place] = name
        return found

    def place_of(self, cell: Any, table: str, is_moved: bool = False) -> SurveyedFolder | None:
        hint = hinted_split(stem_of(table)) or split_of_name(table)
        name = _as_path(cell)
        anywhere = list(self.by_id.get(id_in(name), ()))
        places = [e for e in anywhere if agree(name, join(e.path, name.rpartition("/")[2]))]
        return max(
            places or (anywhere if is_moved else []),
            key=lambda e: (e.split == (hint or "train"), e.path == table.rpartition("/")[0]),
            default=None,
        )

    def size_of(self, row: Row, key: str, table: str) -> tuple[float, float] | None:
        """The width and height of the row's picture, from its header."""
        from PIL import Image

        if not (place := self.place_of(cell := row.cells.get(key), table)):
            return None
        path = join(self.tree.root, place.path, self.by_id[id_in(_as_path(cell))][place])
        with (
            contextlib.suppress(OSError, ValueError, Image.DecompressionBombError),
            self.tree.storage.open(path) as file,
            Image.open(file) as picture,
        ):
            is_turned = picture.getexif().get(_EXIF_ORIENTATION) in (5, 6, 7, 8)
            return (picture.height, picture.width) if is_turned else picture.size
        return None


def _as_path(cell: Any) -> str:
    return str(cell).replace("\\", "/")


def tables_for(
    root: SurveyedFolder, leaves: list[SurveyedFolder], tree: Tree, reading: ReadContext
) -> list[FoundTable]:
    """The tables whose rows name files in `leaves`. Raises StopError for a failed export."""
    named = (
        path
        for place in sorted(root.walk(), key=lambda each: len(each.parts))
        for path in _possible_tables(place)
        if extension_of(path) in TABLE_EXTENSIONS - {"json"}
    )
    files, paths = _Files(leaves, tree), itertools.islice(named, _MOST_TABLES)
    sheets = {path: read_start(join(tree.root, path), reading) for path in paths}
    matched = (_matched(path, sheet, files) for path, sheet in sheets.items() if sheet)
    found = [table for table in matched if table and not _is_for_one(table)]
    if not (_could_give_labels(found, leaves) or "empty-table" in reading.options.accept):
        for path, sheet in sheets.items():
            if _is_failed_export(path, sheet, tree, reading):
                raise stop_error("empty-table", path)
    return found


def _is_for_one(table: FoundTable) -> bool:
    """A file that is named after the only picture in it is that picture's annotation."""
    ids = {id_in(_as_path(row.cells.get(table.key))) for row in table.sheet.rows}
    return ids == {id_in(stem_of(table.path))}


def _possible_tables(place: SurveyedFolder) -> list[str]:
    """labels.txt may give each file's class, and so may a folder's few texts of any name."""
    paths = list(label_files_among(place.path, place.others[:_SAMPLED_ROWS]))
    lists = [join(place.path, name) for name in place.others if name.lower() == "labels.txt"]
    texts = [name for name in place.others if extension_of(name) == "txt"]
    if len(texts) <= _FEW_TEXTS:
        lists += possible_label_files(
            place.path, texts, lambda key: not _NAMES_LOG.search(stem_of(key).lower())
        )
    return list(dict.fromkeys([*paths, *lists]))


def _is_held_out(path: str) -> bool:
    return (hinted_split(stem_of(path)) or split_of_name(path)) in ("val", "test")


def _could_give_labels(tables: list[FoundTable], leaves: list[SurveyedFolder]) -> bool:
    names = {place.name for place in leaves if place.name}
    classes = [name for name in names if not (is_wrapper(name) or hinted_split(name))]
    return len(classes) > 1 or any(not _is_held_out(table.path) for table in tables)


def _is_failed_export(path: str, sheet: Sheet | None, tree: Tree, reading: ReadContext) -> bool:
    if (sheet and sheet.rows) or _is_held_out(path) or extension_of(path) not in ANNOTATION_TABLES:
        return False
    if sheet:
        return any(map(_names_files, sheet.columns))
    return not _NAMES_LOG.search(stem_of(path).lower()) and is_empty(join(tree.root, path), reading)


def _matched(path: str, sheet: Sheet, files: _Files) -> FoundTable | None:
    if sheet.is_list and ROW_NUMBER in sheet.columns:
        sheet = sheet.without(ROW_NUMBER)
    rows = [row for row in sheet.rows[:_SAMPLED_ROWS] if not row.fault]
    is_partial = len(files.leaves) > 3 or not all(
        place.is_whole and len(place.children) == len(place.folders) for place in files.leaves
    )
    best, best_rank = None, (False, False, 0)
    for name in itertools.islice(sheet.columns, 50):
        cells = [row.cells.get(name) for row in rows]
        is_moved = moved_folder(map(_as_path, filter(None, cells)))
        places = [None if cell is None else files.place_of(cell, path, is_moved) for cell in cells]
        hits, is_path = sum(map(bool, places)), 2 * sum(map(looks_like_path, cells)) > len(cells)
        is_enough = hits and (2 * hits >= len(cells) or is_partial or is_path)
        is_of_media = name in _MEDIA_COLUMNS and any(
            extension_of(place.data[0]) in MEDIA_EXTENSIONS for place in places if place
        )
        rank = (is_path, _names_files(name) or is_of_media, hits)
        if is_enough and (any(rank[:2]) or _are_ids(cells)) and rank > best_rank:
            size_of = functools.partial(files.size_of, key=name, table=path)
            best, best_rank = FoundTable(path, sheet, name, places, size_of), rank
    return best


def _names_files(column: str) -> bool:
    return column in PATH_NAMES or bool(NAMING_COLUMN.search(column))


def _are_ids(cells: list[Any]) -> bool:
    return 2 * len(set(map(str, cells))) > len(cells) and not all(map(is_number, cells))


def column_uses_in(
    table: FoundTable, options: Options, folder_classes: Collection[str] = ()
) -> dict[str, str]:
    """What a reader of the table would take its columns for, where their names do not say."""
    finder = UseFinder(table.sheet, table.path, options)
    if not all(map(looks_like_path, table.sheet.cells()[table.key][:20])):
        finder.uses[table.key] = "file"
    _find_uses(finder, table.size_of, has_classes=bool(folder_classes))
    finder.find_classes(folder_classes)
    # Beside a measurement, the other numbers of a list are targets too.
    if folder_classes or (table.sheet.is_list and finder.uses.get("label") != "number"):
        finder.drop_the_rest()
    return finder.uses


def _find_uses(finder: UseFinder, size_of: SizeFinder | None, has_classes: bool = False) -> None:
    """Those without which the table would be misread."""
    finder.find_boxes(size_of)
    finder.find_masks()
    finder.find_split()
    if not has_classes:
        finder.find_label_use()


def pairs_files(table: FoundTable) -> bool:
    """Whether a row names files in several folders, which are then parts and not classes."""
    rows = (row.cells.values() for row in table.sheet.rows[:_SAMPLED_ROWS])
    paths = ([_as_path(cell) for cell in cells if looks_like_path(cell)] for cells in rows)
    folders = [{parent(path) for path in row if "/" in path and "://" not in path} for row in paths]
    return 2 * sum(len(each) > 1 for each in folders) > len(folders)


def flag_renames(uses: Mapping[str, str]) -> list[str]:
    """For a column such as is_valid."""
    return next((renames_for(name) for name, use in uses.items() if use == "split"), [])


def labels_in(
    table: FoundTable, uses: Mapping[str, str]
) -> list[tuple[str, SurveyedFolder | None]]:
    """The first rows' classes, each with where its file lies."""
    usual = dict.fromkeys(LABEL_NAMES, "label") | dict(uses)
    name = next((n for n in table.sheet.columns if usual.get(n) in ("label", "labels")), None)
    rows = (row for row in table.sheet.rows if not row.fault)
    with contextlib.suppress(SampleError):
        return [
            (class_name(row.cells[name]), place)
            for row, place in zip(rows, table.places, strict=False)
            if name and row.cells.get(name) is not None
        ]
    return []


def recipe_of_table(path: str, reading: ReadContext, skipped: tuple[str, ...]) -> dict[str, Any]:
    """For a table as SRC: only what it cannot be read without, or would be misread without."""
    options, found = reading.options, dict[str, Any]()
    if not ((sheet := read_start(path, reading)) and sheet.rows):
        return found
    finder, folder = UseFinder(sheet, path, options), options.root or parent(path)
    name, key = path.rpartition("/")[2], _existing_files_column(finder, folder, reading)

    @functools.cache
    def files(folder: str = folder) -> _Files:
        tree = Tree.of(folder, reading.storage, skipped)
        return _Files(survey(tree, with_media).leaves(), tree)

    # The rows say which files are samples, so video and sound are no strays here.
    with_media = ReadContext(dataclasses.replace(options, media=True), reading.storage)
    above = ""
    if not (key or options.root or files().leaves) and _TABLES_FOLDER.fullmatch(folder):
        above = ".."

    names: Iterable[str] = ()
    if key:
        names = [str(cell).strip() for cell in sheet.cells()[key] if cell]
        _find_uses(finder, lambda row: files().size_of(row, str(key), name))
        if finder.columns.boxes or not sheet.has_titles:
            finder.find_classes()
    elif table := _matched(name, sheet, files(parent(folder)) if above else files()):
        key, finder.uses = table.key, column_uses_in(table, options)
        folders = [place.path for place in table.places if place]
        names = (name for place in table.places if place for name in place.data)
        if not options.root:
            found["root"] = posixpath.normpath(
                posixpath.join(above, _folder_of_split(posixpath.commonpath(folders)))
            )
    if key and not finder.columns.split and _lie_in_split_folders(sheet.cells()[key], options):
        found["pattern"] = ["**"]
    found["media"] = not options.reads_media and are_all_media(names, options)
    found |= {"column": column_flags(finder.uses), "rename_split": flag_renames(finder.uses)}
    return {option: value for option, value in found.items() if value}


def _lie_in_split_folders(cells: list[Any], options: Options) -> bool:
    """These are only the first rows, and held-out files often come last."""
    splits = {split_of_path(str(cell)) for cell in cells}
    return not options.pattern and (len(splits) > 1 or (splits == {"train"} and not options.split))


def _folder_of_split(folder: str) -> str:
    """Ids may repeat between splits. Within one, other rows may name files in any folder."""
    return folder if hinted_split(folder.rpartition("/")[2]) else ""


def _existing_files_column(finder: UseFinder, folder: str, reading: ReadContext) -> str | None:
    """The table's first column of files, if they lie where it says."""
    try:
        key = next(iter(finder.columns.paths))
    except DataError:
        return None
    paths = (path_from(folder, _as_path(cell)) for cell in finder.sheet.cells()[key][:20])
    storage = reading.storage
    exists = any(storage.size(path) is not None or storage.names_in(path) for path in paths)
    return key if exists else None
