"""What object stores share: retries, error translation and ranged reads."""

from __future__ import annotations

import abc
import errno
import functools
import io
import itertools
import os
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple, TypeVar

import tenacity

from ..errors import StorageError
from .base import FileInfo

T = TypeVar("T")

CONNECTIONS = 64
_PASSING_STATUSES = {408, 409, 429, 500, 502, 503, 504}
_FIRST_RANGE = 64 * 1024
_LARGEST_RANGE = 16 * 1024 * 1024


class Page(NamedTuple):
    """One answer of a listing, with full object names."""

    files: list[FileInfo]
    prefixes: list[str]
    next_token: str | None


class ObjectBackend(abc.ABC):
    """Subclasses make one request per method; this class repeats those that fail in passing."""

    @abc.abstractmethod
    def _page(self, bucket: str, prefix: str, delimiter: str, token: str | None) -> Page: ...

    @abc.abstractmethod
    def _head(self, bucket: str, name: str) -> FileInfo: ...

    @abc.abstractmethod
    def _get(self, bucket: str, name: str, span: tuple[int, int] | None) -> bytes: ...

    @abc.abstractmethod
    def _put(self, bucket: str, name: str, data: bytes, only_if_absent: bool) -> None: ...

    @abc.abstractmethod
    def _put_file(self, bucket: str, name: str, local_path: str) -> None: ...

    @abc.abstractmethod
    def _remove(self, bucket: str, name: str) -> None: ...

    @abc.abstractmethod
    def _status(self, error: BaseException) -> int | None:
        """The HTTP status behind an error; 503 for a lost connection."""

    def list_folder(self, path: str) -> tuple[list[FileInfo], list[str]]:
        files, folders = [], set()
        for page in self._pages(path, "/"):
            files += page.files
            folders.update(page.prefixes)
        return files, sorted(folders - {""})

    def peek(self, path: str, most: int | None) -> tuple[list[str], list[str]]:
        pages = list(itertools.islice(self._pages(path, "/"), 1 if most else None))
        folders = {name for page in pages for name in page.prefixes}
        return [file.name for page in pages for file in page.files], sorted(folders - {""})

    def walk(self, path: str) -> Iterator[FileInfo]:
        for page in self._pages(path, ""):
            yield from page.files

    def stat(self, path: str) -> FileInfo:
        if not _split(path)[1]:
            raise FileNotFoundError(errno.ENOENT, "Not an object", path)
        return self._request(path, self._head)

    def read(self, path: str) -> bytes:
        return self._request(path, self._get, None)

    def read_range(self, path: str, offset: int, length: int) -> bytes:
        return self._request(path, self._get, (offset, offset + length))

    def open(self, path: str) -> BinaryIO:
        fetch = functools.partial(self.read_range, path)
        return io.BufferedReader(_RangeReader(fetch, self.stat(path).size))

    def write(self, path: str, data: bytes) -> None:
        self._request(path, self._put, data, False)

    def create(self, path: str, data: bytes) -> bool:
        try:
            self._request(path, self._put, data, True)
        except FileExistsError:
            return False
        return True

    def move_in(self, local_path: str, path: str) -> None:
        self._request(path, self._put_file, local_path)
        os.unlink(local_path)

    def delete(self, path: str) -> None:
        try:
            self._request(path, self._remove)
        except FileNotFoundError:
            return

    def _pages(self, path: str, delimiter: str) -> Iterator[Page]:
        """Pages with names relative to `path`, less the empty objects that stand for folders."""
        folder = path.rstrip("/") + "/"
        start = len(_split(folder)[1])
        token = None
        while True:
            page: Page = self._request(folder, self._page, delimiter, token)
            files = [f._replace(name=f.name[start:]) for f in page.files if f.name[-1] != "/"]
            yield Page(files, [prefix[start:-1] for prefix in page.prefixes], None)
            token = page.next_token
            if not token:
                return

    def _request(self, path: str, method: Callable[..., T], *arguments: Any) -> T:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda e: self._status(e) in _PASSING_STATUSES),
            wait=tenacity.wait_random_exponential(multiplier=0.2, max=20),
            stop=tenacity.stop_after_attempt(int(os.environ.get("TENSORSHARD_ATTEMPTS", "9"))),
            reraise=True,
        )
        try:
            return retrying(method, *_split(path), *arguments)
        except Exception as error:
            status = self._status(error)
            if status == 404:
                raise FileNotFoundError(errno.ENOENT, "No such object or bucket", path) from error
            if status == 412:
                raise FileExistsError(errno.EEXIST, "The object exists", path) from error
            remedy = (
                "The service kept failing; run the same command later."
                if status in _PASSING_STATUSES
                else "Check the credentials, the endpoint and the bucket's permissions."
            )
            raise StorageError(f"{path}: {error}. {remedy}") from error


def _split(path: str) -> tuple[str, str]:
    bucket, _, name = path.partition("://")[2].partition("/")
    return bucket, name


class _RangeReader(io.RawIOBase):
    """Reads ahead further the longer reading stays sequential."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self._fetch = fetch
        self._size = size
        self._position = 0
        self._start = 0
        self._held = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readall(self) -> bytes:
        return self.read(max(0, self._size - self._position)) or b""

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        wanted = min(len(view), self._size - self._position)
        if wanted <= 0:
            return 0
        skip = self._position - self._start
        if skip < 0 or skip + wanted > len(self._held):
            sequential = 0 <= skip <= len(self._held)
            ahead = min(4 * len(self._held), _LARGEST_RANGE) if sequential else 0
            length = min(max(wanted, ahead, _FIRST_RANGE), self._size - self._position)
            self._start, self._held, skip = self._position, self._fetch(self._position, length), 0
        data = memoryview(self._held)[skip : skip + wanted]
        view[: len(data)] = data
        self._position += len(data)
        return len(data)
