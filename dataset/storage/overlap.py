"""Hides the latency of an object store or a disk by keeping many requests in flight."""

from __future__ import annotations

import collections
import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

REQUESTS_IN_FLIGHT = 32
_LARGEST_READ_AHEAD = 2 << 20


def look_ahead(
    items: Iterable[T], most: float, weight: Callable[[T], float] = lambda _: 1
) -> Iterator[T]:
    """The same items, each handed on only once those taken after it bring the weight to `most`.

    Taking an item usually starts its work, which so runs ahead of the caller by a bounded amount.
    """
    pending: collections.deque[T] = collections.deque()
    total = 0.0
    for item in items:
        pending.append(item)
        total += weight(item)
        while pending and total >= most:
            total -= weight(pending[0])
            yield pending.popleft()
    while pending:
        yield pending.popleft()


def in_threads(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """`map`, in order. With no threads, the caller's own does the work."""
    if not threads:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        for future in look_ahead((pool.submit(function, item) for item in items), 2 * threads):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead(files: Iterable[tuple[str, int]]) -> None:
    """Has Linux fetch local files, given by path and size, unless the first is in its cache.

    It is only a hint. A fault shows when the file is read.
    """
    small = (path for path, size in files if size <= _LARGEST_READ_AHEAD)
    if (first := next(small, None)) is None or not _must_wait_for(first):
        return
    for path in small:
        with contextlib.suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_WILLNEED)
            finally:
                os.close(descriptor)


def _must_wait_for(path: str) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:
            os.preadv(file.fileno(), [bytearray(1)], 0, os.RWF_NOWAIT)
    except (OSError, AttributeError) as error:
        return isinstance(error, BlockingIOError)
    return False
