"""The row in which a sample travels, and the work that planning hands to the shards."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Iterable, Iterator
from dataclasses import field
from typing import NamedTuple, Protocol, TypeVar

import msgspec

from ...dataset.changes import Sums
from ...dataset.id_hashes import IdHashes
from ...dataset.removed_samples import RemovedSamples, as_removed
from ...dataset.stored_records import StoredRecord
from ...sources.model.sample import Sample

# How new a record is. An edited one has other content than before. The last two are of new
# samples, or of a rebuild that divides anew: only a free one may go to any split.
KEPT, REWRITTEN, EDITED, PINNED, FREE = range(5)


class Previous(NamedTuple):
    """The record that a sample has in the base version, in the shard at position `shard`.

    If it has several, `record` stands for them all, as `Index.by_sample` gives it.
    """

    shard: int
    record: StoredRecord
    class_names: list[str]

    @property
    def records(self) -> int:
        return int(self.record.entry.id_hashes.piece or 1)

    def as_removed(self, salt: str) -> RemovedSamples:
        return as_removed(self.record.entry, self.record.split, salt)


class Row(msgspec.Struct, gc=False):
    """A listed sample, with what planning needs taken out so that the rest can stay `packed`."""

    # The hash of the key, by which records are ordered.
    order: int
    key: str
    fingerprint: str
    size: int
    packed: bytes
    # Its file's version, if `packed` is the model that it shares with the rest of its batch.
    file_version: str | None
    split: str | None
    group: str | None
    class_names: tuple[str, ...]
    id_hashes: IdHashes | None
    # A table's row whose file has gone, as --append allows.
    is_archived: bool = False

    # The comparison fills in the rest. First, an index and a position that may hold it already.
    reusable: tuple[str, int] | None = None
    previous: Previous | None = None
    # Its values come from the previous record, and no file is read.
    reuses: bool = False
    # It must turn out to have the previous record's content.
    guarded: bool = False
    # It has other labels now, so the previous record cannot stay in its place.
    outdates: bool = False
    sample_id: str = ""
    novelty: int = PINNED
    # In a rebuild, the previous record was made from the same files and with the same options.
    has_same_inputs: bool = False

    @property
    def sample(self) -> Sample:
        if self.file_version is None:
            return Sample.unpack(self.packed)
        return unpacked_model(self.packed).like(self.key, self.size, self.file_version)


unpacked_model = functools.lru_cache(maxsize=50_000)(Sample.unpack)


class _Ordered(Protocol):
    @property
    def order(self) -> int: ...


R = TypeVar("R", bound=_Ordered)


def in_order(rows: Iterable[R]) -> list[R]:
    """By their hashes and, should two be equal, by their keys."""
    ordered = sorted(rows, key=operator.attrgetter("order"))
    if len({row.order for row in ordered}) < len(ordered):
        ordered.sort(key=operator.attrgetter("order", "key"))
    return ordered


class Refresh(NamedTuple):
    """A record that stays as it is, while its index learns what its files are like now."""

    key: str
    fingerprint: str
    id_hashes: IdHashes


@dataclasses.dataclass
class ShardEdits(Sums):
    rows: list[Row] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    refreshed: list[Refresh] = field(default_factory=list)


@dataclasses.dataclass
class Edits:
    """`new` is by split and in order, and `existing` by position in the base manifest."""

    new: dict[str, list[Row]] = field(default_factory=dict)
    existing: dict[int, ShardEdits] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.new or self.existing)

    def of_shard(self, shard: int) -> ShardEdits:
        return self.existing.setdefault(shard, ShardEdits())

    def to_decode(self) -> Iterator[Row]:
        lists = (*self.new.values(), *(each.rows for each in self.existing.values()))
        return (row for rows in lists for row in rows if not row.reuses)

    def sizes(self) -> dict[str, tuple[int, int]]:
        """Each split's number of new samples, and their source bytes."""
        return {
            split: (len(rows), sum([row.size for row in rows])) for split, rows in self.new.items()
        }
