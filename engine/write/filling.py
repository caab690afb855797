"""Puts records into a shard, in their order, while the pool works on those that follow."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any, NamedTuple, cast

import numpy as np

from ...dataset.commit import PendingVersion
from ...dataset.manifest import Rejected
from ...dataset.records import Block
from ...dataset.shard_writer import ShardWriter
from ...dataset.storage import is_remote, look_ahead
from ...dataset.stored_records import RecordReader, StoredRecord
from ..core.edits import Row
from ..core.progress import progress_of
from ..plan.plan import Plan
from ..records.decode import Deferred, dropped
from ..records.encoder import Converted, Result, Span, Task
from ..records.reuse import NotReused, Reuse
from ..records.spool import Spool
from .pool import Pool

# A chunk is long enough to hide the cost of handing it over, and short enough to share out.
_CHUNK_BYTES = 2 << 20
_CHUNK_SAMPLES = 1024
# From an object store, a chunk must also hold enough files to keep many requests in flight.
_REMOTE_CHUNK_BYTES = 32 << 20
_BYTES_IN_FLIGHT_PER_CORE = 128 << 20


class Copy(NamedTuple):
    """A sample's records in some shard. `item` is the sample, if this run attempts that."""

    order: int
    key: str
    records: list[StoredRecord]
    item: Row | None = None


Work = Row | Reuse | Copy


@dataclasses.dataclass
class Filler:
    """`reject` lists a sample that failed, and returns its earlier records if they are to stay.

    `not_reused` are the keys of the samples that had to be decoded although their records fitted.
    """

    writer: ShardWriter
    reader: RecordReader
    pending: PendingVersion
    plan: Plan
    pool: Pool
    reject: Callable[[Rejected], list[StoredRecord]]
    not_reused: set[str] = dataclasses.field(default_factory=set)

    def fill(self, work: list[Work]) -> None:
        self._take(self._results(work))

    def _take(self, outcomes: Iterable[Result]) -> None:
        for outcome in outcomes:
            if isinstance(outcome, Deferred):
                self._write_deferred(outcome)
            elif isinstance(outcome, Reuse):
                if self._write_spans(outcome.spans()):
                    self._take([NotReused(outcome.key), *self.pool.submit([outcome.row])()])
            elif isinstance(outcome, NotReused):
                self.not_reused.add(outcome.key)
            elif isinstance(outcome, (Block, Spool)):
                for block in self.pool.encoder.blocks_in(outcome):
                    self.writer.write(block)
            elif isinstance(outcome, Rejected):
                for record in self.reject(outcome):
                    self.writer.write(self.reader.copy(record))

    def _write_deferred(self, deferred: Deferred) -> None:
        before, bare = len(self.writer.entries), deferred._replace(spans=[])
        if failure := self._write_spans(Span(bare, span) for span in deferred.spans):
            self._take([failure])
        elif len(self.writer.entries) == before:
            self._take([deferred.sample.rejected(dropped(), deferred.fingerprint)])

    def _write_spans(self, spans: Iterable[Task]) -> Result | None:
        """All of a sample's pieces are written, or none. Returns what stopped it."""
        go_back = self.writer.checkpoint()
        for collect in look_ahead((self.pool.submit([e]) for e in spans), self.pool.size + 2):
            self._go_on()
            for outcome in collect():
                if not isinstance(outcome, (Block, Spool)):
                    go_back()
                    return outcome
                self._take([outcome])
        return None

    def _go_on(self) -> None:
        if self.pool.stopping.is_set():
            raise CancelledError
        self.pending.lease.hold()

    def _results(self, work: list[Work]) -> Iterator[Result]:
        """Each chunk's results in order, with a bounded number being worked on ahead."""

        def start(chunk: list[Work]) -> Callable[[], Converted] | None:
            is_copied = isinstance(chunk[0], Copy)
            return None if is_copied else self.pool.submit(cast(list[Task], chunk))

        progress = progress_of(self.pending.run)
        most_bytes = _BYTES_IN_FLIGHT_PER_CORE * self.pool.size
        least = most_bytes / (2 * self.pool.size + 1)
        started = ((chunk, size, start(chunk)) for chunk, size in self._chunks(work))
        for chunk, _, collect in look_ahead(started, most_bytes, lambda each: max(each[1], least)):
            self._go_on()
            copies = [each for each in chunk if isinstance(each, Copy)]
            yield from collect() if collect else (r for copy in copies for r in self._copy(copy))
            progress.advance(len(chunk) - sum(copy.item is None for copy in copies))

    def _chunks(self, work: list[Work]) -> Iterator[tuple[list[Work], float]]:
        """Runs of samples for the pool, and runs of records to copy, each with its size."""
        first = next((each for each in work if not isinstance(each, Copy)), None)
        places = [part.path for part in first.sample.parts] if first else []
        places += [self.pending.folder.root] * isinstance(first, Reuse)
        limit = _REMOTE_CHUNK_BYTES if any(map(is_remote, places)) else _CHUNK_BYTES
        most = max(64, min(_CHUNK_SAMPLES, len(work) // max(self.pool.size, 1) + 1))
        model = self.plan.size_model
        least = 0 if model.ratio else self.plan.unpacked_size
        growth = max(model.ratio, 1)
        for is_copied, alike in itertools.groupby(work, lambda each: isinstance(each, Copy)):
            run: list[Any] = list(alike)
            if is_copied:
                sizes = np.array([sum(r.entry.length for r in copy.records) for copy in run])
            else:
                own = [e.size * growth if isinstance(e, Row) else e.size for e in run]
                sizes = np.maximum(own, least)
            before, start = np.cumsum([0, *sizes.tolist()]), 0
            while start < len(run):
                end = min(int(before.searchsorted(before[start] + limit)), start + most, len(run))
                yield run[start:end], before[end] - before[start]
                start = end

    def _copy(self, copy: Copy) -> Iterator[Result]:
        """A damaged record of an unfinished run is made anew from its sample."""
        item, encoder = copy.item, self.pool.encoder
        if item and not item.reuses and not all(map(self.reader.is_whole, copy.records)):
            yield from self.pool.submit([item])()
            return
        for record in copy.records:
            if not (item and item.reuses):
                yield self.reader.copy(record)
                continue
            stored = self.reader.values(record, self.plan.schema)
            (outcome,) = encoder.redescribe(item, stored, record.entry)
            yield outcome
            if isinstance(outcome, Rejected):
                return
