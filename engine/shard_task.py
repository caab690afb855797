"""Writes one shard: decodes what is new, and copies what is kept."""

from __future__ import annotations

import contextlib
import dataclasses
import operator
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import BinaryIO, NamedTuple

from ..dataset.commit import Draft
from ..dataset.errors import DataError
from ..dataset.index import Entry, Index
from ..dataset.manifest import Rejected, Shard
from ..dataset.records import Block
from ..dataset.shard_writer import ShardWriter
from ..dataset.storage import is_remote, look_ahead
from ..options.conversion import Options
from ..sources.sample import Sample
from .buckets import index_if_whole
from .compare import ToWrite
from .continuing import index_folder
from .encoder import Converted
from .plan import Plan
from .pool import Pool
from .progress import progress_of
from .receipt import Receipt
from .stage import hash_text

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
    item: ToWrite | None = None


@dataclasses.dataclass
class ShardTask:
    """A retry may find this shard finished, by this run or an earlier one, and then keeps it."""

    draft: Draft
    options: Options
    spool_folder: str
    plan: Plan
    pool: Pool
    receipt: Receipt

    def run(self, items: list[ToWrite], dropped: set[str]) -> Receipt:
        self._progress = progress_of(self.draft.run)
        self._planned = self.plan.shards[self.receipt.number]
        self.draft.lease.hold()
        try:
            self._write(items, dropped)
        except DataError as error:
            self.receipt.refusal = error
        return self.receipt

    def _write(self, items: list[ToWrite], dropped: set[str]) -> None:
        receipt, guards_names = self.receipt, self.options.append and not self.options.rebuild
        kept = list(self._kept_records(dropped))
        leftovers = self._usable_leftovers(items)
        work = self._with_leftovers(items, leftovers)
        fresh = {each.key for each in work if isinstance(each, ToWrite)}
        if not kept and len(leftovers) == 1:
            ((path, index),) = leftovers.items()
            if (rejects := self._rejects_if_finished(index, work)) is not None:
                self._progress.advance(len(items))
                shard = Shard(**index.shard, index_path=path)
                receipt.record(shard, index.entries(), items, rejects, set(), guards_names)
                return

        rejects = []
        with ShardWriter(
            self.draft.folder, self._planned.split, self.options.gzip, self.spool_folder
        ) as writer:
            for result in self._results(sorted([*kept, *work], key=operator.itemgetter(0, 1))):
                if isinstance(result, Block):
                    writer.write(result)
                elif isinstance(result, Rejected):
                    rejects.append(result._replace(split=self._planned.split))
            shard_or_none = writer.finish(
                index_folder(self.draft, self.options), self.plan.class_list_digest
            )
            receipt.record(shard_or_none, writer.entries, items, rejects, fresh, guards_names)

    def _kept_records(self, dropped: set[str]) -> Iterator[_Copy]:
        base = self.draft.base()
        for shard in (base.shards[number] for number in self._planned.replaces) if base else ():
            index = self.draft.folder.index(shard.index_path)
            for offset, entry in zip(index.offsets, index.entries(), strict=True):
                self.receipt.class_counts.subtract(set(entry.classes))
                if entry.key not in dropped:
                    yield _Copy(
                        hash_text(entry.key, self.options.seed),
                        entry.key,
                        shard.path,
                        offset,
                        entry,
                    )

    def _usable_leftovers(self, items: list[ToWrite]) -> dict[str, Index]:
        paths = {item.leftover[0] for item in items if item.leftover}
        indexes = {path: index_if_whole(path, self.draft.folder) for path in paths}
        digest = self.plan.class_list_digest
        return {
            path: index
            for path, index in indexes.items()
            if index and index.class_list == digest and index.fits(self.plan.schema)
        }

    def _with_leftovers(
        self, items: list[ToWrite], leftovers: dict[str, Index]
    ) -> list[ToWrite | _Copy]:
        entries = {path: index.entries() for path, index in leftovers.items()}
        work: list[ToWrite | _Copy] = []
        for item in items:
            path, position = item.leftover or ("", 0)
            if index := leftovers.get(path):
                place = (index.shard["path"], index.offsets[position], entries[path][position])
                work.append(_Copy(item.order, item.key, *place, item))
            else:
                work.append(item)
        return work

    def _rejects_if_finished(
        self, index: Index, work: list[ToWrite | _Copy]
    ) -> list[Rejected] | None:
        """The rejects, if the leftover shard holds exactly this shard's good samples."""
        missing = [each for each in work if isinstance(each, ToWrite)]
        same_split = index.shard["split"] == self._planned.split
        if not same_split or len(work) - len(missing) != len(index.keys):
            return None
        rejects = []
        for item in missing:
            (result,) = self.pool.encoder.convert([(item.fingerprint, item.packed)], {})
            if not isinstance(result, Rejected):
                return None
            rejects.append(result._replace(split=self._planned.split))
        return rejects

    def _results(self, work: list[ToWrite | _Copy]) -> Iterator[object]:
        """Each chunk's results in order, with a bounded number being worked on ahead."""

        def start(chunk: list[ToWrite | _Copy]) -> Callable[[], Converted] | None:
            samples = [
                (each.fingerprint, each.packed) for each in chunk if isinstance(each, ToWrite)
            ]
            return self.pool.submit(samples) if samples else None

        most_bytes = _BYTES_IN_FLIGHT_PER_CORE * self.pool.size
        least = most_bytes / (2 * self.pool.size + 1)
        started = ((chunk, size, start(chunk)) for chunk, size in self._chunks(work))
        with contextlib.ExitStack() as closing:
            files: dict[str, BinaryIO] = {}
            for chunk, _, collect in look_ahead(
                started, most_bytes, lambda each: max(each[1], least)
            ):
                if self.pool.stopping.is_set():
                    raise CancelledError
                self.draft.lease.hold()
                copies = [each for each in chunk if isinstance(each, _Copy)]
                yield from (collect() if collect else self._copy(copies, files, closing))
                self._progress.advance(len(chunk) - sum(copy.item is None for copy in copies))

    def _chunks(self, work: list[ToWrite | _Copy]) -> Iterator[tuple[list[ToWrite | _Copy], float]]:
        """Runs of samples to decode, and runs of records to copy, each with its size."""
        first = next((Sample.unpack(s.packed) for s in work if isinstance(s, ToWrite)), Sample(""))
        remote = any(is_remote(part.path) for part in first.parts)
        limit = _REMOTE_CHUNK_BYTES if remote else _CHUNK_BYTES
        most = max(64, min(_CHUNK_SAMPLES, len(work) // max(self.pool.size, 1) + 1))
        model = self.plan.size_model
        least = 0 if model.ratio else self.plan.unpacked_size
        chunk: list[ToWrite | _Copy] = []
        total = 0.0
        for each in work:
            if chunk and (total >= limit or len(chunk) >= most or type(each) is not type(chunk[0])):
                yield chunk, total
                chunk, total = [], 0.0
            chunk.append(each)
            if isinstance(each, ToWrite):
                total += max(each.size, each.size * model.ratio, least)
            else:
                total += each.entry.length
        if chunk:
            yield chunk, total

    def _copy(
        self, copies: Iterable[_Copy], files: dict[str, BinaryIO], closing: contextlib.ExitStack
    ) -> Iterator[object]:
        folder = self.draft.folder
        for copy in copies:
            block = Block(self.options.gzip)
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
