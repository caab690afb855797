"""Converts chunks of samples on the local cores, whatever the number of shards."""

from __future__ import annotations

import os
import pickle
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor

from ..dataset.errors import TensorshardError
from ..dataset.tensor_headers import TENSOR_HEADERS
from ..formats.encoder import Chunk, Converted, Encoder, convert_in_worker, start_worker
from .plan import Plan

# Small records spend their time in Python, which threads cannot share. Large ones spend it in
# codecs that release the GIL, and would pay for the trip between processes.
_THREADS_FROM_BYTES = 256 * 1024
# Below this, starting processes takes longer than the work.
_PROCESSES_FROM_SAMPLES = 500
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class Pool:
    """With a `size` of 0 the caller's thread does the work, as suits a distributed runner."""

    def __init__(self, encoder: Encoder, plan: Plan, size: int) -> None:
        self.encoder = encoder
        self.size = size
        self._executor: Executor | None = None
        self._pickled_encoder = b""
        small = plan.unpacked_size < _THREADS_FROM_BYTES
        if size > 1 and small and plan.attempted >= _PROCESSES_FROM_SAMPLES:
            import loky

            # Unlike multiprocessing, loky never imports the user's script again.
            self._executor = loky.ProcessPoolExecutor(
                size, initializer=start_worker, initargs=(os.getpid(),), env=_ONE_THREAD
            )
            self._pickled_encoder = pickle.dumps(encoder)
            self._executor.submit(os.getpid)
        elif size:
            self._executor = ThreadPoolExecutor(size)

    def submit(self, chunk: Chunk) -> Future[Converted]:
        if self._executor is None:
            done: Future[Converted] = Future()
            done.set_result(self.encoder.convert(chunk))
            return done
        if not self._pickled_encoder:
            return self._executor.submit(self.encoder.convert, chunk)
        try:
            headers = TENSOR_HEADERS.recent()
            return self._executor.submit(convert_in_worker, self._pickled_encoder, chunk, headers)
        except BrokenExecutor as error:
            raise _worker_died() from error

    def result(self, future: Future[Converted]) -> Converted:
        try:
            return self.encoder.finish(future.result())
        except BrokenExecutor as error:
            raise _worker_died() from error

    def close(self) -> None:
        executor, self._executor = self._executor, None
        if isinstance(executor, ThreadPoolExecutor):
            executor.shutdown(cancel_futures=True)
        elif executor:
            executor.shutdown(kill_workers=True)  # type: ignore[call-arg]


def _worker_died() -> TensorshardError:
    return TensorshardError(
        "A worker process died, perhaps for lack of memory. Run the command again: it reuses "
        "the finished shards. --workers sets how many run at once."
    )
