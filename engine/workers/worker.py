"""What a worker process runs. `processes` is the other side.

Answers return through a file that is written again and again, and so stays in the page cache. A
pipe would take several times as long. The file starts with a byte for each item of the call, which
tells the parent what the process was working on if it dies.
"""

from __future__ import annotations

import contextlib
import fcntl
import importlib
import mmap
import os
import pickle
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, TypeVar

from ...dataset.errors import SCRATCH_PREFIX, blaming
from ...dataset.scratch import share_scratch
from ...dataset.storage.secrets import remember_secrets
from ...formats.headway import on_headway
from .allocator import tune_memory

T = TypeVar("T")
R = TypeVar("R")

# The first byte says that the call has begun.
STATUS_SIZE = 4096
UNDER_WAY = 1
# Setting the timer takes a tenth as long as a thumbnail, so it is set at most this often.
_TIMER_SLACK = 0.02


class WorkerEnvironment(NamedTuple):
    """What a process that outlasts one run takes over from the next."""

    folder: str
    environment: dict[str, str]
    path: list[str]
    scratch: str | None
    secrets_name: str
    secrets: Mapping[str, Any]

    def adopt(self) -> None:
        os.chdir(self.folder)
        os.environ.clear()
        os.environ.update(self.environment)
        sys.path[:] = self.path
        importlib.invalidate_caches()
        share_scratch(self.scratch)
        if self.secrets_name:
            remember_secrets(self.secrets, self.secrets_name)


class _Watch:
    status: mmap.mmap | None = None
    timeout = 0.0
    renewed = 0.0


def _renew_timer() -> None:
    """A long video is healthy as long as its decoder gets on."""
    if (now := time.monotonic()) - _Watch.renewed >= _TIMER_SLACK:
        _Watch.renewed = now
        if signal.getitimer(signal.ITIMER_REAL)[0]:
            signal.setitimer(signal.ITIMER_REAL, _Watch.timeout + _TIMER_SLACK)


def watched(
    function: Callable[[T], R],
    items: Sequence[T],
    each: Callable[..., Iterator[R]] = map,
    start: int = 0,
) -> Iterator[R]:
    """`each(function, items)`. A worker that takes too long over an item is ended by the kernel.

    `start` is the position of the first among the items of the call.
    """
    if (status := _Watch.status) is None:
        return each(function, items)
    timeout, clock, last_set = _Watch.timeout + _TIMER_SLACK, time.monotonic, [-_TIMER_SLACK]

    def call(position: int) -> R:
        status[start + position + 1] = UNDER_WAY
        if (now := clock()) - last_set[0] >= _TIMER_SLACK:
            last_set[0] = now
            signal.setitimer(signal.ITIMER_REAL, timeout)
        result = function(items[position])
        status[start + position + 1] = 0
        return result

    return each(call, range(len(items)))


def serve(requests: int, answers: int, lifeline: int, idle_seconds: int) -> None:
    # Stopping is the parent's to do. If it is killed, the closing lifeline raises SIGIO here.
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, signal.SIG_IGN)
    for name in (signal.SIGALRM, signal.SIGIO):
        signal.signal(name, signal.SIG_DFL)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    tune_memory()
    on_headway(_renew_timer)
    _Watch.status = mmap.mmap(answers, STATUS_SIZE)
    connection = Connection(requests)
    with contextlib.suppress(EOFError, ConnectionError):
        while connection.poll(idle_seconds):
            connection.send_bytes(_answer(connection.recv_bytes(), answers))
    os._exit(0)


def _answer(request: bytes, answers: int) -> bytes:
    """Empty if the result is in the file, and else the pickled error."""
    assert _Watch.status
    try:
        environment, _Watch.timeout, call = pickle.loads(request)
        if environment:
            environment.adopt()
        function, items = pickle.loads(call)
        _Watch.status[0] = UNDER_WAY
        result = function(items)
        signal.setitimer(signal.ITIMER_REAL, 0)
        with (
            blaming(os.path.join(tempfile.gettempdir(), f"{SCRATCH_PREFIX}worker")),
            open(answers, "r+b", closefd=False) as file,
        ):
            file.seek(STATUS_SIZE)
            pickle.dump(result, file, 5)
        return b""
    except Exception as error:
        error.add_note(traceback.format_exc())
        return pickle.dumps(error)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        sys.stdout.flush()
