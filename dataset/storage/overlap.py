"""Hides the latency of an object store by keeping many requests in flight."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

REQUESTS_IN_FLIGHT = 32


def overlapped(function: Callable[[T], R], items: Iterable[T], remote: bool) -> Iterator[R]:
    """`map`, in order. Local files gain nothing from threads, so they get none."""
    if not remote:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(REQUESTS_IN_FLIGHT)
    pending: collections.deque[Future[R]] = collections.deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= 2 * REQUESTS_IN_FLIGHT:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
