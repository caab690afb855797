"""A folder, a glob or a single file, as a tree to walk one folder at a time."""

from __future__ import annotations

import dataclasses
import fnmatch
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..dataset.errors import DataError, MissingSourceError
from ..dataset.folder import MARKER
from ..dataset.storage import FileInfo, Storage, is_remote, join, parent

_WILDCARD = re.compile(r"[*?\[]")
_CLUTTER = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "lost+found", "DICOMDIR"})


def is_clutter(name: str) -> bool:
    """Hidden files and folders, and what operating systems leave behind."""
    return name[0] == "." or name[-1] == "~" or name in _CLUTTER


class Folder(NamedTuple):
    """`path` is relative to the root. `above` holds the real paths that led here."""

    path: str = ""
    above: tuple[str, ...] = ()


class Contents(NamedTuple):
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
        root, pattern = source, []
        if storage.size(source) is not None:
            root, pattern = parent(source), [_WILDCARD.sub(r"[\g<0>]", source.rpartition("/")[2])]
        while _WILDCARD.search(root) and not storage.names_in(root):
            root, pattern = parent(root), [root.rpartition("/")[2], *pattern]
        if not is_remote(root) and not os.path.isdir(root):
            missing = MissingSourceError(
                f"{source} does not exist. Give a folder, a glob or a table as SRC."
            )
            missing.path = source
            raise missing
        return cls(root, storage, tuple(pattern) or ("**",), tuple(map(_real, skipped)))

    def contents(self, folder: Folder) -> Contents:
        path = join(self.root, folder.path)
        try:
            files, names = self.storage.list_folder(path)
        except OSError as error:
            if isinstance(error, FileNotFoundError) and folder.path:
                return Contents([], [])
            # Going on would remove this folder's records from the dataset.
            raise DataError(
                f"{path} cannot be listed: {error.strerror}. Check the folder and its permissions."
            ) from error
        if folder.path and "versions" in names and any(file.name == MARKER for file in files):
            return Contents([], [])

        levels = folder.path.split("/") if folder.path else []
        if self.pattern != ("**",):
            files = [file for file in files if _matches([*levels, file.name], self.pattern)]
            names = [name for name in names if _matches([*levels, name], self.pattern, True)]
        above = (*folder.above, _real(path))
        folders, clutter = [], 0
        for name in sorted(names):
            real = _real(join(path, name))
            loops = any(f"{seen}/".startswith(join(real) + "/") or real == "/" for seen in above)
            if loops or real in self.skipped:
                continue
            if is_clutter(name):
                clutter += sum(1 for _ in self.storage.walk(join(path, name)))
            else:
                folders.append(Folder(f"{folder.path}/{name}" if folder.path else name, above))
        return Contents(files, folders, clutter)

    def walk(self, folder: Folder | None = None) -> Iterator[tuple[Folder, Contents]]:
        """Depth first, in the order of names."""
        pending = [folder or Folder()]
        while pending:
            current = pending.pop()
            contents = self.contents(current)
            yield current, contents
            pending += reversed(contents.folders)


def _real(path: str) -> str:
    return path if is_remote(path) else os.path.realpath(path)


def _matches(names: list[str], pattern: tuple[str, ...], as_folder: bool = False) -> bool:
    """Whether a path matches or, `as_folder`, whether something below it could."""
    if not names:
        return bool(pattern) if as_folder else not pattern
    if not pattern:
        return False
    if pattern[0] == "**":
        return (
            as_folder
            or len(pattern) == 1
            or _matches(names, pattern[1:])
            or _matches(names[1:], pattern)
        )
    return fnmatch.fnmatchcase(names[0], pattern[0]) and _matches(names[1:], pattern[1:], as_folder)
