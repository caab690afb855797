"""Writes one shard: decodes what is new, and copies what is kept."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import operator
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import BinaryIO, NamedTuple

from ..dataset.errors import DataError
from ..dataset.index import Entry, Index
from ..dataset.manifest import Rejected, Shard
from ..dataset.records import Block
from ..dataset.shard_writer import ShardWriter
from ..dataset.storage import is_remote
from ..formats.encoder import Converted
from ..formats.sample import Sample
from .candidates import index_if_whole, order_of
from .changes import Item
from .job import Job
from .plan import Plan
from .pool import Pool
from .progress import progress_of
from .receipt import Receipt

# A chunk is long enough to hide the cost of handing it over, and short enough to share out.
_CHUNK_BYTES = 2 << 20
_CHUNK_SAMPLES = 512
# From an object store, a chunk must also hold enough files to keep many requests in flight.
_REMOTE_CHUNK_BYTES = 32 << 20
_BYTES_IN_FLIGHT_PER_CORE = 128 << 20


class _Copy(NamedTuple):
    """A record that a shard already holds. `item` is its sample, if it can be decoded instead."""

    order: int
    key: str
    path: str
    offset: int
    entry: Entry
    item: Item | None = None


@dataclasses.dataclass
class ShardTask:
    """A retry may find this shard finished, by this run or an earlier one, and then keeps it."""

    job: Job
    plan: Plan
    pool: Pool
    receipt: Receipt

    def run(self, items: list[Item], dropped: set[str]) -> Receipt:
        self._progress = progress_of(self.job.run)
        self._target = self.plan.targets[self.receipt.target]
        self.job.lease.hold()
        try:
            self._write(items, dropped)
        except DataError as error:
            self.receipt.refusal = error
        return self.receipt

    def _write(self, items: list[Item], dropped: set[str]) -> None:
        job, receipt = self.job, self.receipt
        kept = list(self._kept_records(dropped))
        leftovers = self._usable_leftovers(items)
        steps = self._with_leftovers(items, leftovers)
        fresh = {step.key for step in steps if isinstance(step, Item)}
        if not kept and len(leftovers) == 1:
            ((path, index),) = leftovers.items()
            if (rejects := self._rejects_if_finished(index, steps)) is not None:
                self._progress.advance(len(items))
                shard = Shard(**index.shard, index_path=path)
                receipt.record(shard, index.entries(), items, rejects, set(), job)
                return

        rejects = []
        gzip = job.settings.records.compression == "gzip"
        with ShardWriter(job.folder, self._target.split, gzip, job.spool_folder) as writer:
            for result in self._results(sorted([*kept, *steps], key=operator.itemgetter(0, 1))):
                if isinstance(result, Block):
                    writer.write(result)
                elif isinstance(result, Rejected):
                    rejects.append(result._replace(split=self._target.split))
            shard_or_none = writer.finish(job.index_folder, self.plan.class_list_digest)
            receipt.record(shard_or_none, writer.entries, items, rejects, fresh, job)

    def _kept_records(self, dropped: set[str]) -> Iterator[_Copy]:
        base = self.job.base
        for shard in (base.shards[number] for number in self._target.replaces) if base else ():
            index = self.job.folder.index(shard.index_path)
            for offset, entry in zip(index.offsets, index.entries(), strict=True):
                self.receipt.class_counts.subtract(set(entry.classes))
                if entry.key not in dropped:
                    yield _Copy(order_of(entry.key, self.job), entry.key, shard.path, offset, entry)

    def _usable_leftovers(self, items: list[Item]) -> dict[str, Index]:
        paths = {item.leftover[0] for item in items if item.leftover}
        indexes = {path: index_if_whole(path, self.job) for path in paths}
        digest = self.plan.class_list_digest
        return {
            path: index
            for path, index in indexes.items()
            if index and index.class_list == digest and index.fits(self.plan.schema)
        }

    def _with_leftovers(self, items: list[Item], leftovers: dict[str, Index]) -> list[Item | _Copy]:
        entries = {path: index.entries() for path, index in leftovers.items()}
        steps: list[Item | _Copy] = []
        for item in items:
            path, position = item.leftover or ("", 0)
            if index := leftovers.get(path):
                place = (index.shard["path"], index.offsets[position], entries[path][position])
                steps.append(_Copy(item.order, item.key, *place, item))
            else:
                steps.append(item)
        return steps

    def _rejects_if_finished(
        self, index: Index, steps: list[Item | _Copy]
    ) -> list[Rejected] | None:
        """The rejects, if the leftover shard holds exactly this shard's good samples."""
        missing = [step for step in steps if isinstance(step, Item)]
        same_split = index.shard["split"] == self._target.split
        if not same_split or len(steps) - len(missing) != len(index.keys):
            return None
        rejects = []
        for item in missing:
            (result,) = self.pool.encoder.convert([(item.fingerprint, item.packed)], {})
            if not isinstance(result, Rejected):
                return None
            rejects.append(result._replace(split=self._target.split))
        return rejects

    def _results(self, steps: list[Item | _Copy]) -> Iterator[object]:
        """Each chunk's results in order, with a bounded number being worked on ahead."""
        pending: collections.deque[tuple[list[Item | _Copy], float, Callable[[], Converted] | None]]
        pending = collections.deque()
        most_bytes = _BYTES_IN_FLIGHT_PER_CORE * self.pool.size
        with contextlib.ExitStack() as closing:
            files: dict[str, BinaryIO] = {}
            chunks = self._chunks(steps)
            while True:
                while not pending or (
                    len(pending) <= 2 * self.pool.size and sum(p[1] for p in pending) < most_bytes
                ):
                    if (following := next(chunks, None)) is None:
                        break
                    chunk, size = following
                    work = [(s.fingerprint, s.packed) for s in chunk if isinstance(s, Item)]
                    pending.append((chunk, size, self.pool.submit(work) if work else None))
                if not pending:
                    return
                if self._progress.stopping.is_set():
                    raise CancelledError
                self.job.lease.hold()
                chunk, _, collect = pending.popleft()
                copies = [step for step in chunk if isinstance(step, _Copy)]
                yield from (collect() if collect else self._copy(copies, files, closing))
                self._progress.advance(len(chunk) - sum(copy.item is None for copy in copies))

    def _chunks(self, steps: list[Item | _Copy]) -> Iterator[tuple[list[Item | _Copy], float]]:
        """Runs of samples to decode, and runs of records to copy, each with its size."""
        first = next((Sample.unpack(s.packed) for s in steps if isinstance(s, Item)), Sample(""))
        remote = any(is_remote(part.path) for part in first.parts)
        limit = _REMOTE_CHUNK_BYTES if remote else _CHUNK_BYTES
        most = max(64, min(_CHUNK_SAMPLES, len(steps) // max(self.pool.size, 1) + 1))
        model = self.plan.size_model
        least = 0 if model.ratio else self.plan.unpacked_size
        chunk: list[Item | _Copy] = []
        total = 0.0
        for step in steps:
            if chunk and (total >= limit or len(chunk) >= most or type(step) is not type(chunk[0])):
                yield chunk, total
                chunk, total = [], 0.0
            chunk.append(step)
            if isinstance(step, Item):
                total += max(step.size, step.size * model.ratio, least)
            else:
                total += step.entry.length
        if chunk:
            yield chunk, total

    def _copy(
        self, copies: Iterable[_Copy], files: dict[str, BinaryIO], closing: contextlib.ExitStack
    ) -> Iterator[object]:
        folder = self.job.folder
        for copy in copies:
            block = Block(self.job.settings.records.compression == "gzip")
            try:
                if copy.path not in files:
                    if len(files) >= 64:
                        files.pop(next(iter(files))).close()
                    files[copy.path] = closing.enter_context(
                        folder.storage.open(folder.path(copy.path))
                    )
                files[copy.path].seek(copy.offset)
                block.add_stored(files[copy.path].read(copy.entry.length), copy.entry)
            except (ValueError, FileNotFoundError) as error:
                if copy.item is None:
                    raise folder.damaged(copy.path, f"is damaged at {copy.key}: {error}") from error
                yield from self.pool.encoder.convert([(copy.item.fingerprint, copy.item.packed)])
            else:
                yield block
