"""A look at the top of a tree, and at a few of the folders that are like their neighbours."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator
from dataclasses import field

from ...dataset.splits import dated_split
from ...dataset.storage import is_remote, join
from ...formats.arrays.dicom import DICOM
from ...formats.input_file import Reading
from ...formats.names import extension_of
from ...formats.registry import READABLE_EXTENSIONS, is_data
from ..folders.files import samples_in_folder
from ..patterns.pattern import parse_pattern
from ..tree import DamagedArchiveError, Folder, Tree, is_clutter
from .words import is_telling

_DEEPEST = 9
# How many ordinary sub-folders with anything in them are enough, by depth.
_ENOUGH = (4, 4, 3, 2, 2)
_MOST_TRIED = 24
_GLANCED_NAMES = 500
_SNIFFED_FILES, _SNIFFED_AT_A_GLANCE = 64, 4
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
class Place:
    """A folder. `data` and `others` are names of files; a DICOM series' folder counts as one.

    `children` were looked into, of all its `folders`. Unless `is_whole`, it has more files.
    """

    path: str
    data: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    children: list[Place] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    is_whole: bool = True
    is_series: bool = False

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parts(self) -> list[str]:
        return list(filter(None, self.path.split("/")))

    @property
    def filled(self) -> list[Place]:
        """The children with data in or below them."""
        return [child for child in self.children if child.leaves()]

    def walk(self) -> Iterator[Place]:
        yield self
        for child in self.children:
            yield from child.walk()

    def leaves(self) -> list[Place]:
        return [place for place in self.walk() if place.data]


def survey(tree: Tree, reading: Reading, is_glance: bool = False) -> Place:
    """Reads names only, unless they do not tell what a file is. A glance reads the first few."""
    most = _GLANCED_NAMES if is_glance or is_remote(tree.root) else None

    left_out = [each for each in map(parse_pattern, reading.options.pattern) if each.excludes]

    def look(folder: Folder, depth: int) -> Place:
        try:
            names, folders = tree.peek(folder, most)
        except DamagedArchiveError:
            if not folder.path:
                raise
            names, folders = [], []
        for each in left_out:
            names = [
                name for name in names if not each.expression.fullmatch(join(folder.path, name))
            ]
        place = _place_of(
            folder.path, names, tree, reading, _SNIFFED_AT_A_GLANCE if is_glance else _SNIFFED_FILES
        )
        place.folders = [each.path.rpartition("/")[2] for each in folders]
        place.is_whole = most is None or len(names) + len(folders) < most
        if not place.is_whole and is_remote(tree.root):
            exist = tree.storage.map(
                lambda name: tree.storage.size(join(tree.root, folder.path, name)),
                _USUAL_FILES,
                tree.root,
            )
            place.others = sorted(
                {
                    *place.others,
                    *(name for name, size in zip(_USUAL_FILES, exist, strict=True) if size),
                }
            )
        if depth >= _DEEPEST:
            place.data = place.data or ["?"] * bool(folders)
            return place
        telling = [
            each for each, name in zip(folders, place.folders, strict=True) if is_telling(name)
        ]
        telling = (
            telling
            if len(telling) <= _MOST_TRIED
            else [each for each in telling if dated_split(each.path.rpartition("/")[2])]
        )
        children = [look(each, depth + 1) for each in telling]
        ordinary = (look(each, depth + 1) for each in folders if each not in telling)
        wanted = _ENOUGH[depth] if depth < len(_ENOUGH) else 1
        for child in itertools.islice(ordinary, None if depth == 0 else _MOST_TRIED):
            children.append(child)
            if (wanted := wanted - bool(child.leaves())) == 0:
                break
        place.data += [child.name for child in children if child.is_series]
        place.children = sorted(
            (child for child in children if not child.is_series), key=lambda child: child.path
        )
        return place

    return look(Folder(), 0)


def _place_of(path: str, names: list[str], tree: Tree, reading: Reading, sniffed: int) -> Place:
    place, unclear = Place(path), list[str]()
    kinds: dict[str, bool | None] = {}
    for name in sorted(names):
        if (ending := name[-7:].lstrip("0123456789")) not in kinds:
            extension = extension_of(name)
            may_be_dicom = extension in DICOM.extensions or (
                is_data(extension) and extension not in READABLE_EXTENSIONS
            )
            kinds[ending] = None if may_be_dicom else is_data(extension)
            if name.lower().endswith(reading.options.own_extensions):
                kinds[ending] = True
        if not is_clutter(name):
            (
                unclear if kinds[ending] is None else place.data if kinds[ending] else place.others
            ).append(name)
    files = []
    for name in unclear[:sniffed] if not place.data else ():
        with contextlib.suppress(OSError):
            files.append(tree.storage.stat(join(tree.root, path, name))._replace(name=name))
    if files and (samples := samples_in_folder(tree.root, path, files, reading).samples):
        place.data, place.is_series = unclear, samples[0].key == path
    else:
        place.others += unclear
    return place
