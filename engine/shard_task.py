"""Writes one shard: decodes what is new, and copies what is kept."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import NamedTuple

from ..dataset.changes import Changes
from ..dataset.commit import Draft
from ..dataset.diff import Difference, changes_in, class_names_of
from ..dataset.errors import DamageError, DataError
from ..dataset.index import Entry, Index
from ..dataset.manifest import Rejected, Shard
from ..dataset.marks import NO_MARKS
from ..dataset.records import Block
from ..dataset.shard_writer import ShardWriter
from ..dataset.storage import is_remote, look_ahead, parent
from ..dataset.stored_records import RecordReader, StoredRecord, records_in
from ..options.conversion import Options
from ..sources.sample import Sample
from .buckets import index_if_whole
from .continuing import index_folder
from .edits import Previous, ShardEdits, ToWrite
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
    """A record that a shard already holds. `item` is its sample, if this run attempts that."""

    order: int
    key: str
    record: StoredRecord
    item: ToWrite | None = None


_Work = ToWrite | _Copy


@dataclasses.dataclass
class ShardTask:
    """A retry may find this shard finished, by this run or an earlier one, and then keeps it."""

    draft: Draft
    options: Options
    spool_folder: str
    plan: Plan
    pool: Pool
    receipt: Receipt

    def run(self, edits: ShardEdits) -> Receipt:
        self._progress = progress_of(self.draft.run)
        self._planned = self.plan.shards[self.receipt.number]
        self._items = {row[1]: ToWrite._make(row) for row in edits.items}
        self._failed: set[str] = set()
        self.receipt.attempted = len(self._items)
        self.draft.lease.hold()
        base = self.draft.base()
        self._replaced = [base.shards[number] for number in self._planned.replaces] if base else []
        try:
            with RecordReader(self.draft.folder, self.options.gzip) as self._reader:
                self._write(edits)
        except DataError as error:
            self.receipt.refusal = error
        return self.receipt

    def _write(self, edits: ShardEdits) -> None:
        receipt, folder = self.receipt, self.draft.folder
        kept = list(self._kept_records(edits))
        if len(self._replaced) == 1 and not (edits.items or edits.dropped):
            entries, (shard,) = [copy.record.entry for copy in kept], self._replaced
            receipt.describe(entries)
            receipt.shard = self._indexed(shard, entries, parent(shard.index_path))
            return
        work, leftovers = self._with_leftovers()
        index_place = index_folder(self.draft, self.options)
        if not kept and len(leftovers) == 1:
            ((path, index),) = leftovers.items()
            shard = Shard(**index.shard, index_path=path)
            if self._is_finished(shard, work):
                self._progress.advance(len(work))
                receipt.shard = self._indexed(
                    shard, self._account_for(index.entries()), index_place
                )
                return

        with ShardWriter(
            folder, self._planned.split, self.options.gzip, self.spool_folder
        ) as writer:
            for block in self._blocks(sorted([*kept, *work], key=operator.itemgetter(0, 1))):
                writer.write(block)
            writer.entries = self._account_for(writer.entries)
            if (
                len(self._replaced) == 1
                and len(writer.entries) == self._replaced[0].records
                and receipt.changes == Changes()
            ):
                # The same shard again, whose index must not pass for an unfinished run's.
                index_place = parent(self._replaced[0].index_path)
            receipt.shard = writer.finish(index_place, self.plan.class_list_digest)
        decoded = {each.key for each in work if isinstance(each, ToWrite)}
        receipt.written = len(decoded - self._failed)

    def _indexed(self, shard: Shard, entries: list[Entry], place: str) -> Shard:
        index = self.draft.folder.index(shard.index_path)
        fresh = Index.of(index.shard, index.class_list, entries, index.offsets[0])
        return self.draft.folder.write_index(fresh, place)

    def _kept_records(self, edits: ShardEdits) -> Iterator[_Copy]:
        dropped, refreshed = set(edits.dropped), {each.key: each for each in edits.refreshed}
        for shard in self._replaced:
            for record in records_in(self.draft.folder.index(shard.index_path)):
                entry = record.entry
                self.receipt.class_counts.subtract(set(entry.classes))
                if fresh := refreshed.get(entry.key):
                    entry = entry._replace(fingerprint=fresh.fingerprint, marks=fresh.marks)
                if entry.key not in dropped:
                    yield _Copy(
                        hash_text(entry.key, self.options.seed),
                        entry.key,
                        record._replace(entry=entry),
                    )

    def _with_leftovers(self) -> tuple[list[_Work], dict[str, Index]]:
        """Each item, or the record that can be copied for it, and the leftover indexes used."""
        paths = {item.leftover[0] for item in self._items.values() if item.leftover}
        leftovers = {
            path: index
            for path in paths
            if (index := index_if_whole(path, self.draft.folder))
            and index.class_list == self.plan.class_list_digest
            and index.fits(self.plan.schema)
        }
        records = {path: records_in(index) for path, index in leftovers.items()}
        work: list[_Work] = []
        for item in self._items.values():
            if item.reuses and item.previous:
                work.append(_Copy(item.order, item.key, item.previous.record, item))
            elif item.leftover and item.leftover[0] in records:
                work.append(
                    _Copy(item.order, item.key, records[item.leftover[0]][item.leftover[1]], item)
                )
            else:
                work.append(item)
        return work, leftovers

    def _is_finished(self, leftover: Shard, work: list[_Work]) -> bool:
        """Whether the leftover shard is whole, and holds exactly this shard's good samples."""
        missing = [each for each in work if isinstance(each, ToWrite)]
        if (
            leftover.split != self._planned.split
            or len(work) - len(missing) != leftover.records
            or any(item.reuses for item in self._items.values())
            or any(item.previous for item in missing)
        ):
            return False
        try:
            self.draft.folder.check_checksum(leftover)
        except DamageError:
            return False
        rejects = []
        for item in missing:
            (result,) = self.pool.encoder.convert([(item.fingerprint, item.packed)], {})
            if not isinstance(result, Rejected):
                return False
            rejects.append(result)
        for reject in rejects:
            self._reject(reject)
        return True

    def _account_for(self, entries: list[Entry]) -> list[Entry]:
        """Fills in the receipt, and returns the entries with their samples' marks."""
        receipt, items, failed = self.receipt, self._items, self._failed
        receipt.describe(entries)
        made = {
            i: entry
            for i, entry in enumerate(entries)
            if entry.key in items and entry.key not in failed
        }
        for position, entry in made.items():
            item = items[entry.key]
            if item.marks or entry.marks is not NO_MARKS:
                entries[position] = entry._replace(marks=item.marks or NO_MARKS)
            if item.previous is None:
                receipt.changes.added.add(entry.key)
            else:
                self._compare(item, item.previous, entry)
        receipt.count_notes(entry for entry in made.values() if not items[entry.key].reuses)
        return entries

    def _compare(self, item: ToWrite, previous: Previous, entry: Entry) -> None:
        old = previous.record
        if item.guarded and entry.digest != old.entry.digest:
            self.receipt.reused_names.add(entry.key)
        is_same = (
            not self.options.rebuild
            and (old.split, old.entry.digest) == (self._planned.split, entry.digest)
            and self._reader.crc(old) == entry.crc
        )
        if not is_same:
            relabelled = previous.class_names != class_names_of(entry, self.plan.classes)
            self._count(
                Difference(old, StoredRecord("", self._planned.split, 0, entry), relabelled)
            )

    def _count(self, difference: Difference) -> None:
        self.receipt.changes += changes_in([difference])

    def _reject(self, reject: Rejected) -> StoredRecord | None:
        """Lists a sample that failed. Returns its earlier record, if that is to stay."""
        item, split = self._items[reject.key], self._planned.split
        self._failed.add(item.key)
        old = item.previous.record if item.previous else None
        # The old key of a renamed sample may be another's by now.
        kept = old if old and old.entry.key == item.key and not self.options.rebuild else None
        name = (item.marks or NO_MARKS).sample or item.key
        self.receipt.rejects.append(reject._replace(key=name, split=split, kept=kept is not None))
        if old and (kept is None or old.split != split):
            self._count(Difference(old, kept and kept._replace(split=split)))
        return kept

    def _blocks(self, work: list[_Work]) -> Iterator[Block]:
        for result in self._results(work):
            if isinstance(result, Block):
                yield result
            elif isinstance(result, Rejected) and (kept := self._reject(result)):
                yield self._reader.copy(kept)

    def _results(self, work: list[_Work]) -> Iterator[object]:
        """Each chunk's results in order, with a bounded number being worked on ahead."""

        def start(chunk: list[_Work]) -> Callable[[], Converted] | None:
            samples = [
                (each.fingerprint, each.packed) for each in chunk if isinstance(each, ToWrite)
            ]
            return self.pool.submit(samples) if samples else None

        most_bytes = _BYTES_IN_FLIGHT_PER_CORE * self.pool.size
        least = most_bytes / (2 * self.pool.size + 1)
        started = ((chunk, size, start(chunk)) for chunk, size in self._chunks(work))
        for chunk, _, collect in look_ahead(started, most_bytes, lambda each: max(each[1], least)):
            if self.pool.stopping.is_set():
                raise CancelledError
            self.draft.lease.hold()
            copies = [each for each in chunk if isinstance(each, _Copy)]
            yield from collect() if collect else (r for copy in copies for r in self._copy(copy))
            self._progress.advance(len(chunk) - sum(copy.item is None for copy in copies))

    def _chunks(self, work: list[_Work]) -> Iterator[tuple[list[_Work], float]]:
        """Runs of samples to decode, and runs of records to copy, each with its size."""
        first = next((Sample.unpack(s.packed) for s in work if isinstance(s, ToWrite)), Sample(""))
        remote = any(is_remote(part.path) for part in first.parts)
        limit = _REMOTE_CHUNK_BYTES if remote else _CHUNK_BYTES
        most = max(64, min(_CHUNK_SAMPLES, len(work) // max(self.pool.size, 1) + 1))
        model = self.plan.size_model
        least = 0 if model.ratio else self.plan.unpacked_size
        chunk: list[_Work] = []
        total = 0.0
        for each in work:
            if chunk and (total >= limit or len(chunk) >= most or type(each) is not type(chunk[0])):
                yield chunk, total
                chunk, total = [], 0.0
            chunk.append(each)
            if isinstance(each, ToWrite):
                total += max(each.size, each.size * model.ratio, least)
            else:
                total += each.record.entry.length
        if chunk:
            yield chunk, total

    def _copy(self, copy: _Copy) -> Converted:
        """A damaged leftover is made anew from its sample."""
        item, encoder = copy.item, self.pool.encoder
        try:
            if not (item and item.reuses):
                return [self._reader.copy(copy.record)]
            stored = self._reader.values(copy.record, self.plan.schema)
            return encoder.redescribe(
                Sample.unpack(item.packed), item.fingerprint, stored, copy.record.entry
            )
        except DamageError:
            if item is None or item.reuses:
                raise
            return encoder.convert([(item.fingerprint, item.packed)])
