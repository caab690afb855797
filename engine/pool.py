"""Converts chunks of samples on the local cores, whatever the number of shards."""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor

from ..dataset.errors import TensorshardError
from ..dataset.tensor_headers import TENSOR_HEADERS
from . import worker
from .encoder import Chunk, Converted, Encoder
from .plan import Plan
from .workspace import Execution

# Small records spend their time in Python, which threads cannot share. Large ones spend it in
# codecs that release the GIL, and would pay for the trip between processes.
_THREADS_FROM_BYTES = 256 * 1024
# Below this, starting processes takes longer than the work.
_PROCESSES_FROM_SAMPLES = 500
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class Pool:
    """With a `size` of 0 the caller's thread does the work, as suits a distributed runner.

    `stopping` tells those who use the pool to give up.
    """

    def __init__(self, encoder: Encoder, plan: Plan, execution: Execution) -> None:
        self.encoder = encoder
        self.size = size = execution.local_cores
        self.stopping = threading.Event()
        self._scratch = execution.scratch
        self._executor: Executor | None = None
        self._pickled_encoder = b""
        self._free_files: queue.SimpleQueue[str] = queue.SimpleQueue()
        small = plan.unpacked_size < _THREADS_FROM_BYTES
        if size > 1 and small and plan.attempted >= _PROCESSES_FROM_SAMPLES:
            import loky

            # Unlike multiprocessing, loky never imports the user's script again.
            self._executor = loky.ProcessPoolExecutor(
                size, initializer=worker.start, initargs=(os.getpid(),), env=_ONE_THREAD
            )
            self._pickled_encoder = pickle.dumps(encoder)
            self._executor.submit(os.getpid)
        elif size:
            self._executor = ThreadPoolExecutor(size)

    def submit(self, chunk: Chunk) -> Callable[[], Converted]:
        """Starts on a chunk, and returns the function that waits for its results."""
        if self._executor is None:
            return lambda: self.encoder.convert(chunk)
        if not self._pickled_encoder:
            return self._executor.submit(self.encoder.convert, chunk).result
        scratch_file = self._take_file()
        request = pickle.dumps((chunk, TENSOR_HEADERS.recent()))
        with _reporting_death():
            future = self._executor.submit(
                worker.convert, self._pickled_encoder, request, scratch_file
            )

        def collect() -> Converted:
            with _reporting_death():
                converted = worker.collect(future.result(), scratch_file)
            self._free_files.put(scratch_file)
            return self.encoder.finish(converted)

        return collect

    def __enter__(self) -> Pool:
        return self

    def __exit__(self, *_: object) -> None:
        executor, self._executor = self._executor, None
        if isinstance(executor, ThreadPoolExecutor):
            executor.shutdown(cancel_futures=True)
        elif executor:
            executor.shutdown(kill_workers=True)  # type: ignore[call-arg]

    def _take_file(self) -> str:
        try:
            return self._free_files.get_nowait()
        except queue.Empty:
            descriptor, path = tempfile.mkstemp(".records", dir=self._scratch)
            os.close(descriptor)
            return path


@contextlib.contextmanager
def _reporting_death() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor as error:
        raise TensorshardError(
            "A worker process died, perhaps for lack of memory. Run the command again: it "
            "reuses the finished shards. --workers sets how many run at once."
        ) from error
