"""Publishes what is still whole of a damaged version."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator
from dataclasses import field
from typing import TypeVar

from msgspec.structs import replace

from ..diff import Difference, changes_in
from ..errors import DamageError
from ..folder import DatasetFolder
from ..index import entries_by_sample
from ..leases import Lease
from ..manifest import Manifest, Shard
from ..records import Block
from ..removed_samples import as_removed, merged
from ..stored_records import RecordReader, StoredRecord, records_in
from .rewriting import pending_version, with_rejects, with_shards, write_shard
from .scanning import index_of, scanned_blocks

T = TypeVar("T")


@dataclasses.dataclass
class Repair:
    """`lost` are the damaged records' keys. `unnamed` more were lost along with their index."""

    manifest: Manifest
    is_new: bool = False
    lost: list[str] = field(default_factory=list)
    unnamed: int = 0


def repair(folder: DatasetFolder) -> Repair:
    with pending_version(folder) as pending:
        folder.manifest()
        base = pending.base()
        assert base
        lost: list[StoredRecord] = []
        shards = [_repaired(pending.lease, base, shard, lost) for shard in base.shards]
        rejects = _or_nothing(lambda: folder.rejects(base))
        removed_samples = _or_nothing(lambda: folder.removed_samples(base))
        cases = _or_nothing(lambda: folder.cases(base))
        superseded = set(folder.manifest().shards) - set(shards)
        is_whole = shards == base.shards and None not in (rejects, removed_samples, cases)
        if is_whole and all(index_of(folder, each) for each in superseded):
            return Repair(base)
        manifest = with_rejects(folder, with_shards(folder, base, shards), rejects or [])
        changes = changes_in(Difference(record, None) for record in lost)
        changes.removed.count = base.records - manifest.records
        gone = (
            as_removed(entry, record.split, base.salt)
            for record in lost
            for entry in entries_by_sample([record.entry])
        )
        manifest = pending.commit(
            dataclasses.replace(
                manifest,
                changes=changes.to_json(made_by="repair"),
                departed=folder.write_removed_samples(merged([removed_samples or {}, *gone])),
            )
        )
        keys = sorted(record.entry.key for record in lost)
        return Repair(manifest, True, keys, changes.removed.count - len(keys))


def _repaired(
    lease: Lease, manifest: Manifest, shard: Shard, lost: list[StoredRecord]
) -> Shard | None:
    folder = lease.folder
    lease.hold()
    index = index_of(folder, shard)
    if index is None:
        return write_shard(lease, manifest, shard, scanned_blocks(folder, manifest, shard))
    with contextlib.suppress(DamageError), RecordReader(folder, manifest.gzip) as reader:
        folder.check_checksum(shard)
        # A valid checksum does not show a record that was damaged before it was copied here.
        if all(map(reader.is_whole, records_in(index))):
            return shard

    def whole_records() -> Iterator[Block]:
        with RecordReader(folder, manifest.gzip) as reader:
            for _, grouped in itertools.groupby(
                records_in(index), lambda record: record.entry.sample_key
            ):
                run = list(grouped)
                damaged = [each for each in run if not reader.is_whole(each)]
                lost.extend(damaged)
                for record in (each for each in run if each not in damaged):
                    # A sample that lost one of its records must not pass for up to date.
                    entry = record.entry
                    if damaged:
                        entry = replace(entry, fingerprint="", content="", stamp="")
                    yield reader.copy(record._replace(entry=entry))

    return write_shard(lease, manifest, shard, whole_records())


def _or_nothing(read: Callable[[], T]) -> T | None:
    try:
        return read()
    except DamageError:
        return None
