"""Writes one shard: decodes what is new, and copies what is kept."""

from __future__ import annotations

import collections
import dataclasses
import heapq
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any, NamedTuple, cast

import numpy as np
from msgspec.structs import replace

from ...dataset.changes import EXAMPLES, Cases, Changes
from ...dataset.commit import PendingVersion
from ...dataset.diff import Difference, class_names_of
from ...dataset.drift import Drawn
from ...dataset.errors import DamageError, DataError
from ...dataset.id_hashes import NO_ID_HASHES, IdHashes
from ...dataset.index import Entry, Index
from ...dataset.manifest import DROPPED, Rejected, Shard
from ...dataset.records import Block
from ...dataset.shard_writer import ShardWriter
from ...dataset.storage import is_remote, look_ahead, parent
from ...dataset.stored_records import RecordReader, StoredRecord, runs_in
from ...options.conversion import Options
from ...sources.model.sample import Sample
from ..compare.buckets import index_if_whole
from ..core.continuing import index_folder
from ..core.edits import FREE, KEPT, Previous, Row, ShardEdits, in_order
from ..core.progress import progress_of
from ..core.stage import hash_text
from ..plan.plan import Plan
from ..records.decode import Deferred, dropped
from ..records.encoder import Converted, Span
from ..records.spool import Spool
from .pool import Pool
from .result import ShardResult

# A chunk is long enough to hide the cost of handing it over, and short enough to share out.
_CHUNK_BYTES = 2 << 20
_CHUNK_SAMPLES = 1024
# From an object store, a chunk must also hold enough files to keep many requests in flight.
_REMOTE_CHUNK_BYTES = 32 << 20
_BYTES_IN_FLIGHT_PER_CORE = 128 << 20


class _Copy(NamedTuple):
    """A sample's records in some shard. `item` is the sample, if this run attempts that."""

    order: int
    key: str
    records: list[StoredRecord]
    item: Row | None = None


_Work = Row | _Copy


@dataclasses.dataclass
class ShardTask:
    """A retry may find this shard finished, by this run or an earlier one, and then keeps it."""

    pending: PendingVersion
    options: Options
    spool_folder: str
    plan: Plan
    pool: Pool
    result: ShardResult

    def run(self, edits: ShardEdits) -> ShardResult:
        self._progress = progress_of(self.pending.run)
        self._planned = self.plan.shards[self.result.number]
        self._items = {item.key: item for item in edits.rows}
        self._failed: set[str] = set()
        self._new_keys: set[str] = set()
        self._runs: dict[int, dict[str, list[StoredRecord]]] = {}
        self.result.attempted = len(self._items)
        base = self._base = self.pending.base()
        self._replaced = [base.shards[number] for number in self._planned.replaces] if base else []
        try:
            self.pending.hold()
            with RecordReader(self.pending.folder, self.options.gzip) as self._reader:
                self._write(edits)
            if base and self._new_keys and (shard := self.result.shard):
                index = self.pending.folder.index(shard.index_path)
                share = shard.records / max(base.records, 1)
                self.result.drawn = Drawn.in_index(index, self._new_keys, share)
        except DataError as error:
            self.result.refusal = error
        return self.result

    def _write(self, edits: ShardEdits) -> None:
        result, folder = self.result, self.pending.folder
        kept = list(self._kept_records(edits))
        if len(self._replaced) == 1 and not (edits.rows or edits.dropped):
            entries, (shard,) = (
                [each.entry for copy in kept for each in copy.records],
                self._replaced,
            )
            result.describe(entries)
            result.shard = self._indexed(shard, entries, parent(shard.index_path))
            return
        work, reusables = self._with_reusables()
        index_place = index_folder(self.pending, self.options)
        if not kept and len(reusables) == 1:
            ((path, index),) = reusables.items()
            shard = Shard(**index.shard, index_path=path)
            if self._is_finished(shard, work):
                self._progress.advance(len(work))
                result.shard = self._indexed(shard, self._account_for(index.entries()), index_place)
                return

        with ShardWriter(
            folder, self._planned.split, self.options.gzip, self.spool_folder
        ) as writer:
            with self.pool.turn:
                self._fill(writer, in_order([*kept, *work]))
            writer.entries = self._account_for(writer.entries)
            if (
                len(self._replaced) == 1
                and len(writer.entries) == self._replaced[0].records
                and result.changes == Changes()
            ):
                # The same shard again, whose index must not pass for an unfinished run's.
                index_place = parent(self._replaced[0].index_path)
            result.shard = writer.finish(
                index_place, self.plan.class_list_digest, self.pending.version
            )
        decoded = {each.key for each in work if isinstance(each, Row)}
        result.written = len(decoded - self._failed) + sum(
            each.cause == DROPPED for each in result.rejects
        )

    def _indexed(self, shard: Shard, entries: list[Entry], place: str) -> Shard:
        index = self.pending.folder.index(shard.index_path)
        fresh = Index.of(
            index.shard, index.class_list, entries, index.offsets[0], self.pending.version
        )
        return self.pending.folder.write_index(fresh, place)

    def _kept_records(self, edits: ShardEdits) -> Iterator[_Copy]:
        dropped, refreshed = set(edits.dropped), {each.key: each for each in edits.refreshed}
        for shard in self._replaced:
            for key, run in runs_in(self.pending.folder.index(shard.index_path)).items():
                for record in run:
                    self.result.class_counts.subtract(set(record.entry.classes))
                if fresh := refreshed.get(key):
                    run = [
                        each._replace(
                            entry=_with_id_hashes(
                                replace(each.entry, fingerprint=fresh.fingerprint), fresh.id_hashes
                            )
                        )
                        for each in run
                    ]
                if key not in dropped:
                    yield _Copy(hash_text(key, self.options.seed), key, run)

    def _records_of(self, previous: Previous) -> list[StoredRecord]:
        base = self._base
        if not (base and previous.record.entry.id_hashes.piece):
            return [previous.record]
        if previous.shard not in self._runs:
            self._runs[previous.shard] = runs_in(
                self.pending.folder.index(base.shards[previous.shard].index_path)
            )
        return self._runs[previous.shard][previous.record.entry.key]

    def _with_reusables(self) -> tuple[list[_Work], dict[str, Index]]:
        """Each item, or the record that can be copied for it, and the indexes used."""
        paths = {item.reusable[0] for item in self._items.values() if item.reusable}
        reusables = {
            path: index
            for path in paths
            if (index := index_if_whole(path, self.pending.folder))
            and index.class_list == self.plan.class_list_digest
            and index.fits(self.plan.schema)
        }
        records = {path: list(runs_in(index).values()) for path, index in reusables.items()}
        work: list[_Work] = []
        for item in self._items.values():
            if item.reuses and item.previous:
                work.append(_Copy(item.order, item.key, self._records_of(item.previous), item))
            elif item.reusable and item.reusable[0] in records:
                work.append(
                    _Copy(item.order, item.key, records[item.reusable[0]][item.reusable[1]], item)
                )
            else:
                work.append(item)
        return work, reusables

    def _is_finished(self, reusable: Shard, work: list[_Work]) -> bool:
        """Whether an unfinished run's shard is whole, and holds just this shard's good samples."""
        missing = [each for each in work if isinstance(each, Row)]
        if (
            reusable.split != self._planned.split
            or sum(len(each.records) for each in work if isinstance(each, _Copy))
            != reusable.records
            or any(item.reuses for item in self._items.values())
            or any(item.previous for item in missing)
        ):
            return False
        try:
            self.pending.folder.check_checksum(reusable)
        except DamageError:
            return False
        rejects = []
        for item in missing:
            outcome = self.pool.submit([item])()[0]
            if not isinstance(outcome, Rejected):
                return False
            rejects.append(outcome)
        for reject in rejects:
            self._reject(reject)
        return True

    def _account_for(self, entries: list[Entry]) -> list[Entry]:
        """Fills in the result, and returns the entries with their samples' hashes and ids."""
        result, items, failed = self.result, self._items, self._failed
        result.describe(entries)
        decoded, added, replacing = [], [], collections.defaultdict(list)
        novelty: dict[str, int] = {}
        for position, entry in enumerate(entries):
            key = (
                entry.sample_key
                if (has_id_hashes := entry.id_hashes != NO_ID_HASHES)
                else entry.key
            )
            if (item := items.get(key)) is None or key in failed:
                novelty[key] = KEPT
                continue
            novelty[key] = item.novelty
            if item.id_hashes or has_id_hashes:
                entries[position] = _with_id_hashes(entry, item.id_hashes or NO_ID_HASHES)
            if item.sample_id != entry.sample_id:
                entries[position] = replace(entries[position], sample_id=item.sample_id)
            if item.previous is None:
                added.append(entry.key)
            else:
                replacing[key].append(entry)
            if not item.reuses:
                decoded.append(entry)
        for key, made in replacing.items():
            self._compare(items[key], made)
        result.changes.added += Cases(len(added), heapq.nsmallest(EXAMPLES, added))
        self._new_keys.update(added if self._base else ())
        result.count_notes(decoded)
        result.novelty = bytes(novelty.values())
        result.first_order = hash_text(next(iter(novelty), ""), self.options.seed)
        return entries

    def _compare(self, item: Row, made: list[Entry]) -> None:
        assert item.previous
        base, split = self._base, self._planned.split
        before = {each.entry.id_hashes.piece: each for each in self._records_of(item.previous)}
        if item.novelty == FREE:
            self.result.previous_splits |= {e.key: item.previous.record.split for e in made}
        # After a repair, the sample may give more records than it has left.
        digests = {each.id_hashes.piece: each.digest for each in made}
        if item.guarded and any(digests.get(n) != old.entry.digest for n, old in before.items()):
            self.result.reused_names.add(item.key)
        for entry in made:
            old, new = before.pop(entry.id_hashes.piece, None), StoredRecord("", split, 0, entry)
            if old is None or base is None:
                self._count(Difference(None, new))
            elif (
                not self.options.policy.keeps_records
                or (old.split, old.entry.digest) != (split, entry.digest)
                or self._reader.crc(old) != entry.crc
            ):
                self._count(
                    Difference(
                        old,
                        new,
                        class_names_of(old.entry, base.classes)
                        != class_names_of(entry, self.plan.classes),
                    )
                )
        self.result.recut += len(before)
        for old in before.values():
            self._count(Difference(old, None))

    def _count(self, difference: Difference) -> None:
        difference.count_in(self.result.changes)
        if difference.is_new_data:
            self._new_keys.add(difference.key)

    def _reject(self, reject: Rejected) -> list[StoredRecord]:
        """Lists a sample that failed. Returns its earlier records, if they are to stay."""
        item, split = self._items[reject.key], self._planned.split
        self._failed.add(item.key)
        old = self._records_of(item.previous) if item.previous else []
        # The old key of a renamed sample may be another's by now.
        stay = (
            bool(old)
            and old[0].entry.sample_key == item.key
            and self.options.policy.keeps_records
            and not item.outdates
            and reject.cause != DROPPED
        )
        id_hashes = item.id_hashes or NO_ID_HASHES
        self.result.rejects.append(
            reject._replace(
                key=id_hashes.sample or item.key, split=split, kept=stay, group=id_hashes.group
            )
        )
        for record in old:
            if not stay or record.split != split:
                self._count(Difference(record, record._replace(split=split) if stay else None))
        return old if stay else []

    def _fill(self, writer: ShardWriter, work: list[_Work]) -> None:
        for outcome in self._results(work):
            if isinstance(outcome, Deferred):
                outcome = self._write_spans(writer, outcome)
            if isinstance(outcome, (Block, Spool)):
                self._write_all(writer, outcome)
            elif isinstance(outcome, Rejected):
                for record in self._reject(outcome):
                    writer.write(self._reader.copy(record))

    def _write_all(self, writer: ShardWriter, outcome: Block | Spool) -> None:
        for block in self.pool.encoder.blocks_in(outcome):
            writer.write(block)

    def _write_spans(self, writer: ShardWriter, deferred: Deferred) -> Rejected | None:
        """All its pieces are written, or none."""
        go_back, before = writer.checkpoint(), len(writer.entries)
        started = (
            self.pool.submit([Span(deferred._replace(spans=[]), span)]) for span in deferred.spans
        )
        for collect in look_ahead(started, self.pool.size + 2):
            self._go_on()
            for outcome in collect():
                if not isinstance(outcome, (Block, Spool)):
                    go_back()
                    return cast(Rejected, outcome)
                self._write_all(writer, outcome)
        return (
            None
            if len(writer.entries) > before
            else deferred.sample.rejected(dropped(), deferred.fingerprint)
        )

    def _go_on(self) -> None:
        if self.pool.stopping.is_set():
            raise CancelledError
        self.pending.lease.hold()

    def _results(self, work: list[_Work]) -> Iterator[object]:
        """Each chunk's results in order, with a bounded number being worked on ahead."""

        def start(chunk: list[_Work]) -> Callable[[], Converted] | None:
            samples = [each for each in chunk if isinstance(each, Row)]
            return self.pool.submit(samples) if samples else None

        most_bytes = _BYTES_IN_FLIGHT_PER_CORE * self.pool.size
        least = most_bytes / (2 * self.pool.size + 1)
        started = ((chunk, size, start(chunk)) for chunk, size in self._chunks(work))
        for chunk, _, collect in look_ahead(started, most_bytes, lambda each: max(each[1], least)):
            self._go_on()
            copies = [each for each in chunk if isinstance(each, _Copy)]
            yield from collect() if collect else (r for copy in copies for r in self._copy(copy))
            self._progress.advance(len(chunk) - sum(copy.item is None for copy in copies))

    def _chunks(self, work: list[_Work]) -> Iterator[tuple[list[_Work], float]]:
        """Runs of samples to decode, and runs of records to copy, each with its size."""
        first = next((s.sample for s in work if isinstance(s, Row)), Sample(""))
        remote = any(is_remote(part.path) for part in first.parts)
        limit = _REMOTE_CHUNK_BYTES if remote else _CHUNK_BYTES
        most = max(64, min(_CHUNK_SAMPLES, len(work) // max(self.pool.size, 1) + 1))
        model = self.plan.size_model
        least = 0 if model.ratio else self.plan.unpacked_size
        growth = max(model.ratio, 1)
        for kind, alike in itertools.groupby(work, type):
            run: list[Any] = list(alike)
            if kind is Row:
                sizes = np.maximum(np.array([row.size for row in run]) * growth, least)
            else:
                sizes = np.array([sum(r.entry.length for r in copy.records) for copy in run])
            before, start = np.cumsum([0, *sizes.tolist()]), 0
            while start < len(run):
                end = min(int(before.searchsorted(before[start] + limit)), start + most, len(run))
                yield run[start:end], before[end] - before[start]
                start = end

    def _copy(self, copy: _Copy) -> Iterator[object]:
        """A damaged record of an unfinished run is made anew from its sample."""
        item, encoder = copy.item, self.pool.encoder
        if item and not item.reuses and not all(map(self._reader.is_whole, copy.records)):
            yield from self.pool.submit([item])()
            return
        for record in copy.records:
            if not (item and item.reuses):
                yield self._reader.copy(record)
                continue
            stored = self._reader.values(record, self.plan.schema)
            (outcome,) = encoder.redescribe(item, stored, record.entry)
            yield outcome
            if isinstance(outcome, Rejected):
                return


def _with_id_hashes(entry: Entry, id_hashes: IdHashes) -> Entry:
    return replace(
        entry,
        id_hashes=id_hashes._replace(piece=entry.id_hashes.piece)
        if entry.id_hashes.piece
        else id_hashes,
    )
