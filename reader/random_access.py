"""Random access to records, through the shards' indexes."""

from __future__ import annotations

import bisect
import itertools
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
import numpy.typing as npt

from ..dataset.errors import DamageError
from ..dataset.manifest import Shard
from ..dataset.records import decode_record, payload_of
from .opened_version import OpenedVersion


class _Places(NamedTuple):
    offsets: npt.NDArray[np.int64]
    lengths: npt.NDArray[np.int64]


class RandomAccess:
    """`source[3]` and `source["cat/1.jpg"]` give a dict of NumPy values; text is bytes.

    Indices follow the order of an unshuffled `load`. It holds no open file, so it can be
    pickled, forked and shared between threads.
    """

    def __init__(self, shards: list[tuple[OpenedVersion, Shard]], features: list[str]) -> None:
        self._shards = shards
        self._features = features
        self._starts = [0, *itertools.accumulate(shard.records for _, shard in shards)]
        self._places: dict[int, _Places] = {}
        self._positions: dict[str, int] | None = None

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self[position] for position in range(len(self)))

    def __repr__(self) -> str:
        # Grain compares this when it restores a checkpoint, so it names the data and no address.
        checksums = "".join(shard.checksum[:8] for _, shard in self._shards[:4])
        return f"Source(records={len(self)}, shards={len(self._shards)}:{checksums})"

    def __getitem__(self, index: SupportsIndex | str | bytes) -> dict[str, Any]:
        position = self._position_of(index)
        number = bisect.bisect_right(self._starts, position) - 1
        try:
            return self._read(number, position)
        except DamageError:
            with self._shards[number][0].explaining_loss():
                raise

    def _read(self, number: int, position: int) -> dict[str, Any]:
        member, shard = self._shards[number]
        folder, schema = member.folder, member.manifest.schema
        if number not in self._places:
            stored = folder.index(shard.index_path)
            self._places[number] = _Places(np.array(stored.offsets), np.array(stored.lengths))
        offset, length = (
            int(column[position - self._starts[number]]) for column in self._places[number]
        )
        try:
            data = folder.storage.read_range(folder.path(shard.path), offset, length)
            payload = payload_of(data, member.manifest.gzip)
            values = decode_record(payload, {name: schema[name] for name in self._features})
        except FileNotFoundError as error:
            raise folder.damaged(shard.path, "is missing") from error
        except ValueError as error:
            raise folder.damaged(shard.path, f"is damaged at byte {offset}: {error}") from error
        for name in self._features:
            if schema[name].holds_classes:
                values[name] = np.array([*member.class_ids, -1], np.int64)[values[name]]
        return values

    def keys(self) -> list[str]:
        return [
            key
            for member, shard in self._shards
            for key in member.folder.index(shard.index_path).keys
        ]

    def _position_of(self, index: SupportsIndex | str | bytes) -> int:
        if isinstance(index, (str, bytes)):
            if self._positions is None:
                # Of equal keys in merged datasets, the first wins.
                self._positions = {key: i for i, key in reversed(list(enumerate(self.keys())))}
            key = index.decode("utf-8", "surrogateescape") if isinstance(index, bytes) else index
            return self._positions[key]
        position = operator.index(index)
        if not -len(self) <= position < len(self):
            raise IndexError(f"There are {len(self)} records, so there is no record {position}.")
        return position % len(self)
