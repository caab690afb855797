"""Lets stages that run in the launcher's own process report to it."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator


class Progress:
    """Does nothing; a launcher overrides it. `stopping` tells the shard threads to give up."""

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.at_end: list[Callable[[], None]] = []

    def planned(self, samples: int) -> None:
        """Called once, when the number of samples to convert is known."""

    def advance(self, samples: int) -> None:
        """Called from any thread."""


_WATCHED: dict[str, Progress] = {}


def progress_of(run: str) -> Progress:
    return _WATCHED.get(run) or Progress()


@contextlib.contextmanager
def watching(run: str, progress: Progress) -> Iterator[None]:
    """Also ends the run's threads and processes, which Beam leaves behind after Ctrl-C."""
    _WATCHED[run] = progress
    try:
        yield
    finally:
        progress.stopping.set()
        for end in progress.at_end:
            end()
        del _WATCHED[run]
