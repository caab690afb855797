"""The stage that reads the source files and writes the shards."""

from __future__ import annotations

import collections
import pickle
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from ..dataset.tensor_headers import TENSOR_HEADERS
from ..formats.encoder import Encoder
from ..formats.files import close_row_sources
from .changes import Item
from .job import Job
from .plan import Plan
from .plan_shards import LEDGER, Piece
from .pool import Pool
from .progress import progress_of
from .receipt import Receipt
from .shard_task import ShardTask
from .shuffle import Keyed, keyed

# While one shard is flushed to disk, the others keep the cores busy.
_SHARDS_AT_ONCE = 3


class WriteShards(beam.PTransform):
    """Takes the output of `PlanShards`, and gives one small receipt for each shard."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, work: beam.PCollection) -> beam.PCollection:
        write = beam.ParDo(_WriteShard(self._job)).with_output_types(Keyed)
        return work | "GroupByShard" >> beam.GroupByKey() | "Write" >> write


class _WriteShard(beam.DoFn):
    def __init__(self, job: Job) -> None:
        self._job = job

    def start_bundle(self) -> None:
        self._pool: Pool | None = None
        self._threads: ThreadPoolExecutor | None = None
        self._pending: collections.deque[Future[Receipt]] = collections.deque()

    def process(self, group: Any) -> Iterator[Any]:
        number, values = group
        if number == LEDGER:
            yield from ((0, value) for value in values)
            return
        pieces: list[Piece] = [pickle.loads(value) for value in values]
        plan: Plan = self._job.fetch_shared(pieces[0].plan_path)
        pool = self._pool or self._start_pool(plan)
        if self._threads is None:
            yield keyed(0, self._write(number, pieces, plan, pool))
            return
        self._pending.append(self._threads.submit(self._write, number, pieces, plan, pool))
        while len(self._pending) > _SHARDS_AT_ONCE:
            yield keyed(0, self._pending.popleft().result())

    def finish_bundle(self) -> Iterable[Any]:
        receipts = [future.result() for future in self._pending]
        self._close()
        return [GlobalWindows.windowed_value(keyed(0, receipt)) for receipt in receipts]

    def _write(self, number: int, pieces: list[Piece], plan: Plan, pool: Pool) -> Receipt:
        # Pieces of two plans mean that a runner planned again; publishing then refuses.
        plan_path = "+".join(sorted({piece.plan_path for piece in pieces}))
        items = sorted(Item._make(row) for piece in pieces for row in piece.items)
        dropped = {key for piece in pieces for key in piece.dropped}
        return ShardTask(self._job, plan, pool, Receipt(plan_path, number)).run(items, dropped)

    def _start_pool(self, plan: Plan) -> Pool:
        job = self._job
        class_ids = {name: number for number, name in enumerate(plan.classes)}
        way_out = ", and --rebuild, since the published schema is fixed" if job.contract else ""
        encoder = Encoder(job.reading, plan.schema, class_ids, way_out)
        self._pool = Pool(encoder, plan, job.execution)
        if job.execution.pool_size:
            self._threads = ThreadPoolExecutor(_SHARDS_AT_ONCE)
            progress_of(job.run).at_end.append(self._close)
        TENSOR_HEADERS.get(plan.layouts)
        return self._pool

    def _close(self) -> None:
        if self._threads:
            self._threads.shutdown(cancel_futures=True)
        if self._pool:
            self._pool.close()
        self._threads = self._pool = None
        close_row_sources()
