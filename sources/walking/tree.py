"""A folder, a glob or a single file, as a tree to walk one folder at a time."""

from __future__ import annotations

import dataclasses
import fnmatch
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from ...dataset.errors import DataError, missing_source
from ...dataset.folder import MARKER
from ...dataset.storage import FileInfo, Storage, is_remote, join, parent
from ...dataset.storage.base import SPECIAL
from ..archives.archive import ArchiveError
from ..archives.names import ARCHIVE_NAME

T = TypeVar("T")

_WILDCARD = re.compile(r"[*?\[]")
_FIRST_NAMES, _FIRST_FOLDERS, _FIRST_LEVELS = 1000, 32, 6
_CLUTTER = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "lost+found", "DICOMDIR", "dicomdir"})


def is_clutter(name: str) -> bool:
    """Hidden files and folders, and what operating systems leave behind."""
    return name.lstrip("/")[:1] == "." or name[-1] == "~" or name in _CLUTTER


def in_clutter(path: str) -> bool:
    return any(map(is_clutter, path.split("/")))


class DamagedArchiveError(DataError):
    def __init__(self, path: str, fault: ArchiveError) -> None:
        super().__init__(f"{path}: {fault.as_reject()}")
        self.fault = fault

    def __reduce__(self) -> tuple[type[DataError], tuple[str]]:
        return DataError, (str(self),)


class Folder(NamedTuple):
    """`path` is relative to the root. `real` is without links.

    `above` holds the real folders from which links led here.
    """

    path: str = ""
    real: str = ""
    above: tuple[str, ...] = ()


class Contents(NamedTuple):
    """`clutter` counts the files that are no data whatever their names."""

    files: list[FileInfo]
    folders: list[Folder]
    clutter: int = 0


@dataclasses.dataclass(frozen=True)
class Tree:
    """`pattern` has one glob for each level below `root`. `skipped` folders are never entered."""

    root: str
    storage: Storage = dataclasses.field(default_factory=Storage)
    pattern: tuple[str, ...] = ("**",)
    skipped: tuple[str, ...] = ()

    @classmethod
    def of(cls, source: str, storage: Storage, skipped: tuple[str, ...] = ()) -> Tree:
        """A name that exists is taken literally, even if it holds `[`, `?` or `*`."""
        root, pattern, skipped = source, list[str](), tuple(map(_real, skipped))
        if storage.size(source) is not None and not storage.is_archive(source):
            return dataclasses.replace(cls.of_file(source, storage), skipped=skipped)
        while _WILDCARD.search(root) and not storage.names_in(root):
            root, pattern = parent(root), [root.rpartition("/")[2], *pattern]
        if not storage.is_folder(root):
            raise missing_source(source, "Give a folder, a glob or a table as SRC.")
        enters_archives = getattr(storage, "enters_archives", False)
        if pattern and enters_archives and ARCHIVE_NAME.search(pattern[-1]):
            pattern.append("**")
        return cls(root, storage, tuple(pattern) or ("**",), skipped)

    @classmethod
    def of_file(cls, path: str, storage: Storage) -> Tree:
        return cls(parent(path), storage, (_WILDCARD.sub(r"[\g<0>]", path.rpartition("/")[2]),))

    def contents(self, folder: Folder) -> Contents:
        files, names = self._listed(folder, self.storage.list_folder)
        if self._is_dataset(folder, (file.name for file in files), names):
            return Contents([], [], self._count_files(folder.path))
        ordinary = [file for file in files if file.size != SPECIAL]
        clutter = len(files) - len(ordinary)
        if self.pattern != ("**",):
            ordinary = [file for file in ordinary if self._is_chosen(folder, file.name)]
        for name in filter(is_clutter, names):
            if self._is_chosen(folder, name, True):
                clutter += self._count_files(join(folder.path, name))
        return Contents(ordinary, self._folders(folder, names), clutter)

    def holds(self, name: str) -> bool:
        return self._is_chosen(Folder(), name)

    def peek(self, folder: Folder, most: int | None) -> tuple[list[str], list[Folder]]:
        """The names of its files, perhaps only `most`, and its sub-folders. No file is touched."""
        files, names = self._listed(folder, lambda path: self.storage.peek(path, most))
        if self._is_dataset(folder, files, names):
            return [], []
        if self.pattern != ("**",):
            files = [name for name in files if self._is_chosen(folder, name)]
        return files, self._folders(folder, names)

    def _listed(
        self, folder: Folder, list_it: Callable[[str], tuple[list[T], list[str]]]
    ) -> tuple[list[T], list[str]]:
        path = join(self.root, folder.path)
        try:
            return list_it(path)
        except ArchiveError as error:
            raise DamagedArchiveError(path, error) from error
        except OSError as error:
            if isinstance(error, FileNotFoundError) and folder.path:
                return [], []
            # Going on would remove this folder's records from the dataset.
            raise DataError(
                f"{path} cannot be listed: {error.strerror}. Check the folder and its permissions."
            ) from error

    def _is_dataset(self, folder: Folder, files: Iterable[str], names: list[str]) -> bool:
        return bool(folder.path) and "versions" in names and MARKER in files

    def _is_chosen(self, folder: Folder, name: str, as_folder: bool = False) -> bool:
        return self.pattern == ("**",) or _matches(
            join(folder.path, name).split("/"), self.pattern, as_folder
        )

    def _count_files(self, relative: str) -> int:
        return sum(1 for _ in self.storage.walk(join(self.root, relative)))

    def _folders(self, folder: Folder, names: list[str]) -> list[Folder]:
        here, found = folder.real or _real(self.root), []
        for name in sorted(names):
            real, above = join(here, name) if here != "/" else f"/{name}", folder.above
            if not is_remote(real) and os.path.islink(real):
                real, above = _real(real), (*above, here)
                if any(f"{seen}/".startswith(real.rstrip("/") + "/") for seen in above):
                    continue
            is_skipped = real in self.skipped or is_clutter(name)
            if not is_skipped and self._is_chosen(folder, name, True):
                found.append(Folder(join(folder.path, name), real, above))
        return found

    def walk(self) -> Iterator[tuple[Folder, Contents]]:
        """Level by level, in the order of names. A bucket is asked for many folders at once."""
        level = [Folder()]
        while level:
            found, folders, level = self.storage.map(self.contents, level, self.root), level, []
            for folder, contents in zip(folders, found, strict=True):
                yield folder, contents
                level += contents.folders

    def first_names(self, is_wanted: Callable[[str], bool], count: int) -> list[str]:
        """Some of its files, by their paths below the root.

        A launcher has no time to list them all.
        """
        names: list[str] = []
        level, most = [Folder()], _FIRST_NAMES if is_remote(self.root) else None
        for _ in range(_FIRST_LEVELS):
            found = self.storage.map(lambda each: self.peek(each, most), level, self.root)
            folders, level = level, []
            for folder, (files, below) in zip(folders, found, strict=True):
                paths = (join(folder.path, name) for name in sorted(files) if not is_clutter(name))
                names += itertools.islice(filter(is_wanted, paths), count - len(names))
                level += below[:_FIRST_FOLDERS]
                if len(names) >= count:
                    return names
            level = level[:: len(level) // _FIRST_FOLDERS + 1]
        everything = (file.name for file in files_in(self))
        return names or list(itertools.islice(filter(is_wanted, everything), count))


def refuse_own_dataset(source: str, storage: Storage) -> None:
    """Its shards hold the records of every version, those that were removed among them."""
    for folder in {source, f"{source}/".rpartition("/shards/")[0]} - {""}:
        is_folder = storage.size(folder) is None and not _WILDCARD.search(folder)
        if is_folder and storage.size(join(folder, MARKER)) is not None:
            raise DataError(
                f"{folder} is a tensorshard dataset, whose shards also hold the records that later "
                f"versions removed. To convert its latest version, give {folder} as SRC."
            )


def _real(path: str) -> str:
    return path if is_remote(path) else os.path.realpath(path)


def _matches(names: list[str], pattern: tuple[str, ...], as_folder: bool = False) -> bool:
    """Whether a path matches or, `as_folder`, whether something below it could."""
    if not names:
        return bool(pattern) if as_folder else not pattern
    if not pattern:
        return False
    if pattern[0] == "**":
        takes_all = as_folder or len(pattern) == 1
        return takes_all or _matches(names, pattern[1:]) or _matches(names[1:], pattern)
    return fnmatch.fnmatchcase(names[0], pattern[0]) and _matches(names[1:], pattern[1:], as_folder)


def files_in(tree: Tree) -> Iterator[FileInfo]:
    """Named by their paths below the root."""
    for folder, contents in tree.walk():
        for file in sorted(contents.files):
            if not is_clutter(file.name):
                yield file._replace(name=join(folder.path, file.name))
