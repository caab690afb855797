"""The fast way to a NumPy batch: each record's largest tensor is copied straight into its row."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, wait
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..dataset.features import Feature
from ..dataset.framing import HEAD_SIZE, check_in_parts, checked_payloads
from ..dataset.pixels import Array
from ..dataset.protos.columns import joined_examples, read_first_columns
from ..dataset.storage import is_remote
from .dense_batches import last_feature
from .epochs import Positions
from .records import Records

# From here on, reading and checksums take longer than Python does, and they release the GIL.
_LARGE_FROM_BYTES = 64 << 10
_BYTES_AT_ONCE = 2 << 20


class DirectBatches:
    def __init__(
        self, records: Records, features: Mapping[str, Feature], names: Sequence[str], last: str
    ) -> None:
        self._records, self._features, self._names, self._last = records, features, names, last
        self._origins = np.array([each.origin for each in records.shards], np.int64)
        self._members = {each.origin: each.member for each in records.shards}

    @classmethod
    def of(cls, records: Records, names: Sequence[str]) -> DirectBatches | None:
        """None unless the shards are local or cached, plain, and alike in all their shapes."""
        members = {each.origin: each.member for each in records.shards}.values()
        schemas = {member.manifest.schema for member in members}
        if len(schemas) != 1 or any(
            member.manifest.gzip or (is_remote(member.folder.root) and not member.cache)
            for member in members
        ):
            return None
        (schema,) = schemas
        last = last_feature(schema)
        is_plain = all(
            each.is_fixed and (each.is_plain or each.content_size) for each in schema.values()
        )
        fits = is_plain and last in names and not schema[last].holds_classes
        return cls(records, schema, names, last) if fits else None

    def batches_at_once(self, batch_size: int) -> int:
        """Each call has a cost of its own, which small batches share."""
        record_size = sum(each.content_size for each in self._features.values()) + 1024
        return _BYTES_AT_ONCE // max(record_size * batch_size, 1) or 1

    def read(self, positions: Positions, threads: Executor, cores: int) -> dict[str, Array] | None:
        """None if a record is damaged or in a bucket. The usual way then deals with it."""
        feature, places = self._features[self._last], self._records.places(positions)
        size, files = feature.content_size, dict[int, int]()
        opened = contextlib.ExitStack()
        try:
            for number in dict.fromkeys(places[:, 0].tolist()):
                if not (file := self._open(number)):
                    return None
                files[number] = opened.enter_context(file).fileno()
            if size < _LARGE_FROM_BYTES:
                joined, starts, rows = _read_small(files, places, size)
            else:
                heads, rows = _read_large(files, places, size, threads, cores)
                joined, starts = joined_examples(heads)
            stored = read_first_columns(joined, starts, len(self._features) - 1)
        except (OSError, ValueError, IndexError):
            return None
        finally:
            opened.close()
        origins = self._origins[places[:, 0]]
        # The one name that is not stored is the origin.
        batch = dict.fromkeys(self._names, origins)
        batch[self._last] = _tensors(rows, len(places), feature)
        for name in (batch.keys() & self._features.keys()) - {self._last}:
            batch[name] = values = _column(stored[name], self._features[name])
            if self._features[name].holds_classes:
                for origin, member in self._members.items():
                    values[origins == origin] = member.renumbered(values[origins == origin])
        return batch

    def _open(self, number: int) -> io.FileIO | None:
        records = self._records
        if records.cache and records.shards[number].member.cache:
            return records.cache.open(number, patient=False)
        return io.FileIO(records.paths[number])


def _column(values: Any, feature: Feature) -> Array:
    if feature.is_plain:
        return np.asarray(values, object if feature.dtype == "string" else np.int64)
    contents = bytearray().join([value[-feature.content_size :] for value in values])
    return _tensors(contents, len(values), feature)


def _tensors(contents: Any, count: int, feature: Feature) -> Array:
    return np.frombuffer(contents, feature.dtype).reshape(count, *(n or 0 for n in feature.shape))


def _read_large(
    files: Mapping[int, int], places: Positions, size: int, threads: Executor, cores: int
) -> tuple[list[bytes], Array]:
    """What each Example holds before its last `size` bytes, and those."""
    rows = np.empty((len(places), size), np.uint8)
    parts = (np.array_split(each, min(cores, len(places))) for each in (rows, places))
    pending = [threads.submit(_fill, files, *each) for each in zip(*parts, strict=True)]
    wait(pending)
    return [head for each in pending for head in each.result()], rows


def _fill(files: Mapping[int, int], rows: Array, places: Positions) -> list[bytes]:
    heads, tail = [], bytearray(4)
    for row, (number, offset, length) in zip(rows, places.tolist(), strict=True):
        buffer = bytearray(length - len(row) - 4)
        if os.preadv(files[number], (buffer, row, tail), offset) != length:
            raise ValueError("the shard is cut short")
        heads.append(bytes(buffer[HEAD_SIZE:]))
        check_in_parts(heads[-1], row, tail)
    return heads


def _read_small(
    files: Mapping[int, int], places: Positions, size: int
) -> tuple[bytes, Array, Array]:
    """The joined records, where each one's Example starts, and its last `size` bytes."""
    numbers, offsets, lengths = places.T.tolist()
    joined = b"".join(map(os.pread, map(files.__getitem__, numbers), lengths, offsets))
    starts, ends = checked_payloads(joined, places[:, 2])
    return joined, starts, sliding_window_view(np.frombuffer(joined, np.uint8), size)[ends - size]
