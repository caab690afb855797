"""Draws records at random, by a hash of their keys, so that the draws of many tasks add up."""

from __future__ import annotations

import bisect
import dataclasses
import heapq
import itertools
import operator
from collections.abc import Collection, Iterable, Sequence
from dataclasses import field
from typing import Self

import xxhash

from ..folder import DatasetFolder
from ..index import Index
from ..manifest import Shard
from ..stored_records import StoredRecord, records_in

MOST_DRAWN = 250
# So many indexes are read for a draw: no more than cover these records, but at least two.
_MOST_INDEXES, _MOST_INDEXED = 48, 60_000
# Not a seed that orders the records or chooses their splits.
_SEED = 0xD21F7


def _rank(key: str) -> float:
    return xxhash.xxh3_64_intdigest(key.encode("utf-8", "surrogatepass"), _SEED) / 2**64


@dataclasses.dataclass
class Draw:
    """Of `count` records, the `ranked` ones with the lowest hashes.

    A sample gives one record at most, since its tiles or frames say much the same.
    """

    count: int = 0
    ranked: list[tuple[float, StoredRecord]] = field(default_factory=list)

    @classmethod
    def of(cls, records: Collection[StoredRecord]) -> Draw:
        keys = [(each.entry.sample_key, each.entry.key) for each in records]
        listed = list(records)
        return cls(len(keys), [(rank, listed[at]) for rank, at in _lowest(keys, MOST_DRAWN)])

    @classmethod
    def in_index(cls, index: Index, positions: Sequence[int], most: int = MOST_DRAWN) -> Draw:
        pieces, keys = index.filled(index.id_hashes.get("piece")), index.keys
        named = [
            (keys[n][: -len(pieces[n]) - 1] if pieces[n] else keys[n], keys[n]) for n in positions
        ]
        lowest = _lowest(named, most)
        records = records_in(index, [positions[at] for _, at in lowest])
        return cls(len(named), list(zip((rank for rank, _ in lowest), records, strict=True)))

    @classmethod
    def in_shards(cls, folder: DatasetFolder, shards: Sequence[Shard]) -> Draw:
        """Of many shards, it reads a few that lie evenly among the records."""
        total, chosen = sum(each.records for each in shards), _spread(shards)
        draw = cls()
        for index, weight in zip(folder.indexes(chosen), chosen.values(), strict=True):
            own = cls.in_index(index, range(len(index.keys)))
            # A shard that stands for others gives more, as those would have had low hashes too.
            draw += cls(0, [(rank / weight, record) for rank, record in own.ranked])
        return cls(total, draw.ranked)

    def __iadd__(self, other: Draw) -> Self:
        self.count += other.count
        both = self.ranked + other.ranked
        self.ranked = heapq.nsmallest(MOST_DRAWN, both, operator.itemgetter(0))
        return self

    def without(self, sample_keys: Collection[str]) -> Draw:
        kept = [each for each in self.ranked if each[1].entry.sample_key not in sample_keys]
        return Draw(self.count - (len(self.ranked) - len(kept)), kept)

    @property
    def records(self) -> list[StoredRecord]:
        return [record for _, record in self.ranked]


@dataclasses.dataclass
class Drawn:
    """The records that are new, and the others, in the shards at `paths`."""

    new: Draw = field(default_factory=Draw)
    staying: Draw = field(default_factory=Draw)
    paths: set[str] = field(default_factory=set)

    def __iadd__(self, other: Drawn) -> Self:
        self.new += other.new
        self.staying += other.staying
        self.paths |= other.paths
        return self

    @classmethod
    def in_index(cls, index: Index, new_keys: Collection[str], share: float = 1) -> Drawn:
        """`share` is that of the version's records which the shard holds."""
        new = [n for n, key in enumerate(index.keys) if key in new_keys]
        staying = [n for n, key in enumerate(index.keys) if key not in new_keys]
        most = min(MOST_DRAWN, int(3 * MOST_DRAWN * share) + 5)
        draws = Draw.in_index(index, new), Draw.in_index(index, staying, most)
        return cls(*draws, {index.shard["path"]})


def _lowest(keys: Iterable[tuple[str, str]], most: int) -> list[tuple[float, int]]:
    """The ranks and positions of the records to draw, given each one's sample and own key."""
    ranked = []
    for sample, run in itertools.groupby(enumerate(keys), lambda each: each[1][0]):
        first, *others = run
        position = min(first, *others, key=lambda e: _rank(e[1][1]))[0] if others else first[0]
        ranked.append((_rank(sample), position))
    return heapq.nsmallest(most, ranked)


def _spread(shards: Sequence[Shard]) -> dict[Shard, float]:
    """The shards to read, and how many records each of their records stands for."""
    ends = list(itertools.accumulate(each.records for each in shards))
    if not ends or (ends[-1] <= _MOST_INDEXED and len(shards) <= _MOST_INDEXES):
        return dict.fromkeys(shards, 1.0)
    count = max(2, min(_MOST_INDEXES, _MOST_INDEXED // max(each.records for each in shards)))
    step = ends[-1] / count
    chosen: dict[Shard, float] = {}
    for number in range(count):
        shard = shards[bisect.bisect(ends, (number + 0.5) * step)]
        chosen[shard] = chosen.get(shard, 0) + step / shard.records
    return chosen
