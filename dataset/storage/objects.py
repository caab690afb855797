"""What object stores share: retries, error translation and ranged reads."""

from __future__ import annotations

import abc
import errno
import functools
import itertools
import os
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple, TypeVar

import tenacity

from ..errors import StorageError
from .base import FileInfo
from .ranges import open_ranges

T = TypeVar("T")

CONNECTIONS = 64
_PASSING_STATUSES = {408, 409, 429, 500, 502, 503, 504}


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
        return open_ranges(fetch, self.stat(path).size, path)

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
