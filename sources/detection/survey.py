"""A look at the top of a tree, and at a few of the folders that are like their neighbours."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import field

from ...dataset.splits import dated_split
from ...dataset.storage import is_remote, join
from ...formats.arrays.dicom import DICOM
from ...formats.input_file import ReadContext
from ...formats.names import extension_of
from ...formats.registry import MEDIA_EXTENSIONS, READABLE_EXTENSIONS, is_data, stem_of
from ..annotations.pairing import split_of_name
from ..model.words import is_telling, names_aside
from ..patterns.pattern import parse_pattern
from ..walking.files import samples_in_folder
from ..walking.tree import DamagedArchiveError, Folder, Tree, is_clutter

_DEEPEST = 9
# How many ordinary sub-folders with anything in them are enough, by depth.
_ENOUGH = (4, 4, 3, 2, 2)
# So few folders near the top are all looked into, as each may be another part of the samples.
_FEW_FOLDERS, _TOP_LEVELS = 8, 3
_MOST_TRIED = 24
_FIRST_NAMES = 500
_SNIFFED_FILES, _SNIFFED_QUICKLY = 64, 4
# A bucket's first page of names may end before these.
_USUAL_FILES = (
    "metadata.csv",
    "metadata.jsonl",
    "labels.csv",
    "_annotations.coco.json",
    "_annotations.createml.json",
    "_annotations.csv",
    "_classes.csv",
    "annotations.json",
    "annotations.xml",
)


@dataclasses.dataclass(eq=False)
class SurveyedFolder:
    """A folder. `data` and `others` are names of files; a DICOM series' folder counts as one.

    `children` were looked into, of all its `folders`. Unless `is_whole`, it has more files.
    """

    path: str
    data: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    children: list[SurveyedFolder] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    is_whole: bool = True
    is_series: bool = False

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @functools.cached_property
    def stems(self) -> list[str]:
        return list(map(stem_of, self.data))

    @property
    def parts(self) -> list[str]:
        return list(filter(None, self.path.split("/")))

    @property
    def split(self) -> str | None:
        """The one that a folder on its path names, or hints at."""
        return split_of_name(f"{self.path}/")

    @property
    def filled(self) -> list[SurveyedFolder]:
        """The children with data in or below them."""
        return [child for child in self.children if child.leaves()]

    @property
    def count(self) -> int:
        """The data files that were seen in and below it."""
        return sum(len(place.data) for place in self.walk())

    @property
    def is_complete(self) -> bool:
        """Whether all its files were seen, and all its folders looked into."""
        series = set(self.folders).intersection(self.data) if self.folders else ()
        return self.is_whole and len(self.children) + len(series) >= len(self.folders)

    def without(self, paths: Collection[str]) -> SurveyedFolder:
        """Itself, or a copy that lacks these folders and files."""
        if not any(path.startswith(self.path) for path in paths):
            return self
        return dataclasses.replace(
            self,
            data=[name for name in self.data if join(self.path, name) not in paths],
            folders=[name for name in self.folders if join(self.path, name) not in paths],
            children=[each.without(paths) for each in self.children if each.path not in paths],
        )

    def only(self, paths: Collection[str]) -> SurveyedFolder:
        """A copy in which only these folders hold data."""
        return dataclasses.replace(
            self,
            data=self.data if self.path in paths else [],
            children=[each.only(paths) for each in self.children],
        )

    def walk(self) -> Iterator[SurveyedFolder]:
        yield self
        for child in self.children:
            yield from child.walk()

    def leaves(self) -> list[SurveyedFolder]:
        return [place for place in self.walk() if place.data]


def survey(tree: Tree, reading: ReadContext, is_quick: bool = False) -> SurveyedFolder:
    """Reads names only, unless they do not tell what a file is. A quick one reads the first few."""
    return _Surveyor(tree, reading, is_quick).look(Folder(), 0)


@dataclasses.dataclass
class _Surveyor:
    tree: Tree
    reading: ReadContext
    is_quick: bool

    def look(self, folder: Folder, depth: int) -> SurveyedFolder:
        place, folders = self._listed(folder)
        if depth >= _DEEPEST:
            if folders and not place.data:
                place.data = ["?"]
            return place
        children = self._children(folders, depth)
        place.data += [child.name for child in children if child.is_series]
        place.children = sorted((e for e in children if not e.is_series), key=lambda e: e.path)
        return place

    def _listed(self, folder: Folder) -> tuple[SurveyedFolder, list[Folder]]:
        tree = self.tree
        most = _FIRST_NAMES if self.is_quick or is_remote(tree.root) else None
        try:
            names, folders = tree.peek(folder, most)
        except DamagedArchiveError:
            if not folder.path:
                raise
            names, folders = [], []
        is_whole = most is None or len(names) + len(folders) < most
        for pattern in map(parse_pattern, self.reading.options.pattern):
            if pattern.excludes:
                names = [n for n in names if not pattern.expression.fullmatch(join(folder.path, n))]
        sniffed = _SNIFFED_QUICKLY if self.is_quick else _SNIFFED_FILES
        place = _place_of(folder.path, names, tree, self.reading, sniffed)
        place.folders, place.is_whole = list(map(_name_of, folders)), is_whole
        if not is_whole and is_remote(tree.root):
            paths = [join(tree.root, folder.path, name) for name in _USUAL_FILES]
            sizes = tree.storage.map(tree.storage.size, paths, tree.root)
            place.others = sorted({*place.others, *itertools.compress(_USUAL_FILES, sizes)})
        return place, folders

    def _children(self, folders: list[Folder], depth: int) -> list[SurveyedFolder]:
        telling = [e for e in folders if is_telling(_name_of(e)) or names_aside(_name_of(e))]
        if len(telling) > _MOST_TRIED:
            telling = [each for each in telling if dated_split(_name_of(each))]
        children = [self.look(each, depth + 1) for each in telling]
        ordinary = [each for each in folders if each not in telling]
        wanted = _ENOUGH[depth] if depth < len(_ENOUGH) else 1
        if depth < _TOP_LEVELS and len(ordinary) <= _FEW_FOLDERS:
            wanted = len(ordinary)
        for folder in ordinary[: _MOST_TRIED if depth else None]:
            children.append(self.look(folder, depth + 1))
            if (wanted := wanted - bool(children[-1].leaves())) == 0:
                break
        return children


def _name_of(folder: Folder) -> str:
    return folder.path.rpartition("/")[2]


def _place_of(
    path: str, names: list[str], tree: Tree, reading: ReadContext, sniffed: int
) -> SurveyedFolder:
    place, unclear = SurveyedFolder(path), list[str]()
    by_kind = {None: unclear, True: place.data, False: place.others}
    kinds: dict[str, bool | None] = {}
    for name in sorted(names):
        if (ending := name[-7:].lstrip("0123456789")) not in kinds:
            extension = extension_of(name)
            may_be_dicom = extension in DICOM.extensions or (
                is_data(extension) and extension not in READABLE_EXTENSIONS
            )
            is_stray = extension in MEDIA_EXTENSIONS and not reading.options.reads_media
            kinds[ending] = None if may_be_dicom or is_stray else is_data(extension)
            if name.lower().endswith(reading.options.own_extensions):
                kinds[ending] = True
        if not is_clutter(name):
            by_kind[kinds[ending]].append(name)
    files = []
    may_hide_data = all(extension_of(name) in MEDIA_EXTENSIONS for name in place.data)
    for name in _varied(unclear, sniffed) if may_hide_data else ():
        with contextlib.suppress(OSError):
            files.append(tree.storage.stat(join(tree.root, path, name))._replace(name=name))
    if files and (samples := samples_in_folder(tree.root, path, files, reading).samples):
        place.data, place.is_series = sorted(place.data + unclear), samples[0].key == path
    else:
        place.others += unclear
    return place


def _varied(names: list[str], count: int) -> list[str]:
    """About so many of the sorted names: evenly spread, and one for each way of naming."""
    if len(names) <= count:
        return names
    spread = (names[n * (len(names) - 1) // (count - 1)] for n in range(count))
    namings = {re.sub(r"\d+(?=\D*$)", "", name): name for name in names}
    return sorted({*spread, *itertools.islice(namings.values(), count)})
