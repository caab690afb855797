"""Chooses the back end from a path's scheme."""

from __future__ import annotations

import dataclasses
import functools
import os
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, BinaryIO, Self, TypeVar

import xxhash

from .base import TRANSCODED, FileInfo, is_remote, join
from .extents import open_extents
from .local import LocalBackend
from .old_versions import Retained
from .overlap import REQUESTS_IN_FLIGHT, in_threads
from .secrets import SECRET_SETTINGS, remember_secrets, secrets_named

if TYPE_CHECKING:
    from .objects import ObjectBackend

T = TypeVar("T")
R = TypeVar("R")

_LOCAL = LocalBackend()
_CONNECTING = threading.Lock()
_CLIENT_VARIABLES = (
    "STORAGE_EMULATOR_HOST",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_ACCESS_KEY_ID",
)


@dataclasses.dataclass(frozen=True)
class Storage:
    """The settings with which local files and buckets are accessed.

    `s3_settings` are keyword arguments for boto3's client, as pairs of name and value. The object
    holds no client, so it can be sent to workers. Paths are taken literally, never as patterns, and
    a missing file raises `FileNotFoundError`.

    >>> from tensorshard.dataset.storage import Storage
    >>> storage = Storage(s3_settings=(("region_name", "eu-west-1"),))
    >>> data = open_dataset("s3://bucket/photos", storage=storage)  # doctest: +SKIP
    """

    s3_settings: tuple[tuple[str, Any], ...] = dataclasses.field(default=(), repr=False)
    secrets_name: str = dataclasses.field(default="", repr=False)

    def without_secrets(self) -> Self:
        """The same access, with the keys held by this process and not by the object."""
        secrets = {name: value for name, value in self.s3_settings if name in SECRET_SETTINGS}
        if not secrets:
            return self
        plain = tuple(each for each in self.s3_settings if each[0] not in SECRET_SETTINGS)
        return dataclasses.replace(self, s3_settings=plain, secrets_name=remember_secrets(secrets))

    def list_folder(self, path: str) -> tuple[list[FileInfo], list[str]]:
        """The files and the sub-folder names directly in a folder."""
        return self._backend(path).list_folder(path)

    def peek(self, path: str, most: int | None = None) -> tuple[list[str], list[str]]:
        """The names of a folder's files and sub-folders, as cheaply as can be. `most` may do."""
        return self._backend(path).peek(path, most)

    def walk(self, path: str) -> Iterator[FileInfo]:
        """Every file below a folder, named relative to it. A missing folder is empty."""
        return self._backend(path).walk(path)

    def scan(self, path: str) -> Iterator[FileInfo]:
        """Like `walk`, in any order, so that a bucket's listing need not be held whole."""
        return self._object_store(path).scan(path) if is_remote(path) else self.walk(path)

    def stat(self, path: str) -> FileInfo:
        return self._backend(path).stat(path)

    def read(self, path: str) -> bytes:
        return self._backend(path).read(path)

    def read_range(self, path: str, offset: int, length: int) -> bytes:
        return self._backend(path).read_range(path, offset, length)

    def open(self, path: str) -> BinaryIO:
        """A seekable reader."""
        return self._backend(path).open(path)

    def read_version(
        self, path: str, file_version: str, span: tuple[int, int] | None = None
    ) -> bytes:
        """An object as it was listed, or else an OSError.

        A local file's reader must look again itself.
        """
        if file_version and is_remote(path):
            return self._object_store(path).read_version(path, file_version, span)
        return self.read_range(path, span[0], span[1] - span[0]) if span else self.read(path)

    def open_version(self, path: str, size: int, file_version: str) -> BinaryIO:
        """Like `read_version`. It also spares the request for the size."""
        if file_version and is_remote(path):
            return self._object_store(path).open_version(path, size, file_version)
        return self.open(path)

    def open_sparingly(self, path: str, size: int, file_version: str, most_held: int) -> BinaryIO:
        """Like `open_version`, for a reader that jumps about, or that wants only a part."""
        if not self.has_ranges(path, file_version):
            return self.open_version(path, size, file_version)
        return open_extents(
            lambda offset, length: self.read_version(path, file_version, (offset, offset + length)),
            size,
            most_held,
        )

    def write(self, path: str, data: bytes) -> None:
        """Stores a file durably, whole or not at all. An equal object keeps its version."""
        self._backend(path).write(path, data)

    def create(self, path: str, data: bytes) -> bool:
        """Like `write`, but returns False and changes nothing if the file exists."""
        return self._backend(path).create(path, data)

    def move_in(self, local_path: str, path: str) -> None:
        """Like `write`, from a local file that is then gone."""
        self._backend(path).move_in(local_path, path)

    def copy(self, origin: str, path: str) -> None:
        """Copies a file whole within one bucket or file system, as a hard link if it can."""
        self._backend(path).copy(origin, path)

    def delete(self, path: str) -> None:
        """Removes a file if it exists."""
        self._backend(path).delete(path)

    def erase_old_versions(self, root: str, dry_run: bool = False) -> Retained:
        """Deletes a bucket's noncurrent versions, delete markers and unfinished uploads.

        No current object is touched. A dry run counts what is there now, and changes nothing.
        """
        if not is_remote(root):
            return Retained()
        return self._object_store(root).erase_old_versions(root, dry_run)

    def map(self, function: Callable[[T], R], items: Iterable[T], place: str) -> Iterator[R]:
        """`map`, for work that waits on `place`. Local files gain nothing from threads."""
        return in_threads(function, items, REQUESTS_IN_FLIGHT if is_remote(place) else 0)

    def size(self, path: str) -> int | None:
        """A file's size, or None if there is no such file."""
        try:
            return self.stat(path).size
        except FileNotFoundError:
            return None

    def is_folder(self, path: str) -> bool:
        """Any prefix of a bucket is one."""
        return is_remote(path) or os.path.isdir(path)

    def is_archive(self, path: str) -> bool:
        """Whether it is a file that this storage also reads as a folder."""
        return False

    def is_member(self, path: str) -> bool:
        """Whether it lies in such a file."""
        return False

    def checksum(self, path: str) -> str:
        """A file's XXH3-128."""
        with self.open(path) as file:
            return checksum_of(file)

    def checksum_as_listed(self, path: str, size: int, file_version: str) -> str:
        """Like `checksum`. The listing may have noted where the file lies."""
        return self.checksum(path)

    def names_in(self, path: str) -> list[str]:
        """The sorted names of a folder's files and sub-folders; none if it is missing."""
        try:
            files, folders = self.list_folder(path)
        except (FileNotFoundError, NotADirectoryError):
            return []
        return sorted([file.name for file in files] + folders)

    def holds_files(self, folder: str) -> bool:
        """At any depth. With versioning, MinIO goes on listing folders whose files were deleted."""
        return self._backend(folder).holds_files(folder)

    def delete_tree(self, path: str) -> None:
        if is_remote(path):
            for _ in self.map(self.delete, (join(path, e.name) for e in self.scan(path)), path):
                pass
        else:
            shutil.rmtree(path, ignore_errors=True)

    def copy_tree(self, origin: str, destination: str) -> None:
        for file in list(self.walk(origin)):
            self.write(join(destination, file.name), self.read(join(origin, file.name)))

    def has_ranges(self, path: str, file_version: str) -> bool:
        """Whether each range of it is a request, which fetches no more than that."""
        return bool(is_remote(path) and file_version and not file_version.endswith(TRANSCODED))

    def _backend(self, path: str) -> LocalBackend | ObjectBackend:
        return self._object_store(path) if is_remote(path) else _LOCAL

    def _object_store(self, path: str) -> ObjectBackend:
        scheme, context = path[:2], (os.getpid(), *map(os.environ.get, _CLIENT_VARIABLES))
        with _CONNECTING:
            if scheme == "gs":
                return _connect(scheme, (), context)
            secrets = secrets_named(self.secrets_name)
            return _connect(scheme, (*self.s3_settings, *secrets.items()), context)


def checksum_of(file: BinaryIO) -> str:
    digest = xxhash.xxh3_128()
    while data := file.read(4 << 20):
        digest.update(data)
    return digest.hexdigest()


@functools.lru_cache(maxsize=8)
def _connect(
    scheme: str, s3_settings: tuple[tuple[str, Any], ...], _context: object
) -> ObjectBackend:
    """`_context` keeps a client from outliving a fork or a change of endpoint."""
    if scheme == "gs":
        from .gcs import GcsBackend

        return GcsBackend()
    from .s3 import S3Backend

    return S3Backend(dict(s3_settings))
