"""A seekable file over anything that gives ranges of bytes."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from typing import Any, BinaryIO

_FIRST_RANGE = 64 * 1024
_LARGEST_RANGE = 16 * 1024 * 1024
# Reading on costs less than another request, as from one header of a tar to the next.
_SHORT_SKIP = 1024 * 1024


def open_ranges(fetch: Callable[[int, int], bytes], size: int, name: str) -> BinaryIO:
    """`fetch` takes an offset and a length."""
    return io.BufferedReader(_RangeReader(fetch, size, name))


class _RangeReader(io.RawIOBase):
    """Reads ahead further the longer reading stays sequential."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int, name: str) -> None:
        self.name = name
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
            sequential = 0 <= skip <= len(self._held) + _SHORT_SKIP
            ahead = min(4 * len(self._held), _LARGEST_RANGE) if sequential else 0
            length = min(max(wanted, ahead, _FIRST_RANGE), self._size - self._position)
            self._start, self._held, skip = self._position, self._fetch(self._position, length), 0
        data = memoryview(self._held)[skip : skip + wanted]
        view[: len(data)] = data
        self._position += len(data)
        return len(data)
