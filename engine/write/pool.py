"""Converts chunks of samples on the local cores, whatever the number of shards."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import cast

from ...dataset.errors import SampleError
from ...dataset.manifest import Rejected
from ...dataset.tensor_headers import TENSOR_HEADERS
from ...formats.arrays.npy import NPY
from ...formats.names import extension_of
from ..plan.plan import Plan
from ..records.encoder import Chunk, Converted, Encoder, Task
from ..records.reuse import NotReusableError, Reuse
from ..workers.processes import Workers

# A large array would pay for the trip between processes, and spends little time in Python.
_THREADS_FROM_BYTES = 256 * 1024
# Stored values need no decoder, so the trip is all that they would pay for.
_REUSED_IN_THREADS_FROM_BYTES = 32 * 1024
# Shards that all shared the pool would end together, and all wait for the disk.
_USERS_AT_ONCE = 2


class Pool:
    """With a `size` of 0 the caller's thread waits for each chunk, as suits a distributed runner.

    `stopping` tells those who use the pool to give up. A shard holds a `turn` while it is filled.
    """

    def __init__(self, encoder: Encoder, plan: Plan, size: int) -> None:
        self.encoder = encoder
        self.size = size
        self._workers = Workers(encoder.reading)
        self.stopping = self._workers.stopping
        self.turn = threading.Semaphore(_USERS_AT_ONCE)
        self._threads = ThreadPoolExecutor(self.size) if self.size else None
        options = encoder.reading.options
        self._is_large = plan.unpacked_size >= _THREADS_FROM_BYTES and not (
            options.map or options.decoder
        )

    def submit(self, chunk: Chunk) -> Callable[[], Converted]:
        """Starts on a chunk, and returns the function that waits for its results."""
        return (
            self._threads.submit(self._convert, chunk).result
            if self._threads
            else partial(self._convert, chunk)
        )

    def __enter__(self) -> Pool:
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        if self._threads:
            self._threads.shutdown(cancel_futures=True)

    def _convert(self, chunk: Chunk) -> Converted:
        if all(map(_is_large_reuse, chunk)):
            with contextlib.suppress(NotReusableError):
                reused = self.encoder.reuse(cast(Sequence[Reuse], chunk), TENSOR_HEADERS.recent())
                return self.encoder.finish(reused)
        if self._is_large and all(map(_needs_no_decoder, chunk)):
            return self.encoder.finish(self.encoder.convert(chunk))
        convert = partial(self.encoder.convert, headers=TENSOR_HEADERS.recent())
        return self.encoder.finish(self._workers.run(convert, chunk, _rejected))


class ReusingPool(Pool):
    """For a worker process that writes a whole shard from stored values.

    It starts no decoder and no TensorFlow, and raises NotReusableError if either is needed.
    """

    def _convert(self, chunk: Chunk) -> Converted:
        if not all(isinstance(each, Reuse) for each in chunk):
            raise NotReusableError
        reused = self.encoder.reuse(cast(Sequence[Reuse], chunk), TENSOR_HEADERS.recent())
        if any(isinstance(each, list) for each in reused):
            raise NotReusableError
        return reused


def _is_large_reuse(task: Task) -> bool:
    return isinstance(task, Reuse) and task.records[0].entry.length >= _REUSED_IN_THREADS_FROM_BYTES


def _needs_no_decoder(task: Task) -> bool:
    return all(extension_of(part.path) in NPY.extensions for part in task.sample.parts)


def _rejected(task: Task, error: SampleError) -> Rejected:
    return task.sample.rejected(error, task.fingerprint)
