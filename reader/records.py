"""The records of some shards, by position."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..dataset.brief_index import BriefIndex
from ..dataset.features import Feature
from ..dataset.folder import DatasetFolder
from ..dataset.index import Index
from ..dataset.manifest import Shard
from ..dataset.records import decode_record, payload_of
from .cache import CachedShards, CachedStorage
from .epochs import Positions
from .opened_version import OpenedVersion

# The feature that says which of several datasets a record is from.
ORIGIN = "origin"
_LONGEST_RUN = 16 << 20
# Below this, a request's time is mostly latency, and takes little from the cache's downloads.
_SHORT_RUN = 1 << 20
_POSITIONS_LOOKED_AT = 1 << 16
_DAMAGE = (FileNotFoundError, ValueError, IndexError)
# By a shard's path, the offset and length of each of its records.
Places = dict[str, Positions]


class Chosen(NamedTuple):
    """A shard of the dataset at `origin`: all of it, or the records at `positions`.

    `in_fold` is the split that a fold gives them.
    """

    member: OpenedVersion
    shard: Shard
    origin: int = 0
    positions: Positions | None = None
    in_fold: str | None = None

    @property
    def split(self) -> str:
        return self.in_fold or self.shard.split

    @property
    def records(self) -> int:
        return self.shard.records if self.positions is None else len(self.positions)

    @property
    def path(self) -> str:
        return self.member.folder.path(self.shard.path)

    def read_index(self) -> Index:
        with self.member.explaining_loss():
            return self.member.folder.index(self.shard.index_path)

    def read_brief_index(self) -> BriefIndex:
        with self.member.explaining_loss():
            return self.member.folder.brief_index(self.shard.index_path)

    def of(self, column: Sequence[Any]) -> Sequence[Any]:
        """The chosen entries of one of the index's columns."""
        return column if self.positions is None else [column[n] for n in self.positions.tolist()]

    def refuse(self, error: Exception, offset: int) -> NoReturn:
        is_missing = isinstance(error, FileNotFoundError)
        fault = "is missing" if is_missing else f"is damaged at byte {offset}: {error}"
        with self.member.explaining_loss():
            raise self.member.folder.damaged(self.shard.path, fault) from error


class Place(NamedTuple):
    """`number` is that of the shard among those chosen."""

    number: int
    offset: int
    length: int


# A record's shard, offset and checked Example.
Payload = tuple[Chosen, int, memoryview]
# Payloads, each after its shard's number and its offset.
_Found = list[tuple[tuple[int, int], memoryview]]


class Records:
    """It can be pickled, forked and shared between threads."""

    def __init__(self, shards: Sequence[Chosen], known: Places) -> None:
        self.shards, self._known = shards, known
        self.paths = [each.path for each in shards]
        self._starts = np.array([0, *itertools.accumulate(each.records for each in shards)])
        self._places: dict[int, Positions] = {}
        wanted = {n: (c.member.cache, c.shard) for n, c in enumerate(shards) if c.member.cache}
        self.cache = CachedShards(wanted) if wanted else None

    def __len__(self) -> int:
        return int(self._starts[-1])

    def keys(self) -> list[str]:
        return [key for each in self.shards for key in each.of(each.read_brief_index().keys)]

    def folder_of(self, number: int) -> DatasetFolder:
        """That of a shard, through which the shard opens from the cache."""
        chosen = self.shards[number]
        folder, own = chosen.member.folder, {chosen.path: (number, chosen.shard.checksum)}
        if not (self.cache and chosen.member.cache):
            return folder
        settings = folder.storage.s3_settings, folder.storage.secrets_name
        return DatasetFolder(folder.root, CachedStorage(*settings, cache=self.cache, shards=own))

    def positions_in(self, number: int) -> Positions:
        return np.arange(self._starts[number], self._starts[number + 1])

    def start_epoch(self, positions: Positions) -> None:
        """Tells the cache what will be read, and in which order."""
        if self.cache:
            some = positions[:: len(positions) // _POSITIONS_LOOKED_AT + 1]
            numbers, firsts = np.unique(self._starts.searchsorted(some, "right") - 1, True)
            self.cache.start_epoch(numbers[firsts.argsort()].tolist())

    def places(self, positions: Positions) -> Positions:
        """A row for each, with the fields of its `Place`."""
        numbers = self._starts.searchsorted(positions, "right") - 1
        found = np.stack([numbers] * 3, 1)
        distinct = set(numbers.tolist())
        if unknown := [n for n in distinct if self.paths[n] not in self._known]:
            self._in_parallel(self._places_in, unknown)
        for number in distinct:
            rows = numbers == number
            found[rows, 1:] = self._places_in(number)[positions[rows] - self._starts[number]]
        return found

    def _places_in(self, number: int) -> Positions:
        if number not in self._places:
            chosen, path = self.shards[number], self.paths[number]
            if path not in self._known:
                index = chosen.read_brief_index()
                self._known[path] = np.stack([index.offsets, index.lengths], 1)
            known = self._known[path]
            self._places[number] = known if chosen.positions is None else known[chosen.positions]
        return self._places[number]

    def payloads(self, positions: Positions) -> list[Payload]:
        """Neighbours are read with one request."""
        if len(positions) == 1:
            number = int(self._starts.searchsorted(positions[0], "right")) - 1
            offset, length = self._places_in(number)[positions[0] - self._starts[number]].tolist()
            run = [Place(number, offset, length)]
            ((_, payload),) = self._read_cached(run) or self._read_run(run)
            return [(self.shards[number], offset, payload)]
        places, found = self.places(positions).tolist(), dict[tuple[int, int], memoryview]()
        uncached = []
        for run in _runs(sorted(set(map(Place._make, places)))):
            if cached := self._read_cached(run):
                found.update(cached)
            else:
                uncached.append(run)
        if uncached:
            found.update(itertools.chain(*self._in_parallel(self._read_run, uncached)))
        return [(self.shards[n], offset, found[n, offset]) for n, offset, _ in places]

    def decoded(self, positions: Positions, names: Sequence[str]) -> list[dict[str, Any]]:
        return [values_in(each, names) for each in self.payloads(positions)]

    def _in_parallel(self, function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        folder = self.shards[0].member.folder
        return list(folder.storage.map(function, items, folder.root))

    def _read_cached(self, run: list[Place]) -> _Found | None:
        """A damaged copy is fetched again. If that one fails too, the bucket has the last word."""
        if not self.cache:
            return None
        (number, start, _), size = run[0], _size_of(run)
        for _ in range(2):
            if not (file := self.cache.open(number, patient=size >= _SHORT_RUN)):
                break
            with file:
                try:
                    data = memoryview(os.pread(file.fileno(), size, start))
                    return [self._payload(data, start, place) for place in run]
                except (OSError, *_DAMAGE):
                    self.cache.discard(number, file)
        return None

    def _read_run(self, run: list[Place]) -> _Found:
        place, found = run[0], []
        chosen, start = self.shards[place.number], place.offset
        try:
            read_range = chosen.member.folder.storage.read_range
            data = memoryview(read_range(self.paths[place.number], start, _size_of(run)))
            for place in run:
                found.append(self._payload(data, start, place))
        except _DAMAGE as error:
            chosen.refuse(error, place.offset)
        return found

    def _payload(
        self, data: memoryview, start: int, place: Place
    ) -> tuple[tuple[int, int], memoryview]:
        """`data` are the shard's bytes from `start` on."""
        number, offset, length = place
        stored = data[offset - start : offset - start + length]
        return (number, offset), payload_of(stored, self.shards[number].member.manifest.gzip)


def values_in(
    record: Payload,
    names: Sequence[str],
    decode: Callable[[memoryview, Mapping[str, Feature]], dict[str, Any]] = decode_record,
) -> dict[str, Any]:
    chosen, offset, payload = record
    schema = chosen.member.manifest.schema
    try:
        values = decode(payload, {name: schema[name] for name in names if name in schema})
    except _DAMAGE as error:
        chosen.refuse(error, offset)
    for name in values:
        if schema[name].holds_classes:
            values[name] = chosen.member.renumbered(values[name])
    if len(values) < len(names):
        values[ORIGIN] = np.int64(chosen.origin)
    return values


def _size_of(run: list[Place]) -> int:
    return run[-1].offset + run[-1].length - run[0].offset


def _runs(places: list[Place]) -> list[list[Place]]:
    """Groups sorted places that follow one another in a shard."""
    runs, end = list[list[Place]](), None
    for place in places:
        if place[:2] != end or place.offset - runs[-1][0].offset >= _LONGEST_RUN:
            runs.append([])
        runs[-1].append(place)
        end = (place.number, place.offset + place.length)
    return runs
