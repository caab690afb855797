"""The records of some shards, by position."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..dataset.index import Index
from ..dataset.manifest import Shard
from ..dataset.records import decode_record, payload_of
from .epochs import Positions
from .opened_version import OpenedVersion

# The feature that says which of several datasets a record is from.
ORIGIN = "origin"
_LONGEST_RUN = 16 << 20


class Chosen(NamedTuple):
    """A shard of the dataset at `origin`: all of it, or the records at `positions`."""

    member: OpenedVersion
    shard: Shard
    origin: int = 0
    positions: Positions | None = None

    @property
    def records(self) -> int:
        return self.shard.records if self.positions is None else len(self.positions)

    @property
    def path(self) -> str:
        return self.member.folder.path(self.shard.path)

    def read_index(self) -> Index:
        with self.member.explaining_loss():
            return self.member.folder.index(self.shard.index_path)

    def of(self, column: Sequence[Any]) -> Sequence[Any]:
        """The chosen entries of one of the index's columns."""
        return (
            column if self.positions is None else [column[position] for position in self.positions]
        )

    @contextlib.contextmanager
    def reading(self, offset: int) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, ValueError, IndexError) as error:
            fault = (
                "is missing"
                if isinstance(error, FileNotFoundError)
                else f"is damaged at byte {offset}: {error}"
            )
            with self.member.explaining_loss():
                raise self.member.folder.damaged(self.shard.path, fault) from error


class Place(NamedTuple):
    """`number` is that of the shard among those chosen."""

    number: int
    offset: int
    length: int


class Records:
    """It holds no open file, so it can be pickled, forked and shared between threads."""

    def __init__(self, shards: Sequence[Chosen]) -> None:
        self.shards = shards
        self._starts = np.array([0, *itertools.accumulate(each.records for each in shards)])
        self._places: dict[int, Positions] = {}

    def __len__(self) -> int:
        return int(self._starts[-1])

    def keys(self) -> list[str]:
        return [key for each in self.shards for key in each.of(each.read_index().keys)]

    def places(self, positions: Positions) -> list[list[int]]:
        """The fields of each one's `Place`."""
        numbers = np.searchsorted(self._starts, positions, "right") - 1
        found = np.stack([numbers] * 3, 1)
        for number in set(numbers.tolist()):
            if number not in self._places:
                index = (chosen := self.shards[number]).read_index()
                self._places[number] = np.stack(
                    [chosen.of(index.offsets), chosen.of(index.lengths)], 1
                )
            rows = numbers == number
            found[rows, 1:] = self._places[number][positions[rows] - self._starts[number]]
        return found.tolist()  # type: ignore[no-any-return]

    def payloads(self, positions: Positions) -> list[tuple[Chosen, int, memoryview]]:
        """Each one's shard, offset and checked Example. Neighbours are read with one request."""
        runs: list[list[Place]] = []
        for place in sorted(set(map(Place._make, places := self.places(positions)))):
            last = runs[-1][-1] if runs else None
            if not (
                last
                and (last.number, last.offset + last.length) == place[:2]
                and place.offset - runs[-1][0].offset < _LONGEST_RUN
            ):
                runs.append([])
            runs[-1].append(place)
        folder = self.shards[0].member.folder if runs else None
        found = (
            dict(
                itertools.chain.from_iterable(folder.storage.map(self._read_run, runs, folder.root))
            )
            if folder
            else {}
        )
        return [
            (self.shards[number], offset, found[number, offset]) for number, offset, _ in places
        ]

    def decoded(self, positions: Positions, names: Sequence[str]) -> list[dict[str, Any]]:
        records = []
        for chosen, offset, payload in self.payloads(positions):
            schema = chosen.member.manifest.schema
            with chosen.reading(offset):
                values = decode_record(
                    payload, {name: schema[name] for name in names if name in schema}
                )
            for name in values:
                if schema[name].holds_classes:
                    values[name] = chosen.member.renumbered(values[name])
            records.append(
                {**values, ORIGIN: np.int64(chosen.origin)} if len(values) < len(names) else values
            )
        return records

    def _read_run(self, run: list[Place]) -> list[tuple[tuple[int, int], memoryview]]:
        chosen, start = self.shards[run[0].number], run[0].offset
        with chosen.reading(start):
            data = memoryview(
                chosen.member.folder.storage.read_range(
                    chosen.path, start, run[-1].offset + run[-1].length - start
                )
            )
        found = []
        for number, offset, length in run:
            with chosen.reading(offset):
                found.append(
                    (
                        (number, offset),
                        payload_of(
                            data[offset - start : offset - start + length],
                            chosen.member.manifest.gzip,
                        ),
                    )
                )
        return found
