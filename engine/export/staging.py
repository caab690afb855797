"""Keeps an export's files aside, and replaces the earlier export once they are all there."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ...dataset.errors import ConflictError, TensorshardError, blaming
from ...dataset.storage import FileInfo, Storage, is_remote, join
from ...dataset.storage.local import PARTIAL_PREFIX
from .name_set import NameSet, hashes_of

MARKER = ".tensorshard-export"
# The hashes of the names of an export that has a file for each record.
FILE_LIST = ".tensorshard-files"
_FOLDER_PREFIX = ".export-"
# A run may write and publish only while its folder holds this file. No step makes it anew, so
# one that is repeated after the end changes nothing.
_OPEN = "open"
BACKUP_PREFIX = "earlier-"
_OWN_FILE = re.compile(
    r".*-\d{5,}-of-\d{5,}(\.tfrecord)?|.*\.labels\.txt|features\.json|dataset_info\.json"
    r"|label_map\.pbtxt"
)
# What systems and trainers leave in an export's folders, and nobody misses.
_LEFT_BEHIND = re.compile(r".*/(\.DS_Store|Thumbs\.db|desktop\.ini|\._[^/]*|[^/]*\.cache)")


class StagedFile(NamedTuple):
    """If the earlier export has this very file, it stays, and `kept_since` is its time."""

    name: str
    size: int
    kept_since: float | None = None


@dataclasses.dataclass(frozen=True)
class Staging:
    """One run's folder in `out`. `digest` names what is exported, and ends up in the marker."""

    storage: Storage
    out: str
    run: str
    digest: str

    @property
    def folder(self) -> str:
        return join(self.out, _FOLDER_PREFIX + self.run)

    def open(self) -> None:
        """Also closes every earlier run, so that none publishes over this one."""
        if self.storage.size(join(self.out, MARKER)) is None:
            self.storage.write(join(self.out, MARKER), b"")
        for folder in self._folders():
            self.storage.delete(join(folder, _OPEN))
        for name in self.storage.names_in(self.out):
            if name.startswith(PARTIAL_PREFIX):
                self.storage.delete(join(self.out, name))
        self.storage.write(join(self.folder, _OPEN), b"")

    def add(self, name: str, write: Callable[[str], None], scratch: str) -> StagedFile:
        """`write` makes the file at the local path that it is given."""
        with self._unless_closed():
            if self._is_open():
                return self._add(name, write, scratch)
        return StagedFile(name, self.storage.size(join(self.out, name)) or 0)

    def publish(self, files: Sequence[StagedFile], descriptions: Mapping[str, str]) -> None:
        """The last of the descriptions is the one that readers look for."""
        with self._unless_closed():
            if self._is_open():
                self._replace(files, descriptions)
        self._close()
        self._require(files, self._own_files())
        # A repeat that ran at the same time may have taken the descriptions away again.
        self._describe(descriptions)
        self.storage.delete(join(self.out, FILE_LIST))
        self._remove_closed_runs()

    def own_files(self) -> Iterator[FileInfo]:
        """Those of the earlier export, in whichever layout."""
        hashes = b""
        with contextlib.suppress(FileNotFoundError):
            hashes = self.storage.read(join(self.out, FILE_LIST))
        listed = NameSet(hashes)
        files, folders = self.storage.list_folder(self.out)
        yield from (e for e in files if _OWN_FILE.fullmatch(e.name) or e.name in listed)
        for folder in sorted(folders) if hashes else ():
            inside = partial(self.files_in, [folder])
            if not folder.startswith(".") and any(each.name in listed for each in inside()):
                yield from (
                    e for e in inside() if e.name in listed or _LEFT_BEHIND.fullmatch(e.name)
                )

    def files_in(self, top_names: Iterable[str]) -> Iterator[FileInfo]:
        """The files of these names in `out`, and those below the folders of these names."""
        for top in top_names:
            path = join(self.out, top)
            with contextlib.suppress(FileNotFoundError):
                yield self.storage.stat(path)._replace(name=top)
            yield from (e._replace(name=f"{top}/{e.name}") for e in self.storage.scan(path))

    def first_stranger(self, top_names: Iterable[str]) -> str | None:
        """A file that no export wrote, and that would be overwritten or mixed with the new ones."""
        has_export = self.storage.size(join(self.out, MARKER)) is not None
        own = NameSet(hashes_of(each.name for each in self.own_files()) if has_export else b"")
        names = (each.name for each in self.files_in(top_names))
        return next((n for n in names if n not in own and not _LEFT_BEHIND.fullmatch(n)), None)

    def _close(self) -> None:
        if not self._holds(MARKER, self.digest):
            raise ConflictError(
                f"Another export to {self.out} was started after this one, and takes its place. "
                "Let it finish, or give another folder."
            )
        self.storage.delete(join(self.folder, _OPEN))

    def _remove_closed_runs(self) -> None:
        for folder in self._folders():
            if self.storage.size(join(folder, _OPEN)) is None:
                self.storage.delete_tree(folder)

    def discard(self) -> None:
        """After the job's end. An earlier export that could not be put back stays here."""
        with contextlib.suppress(OSError, TensorshardError):
            self.storage.delete(join(self.folder, _OPEN))
            names = self.storage.names_in(self.folder)
            if not any(name.startswith(BACKUP_PREFIX) for name in names):
                self.storage.delete_tree(self.folder)

    def _add(self, name: str, write: Callable[[str], None], scratch: str) -> StagedFile:
        storage, path = self.storage, join(self.out, name)
        place = scratch if is_remote(self.out) else self.folder
        temporary = join(place, PARTIAL_PREFIX + os.urandom(8).hex())
        try:
            with blaming(temporary):
                write(temporary)
            size = os.path.getsize(temporary)
            with contextlib.suppress(OSError):
                earlier = storage.stat(path)
                if earlier.size == size and storage.checksum(path) == storage.checksum(temporary):
                    return StagedFile(name, size, earlier.modified)
            storage.move_in(temporary, join(self.folder, name))
        finally:
            # Also since renaming a link onto another of the same file does nothing.
            storage.delete(temporary)
        if not self._is_open():
            self.discard()
        return StagedFile(name, size)

    def _require(self, files: Iterable[StagedFile], found: Mapping[str, FileInfo]) -> None:
        for file in files:
            if file.name not in found or found[file.name].size != file.size:
                raise TensorshardError(
                    f"{file.name} was written for {self.out}, but is now missing or changed. Check "
                    "that the workers see the same storage, and run the command again."
                )

    def _replace(self, files: Sequence[StagedFile], descriptions: Mapping[str, str]) -> None:
        earlier = self._own_files()
        staged = {each.name: each for each in self.storage.list_folder(self.folder)[0]}
        unchanged = {StagedFile(each.name, each.size, each.modified) for each in earlier.values()}
        kept = {each.name for each in files if each in unchanged}
        self._require([each for each in files if each.name not in kept], staged)
        new = [each.name for each in files if each.name not in kept]
        leaving = earlier.keys() - kept
        texts = {**descriptions, MARKER: self.digest}
        if not new and leaving <= texts.keys() and all(map(self._holds, texts, texts.values())):
            return
        with self._restored_on_failure(earlier, kept):
            self._remove(leaving - {*new})
            self._copy(new, self.folder, self.out)
            self._describe(texts)

    @contextlib.contextmanager
    def _restored_on_failure(
        self, earlier: Mapping[str, FileInfo], kept: set[str]
    ) -> Iterator[None]:
        """No store swaps many files at once, so those that leave are first copied aside."""
        backup, leaving = join(self.folder, BACKUP_PREFIX + os.urandom(8).hex()), {*earlier} - kept
        try:
            with contextlib.suppress(FileNotFoundError):
                self._copy(leaving, self.out, backup)
        except BaseException:
            self.storage.delete_tree(backup)
            raise
        # If they have changed, a repeat of this step is replacing them, and has its own copy.
        is_whole = _times(self._own_files()) == _times(earlier)
        try:
            yield
        except BaseException:
            if is_whole and self._is_open():
                self._remove(self._own_files().keys() - kept)
                for names in reversed(_descriptions_and_shards(leaving)):
                    self._copy(names, backup, self.out)
                self.storage.delete_tree(backup)
            raise

    def _remove(self, names: Iterable[str]) -> None:
        """The descriptions go first, so that no reader meets a mixture."""
        for group in _descriptions_and_shards(names):
            self._delete(group)

    def _delete(self, names: Iterable[str]) -> None:
        """With the folders that this empties, since tools would take those for classes."""

        def delete(name: str) -> str:
            self.storage.delete(join(self.out, name))
            return name.rpartition("/")[0]

        folders = set(self.storage.map(delete, names, self.out))
        for folder in () if is_remote(self.out) else filter(None, folders):
            # It stops at `out`, which holds the marker.
            with contextlib.suppress(OSError):
                os.removedirs(join(self.out, folder))

    def _copy(self, names: Iterable[str], origin: str, destination: str) -> None:
        def copy(name: str) -> None:
            self.storage.copy(join(origin, name), join(destination, name))

        list(self.storage.map(copy, names, self.out))

    def _describe(self, texts: Mapping[str, str | bytes]) -> None:
        for name, text in texts.items():
            if not self._holds(name, text):
                self.storage.write(join(self.out, name), _encoded(text))

    def _holds(self, name: str, text: str | bytes) -> bool:
        try:
            return self.storage.read(join(self.out, name)) == _encoded(text)
        except FileNotFoundError:
            return False

    @contextlib.contextmanager
    def _unless_closed(self) -> Iterator[None]:
        """Passes over a failure if the run has ended meanwhile, which removes its folder."""
        try:
            yield
        except (OSError, TensorshardError):
            if self._is_open():
                raise

    def _is_open(self) -> bool:
        return self.storage.size(join(self.folder, _OPEN)) is not None

    def _folders(self) -> list[str]:
        names = self.storage.list_folder(self.out)[1]
        return [join(self.out, name) for name in names if name.startswith(_FOLDER_PREFIX)]

    def _own_files(self) -> dict[str, FileInfo]:
        return {each.name: each for each in self.own_files()}


def _descriptions_and_shards(names: Iterable[str]) -> tuple[list[str], list[str]]:
    ordered = sorted(names)
    shards = [name for name in ordered if "-of-" in name]
    return [name for name in ordered if "-of-" not in name], shards


def _encoded(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else text


def _times(files: Mapping[str, FileInfo]) -> dict[str, float]:
    return {name: file.modified for name, file in files.items()}
