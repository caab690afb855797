"""Staging for exports of very many files, whose names are never all in memory."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial

from ...dataset.errors import TensorshardError, blaming
from ...dataset.storage import FileInfo, is_remote, join
from ...dataset.storage.local import PARTIAL_PREFIX, link_or_copy
from ...sources.exports.description import DESCRIPTION
from .name_set import NameSet, hashes_of
from .staging import BACKUP_PREFIX, FILE_LIST, MARKER, Staging

_NEW = "new"
_LARGEST_IN_FLIGHT = 4 << 20


def receipt_of(name: str, size: int) -> str:
    return f"{size} {name}"


@dataclasses.dataclass(frozen=True)
class TreeStaging(Staging):
    """Like `cp`, it does not wait for each small file to reach the disk."""

    def add_files(self, files: Iterable[tuple[str, bytes]]) -> bytes:
        """Gives the hashes of their receipts."""

        def add(file: tuple[str, bytes]) -> str:
            name, content = file
            path = join(self.folder, _NEW, name)
            if is_remote(path):
                self.storage.write(path, content)
            else:
                self._place(partial(_write, [content]), path)
            return receipt_of(name, len(content))

        def is_large(file: tuple[str, bytes]) -> bool:
            return len(file[1]) > _LARGEST_IN_FLIGHT

        # Many small files are sent at once, but a large one alone.
        runs = (
            map(add, run) if are_large else self.storage.map(add, run, self.out)
            for are_large, run in itertools.groupby(files, is_large)
        )
        return hashes_of(itertools.chain.from_iterable(runs))

    def add_large(self, name: str, pieces: Iterable[bytes], scratch: str) -> bytes:
        path, local = join(self.folder, _NEW, name), join(scratch, "large")
        with blaming(local):
            _write(pieces, local)
        receipt = hashes_of([receipt_of(name, os.path.getsize(local))])
        self.keep(local, path)
        return receipt

    def keep(self, local: str, path: str) -> None:
        """Moves a scratch file into the run's folder."""
        if is_remote(path):
            self.storage.move_in(local, path)
        else:
            self._place(partial(link_or_copy, local), path)
            os.unlink(local)

    def while_open(self, work: Callable[[], None]) -> None:
        """A step that is repeated after the run's end does nothing, and leaves nothing."""
        with self._unless_closed():
            if self._is_open():
                work()
        if not self._is_open():
            self.discard()

    def publish_tree(self, complete: Callable[[], bytes]) -> None:
        """`complete` adds the last files, and gives the receipts of all."""
        at_top: dict[str, bytes] = {}
        with self._unless_closed():
            if self._is_open():
                self._replace_tree(complete(), at_top)
        self._close()
        # The step may have taken these away again, just as a repeat of it ended the run.
        self._describe(at_top)
        self._remove_closed_runs()

    def size(self, top_names: Collection[str]) -> int:
        return sum(file.size for file in self.files_in(top_names))

    def _replace_tree(self, receipts: bytes, at_top: dict[str, bytes]) -> None:
        staged = join(self.folder, _NEW)
        with _listed(self.storage.scan(staged)) as files, _listed(self.own_files()) as earlier:
            found = NameSet(hashes_of(receipt_of(name, size) for name, size in files()))
            if found.among(receipts) != receipts or NameSet(receipts).repeated().to_bytes():
                raise TensorshardError(
                    f"A file that was written for {self.out} is now missing or changed. Check that "
                    "the workers see the same storage, and run the command again."
                )
            new_names, old_names = (partial(_names, each) for each in (files, earlier))
            new, old = NameSet(hashes_of(new_names())), NameSet(hashes_of(old_names()))
            at_top |= {n: self.storage.read(join(staged, n)) for n in new_names() if "/" not in n}
            at_top[FILE_LIST] = new.to_bytes()
            backup = join(self.folder, BACKUP_PREFIX + os.urandom(8).hex())
            is_whole = self._back_up(old_names(), backup)
            try:
                # Whichever files a killed run leaves, the next one knows them for its own.
                self.storage.write(join(self.out, FILE_LIST), new.to_bytes() + old.to_bytes())
                self._swap(old_names, new_names, new, staged)
                self.storage.write(join(self.out, MARKER), self.digest.encode())
            except BaseException:
                if is_whole and self._is_open():
                    self._swap(new_names, old_names, old, backup)
                    self.storage.delete_tree(backup)
                raise

    def _back_up(self, names: Iterable[str], backup: str) -> bool:
        """False if a repeat of this step is replacing the files, and has its own copy."""
        state = self._state()
        try:
            self._link(names, self.out, backup)
        except BaseException as error:
            self.storage.delete_tree(backup)
            if not isinstance(error, FileNotFoundError):
                raise
            return False
        return state == self._state()

    def _state(self) -> int:
        return sum(hash((file.name, file.modified)) for file in self.own_files())

    def _swap(
        self,
        leaving: Callable[[], Iterator[str]],
        coming: Callable[[], Iterator[str]],
        kept: NameSet,
        origin: str,
    ) -> None:
        """The files at the top describe the rest, so they go first and come last."""
        self._delete(name for name in leaving() if "/" not in name)
        self._delete(name for name in leaving() if name not in kept)
        self._link((name for name in coming() if "/" in name), origin, self.out)
        top = sorted((name for name in coming() if "/" not in name), key=DESCRIPTION.__eq__)
        for name in top:
            self._link([name], origin, self.out)
        if DESCRIPTION in kept:
            self.storage.write(join(self.out, FILE_LIST), kept.to_bytes())
        else:
            self.storage.delete(join(self.out, FILE_LIST))

    def _link(self, names: Iterable[str], origin: str, destination: str) -> None:
        def link(name: str) -> None:
            source, path = join(origin, name), join(destination, name)
            if is_remote(path):
                self.storage.copy(source, path)
            else:
                self._place(partial(link_or_copy, source), path)

        for _ in self.storage.map(link, names, self.out):
            pass

    def _place(self, write: Callable[[str], None], path: str) -> None:
        """Whole or not at all, and never through a link to a file that is in use."""
        temporary = join(self.folder, PARTIAL_PREFIX + os.urandom(8).hex())
        try:
            with blaming(path):
                write(temporary)
                try:
                    os.replace(temporary, path)
                except FileNotFoundError:
                    os.makedirs(os.path.dirname(path), exist_ok=True)
                    os.replace(temporary, path)
        finally:
            self.storage.delete(temporary)


def _write(pieces: Iterable[bytes], path: str) -> None:
    with open(path, "wb") as file:
        file.writelines(pieces)


_Listed = Callable[[], Iterator[tuple[str, int]]]


@contextlib.contextmanager
def _listed(files: Iterable[FileInfo]) -> Iterator[_Listed]:
    """Their names and sizes, kept on disk, to be gone through several times."""
    with tempfile.TemporaryFile("w+", encoding="ascii") as spool:
        spool.writelines(f"{file.size} {os.fsencode(file.name).hex()}\n" for file in files)

        def read() -> Iterator[tuple[str, int]]:
            spool.seek(0)
            for size, name in map(str.split, spool):
                yield os.fsdecode(bytes.fromhex(name)), int(size)

        yield read


def _names(listed: _Listed) -> Iterator[str]:
    return (name for name, _ in listed())
