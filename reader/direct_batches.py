"""The fast way to a NumPy batch: each record's largest tensor is read straight into its row."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from ..dataset.features import Feature
from ..dataset.framing import HEAD_SIZE, is_whole_in_parts
from ..dataset.pixels import Array
from ..dataset.storage import is_remote
from ..dataset.wire import read_before_last
from .dense_batches import last_feature
from .epochs import Positions
from .records import Records

# From here on, reading and checksums take longer than Python does, and they release the GIL.
_THREADS_FROM_BYTES = 64 << 10


class DirectBatches:
    def __init__(
        self, records: Records, features: Mapping[str, Feature], names: Sequence[str], last: str
    ) -> None:
        self._records, self._features, self._names, self._last = records, features, names, last

    @classmethod
    def of(cls, records: Records, names: Sequence[str]) -> DirectBatches | None:
        """None unless the shards are local and plain, and alike in all their shapes."""
        members = {each.origin: each.member for each in records.shards}.values()
        schemas = {member.manifest.schema for member in members}
        if len(schemas) != 1 or any(
            member.manifest.gzip or is_remote(member.folder.root) for member in members
        ):
            return None
        (schema,) = schemas
        last = last_feature(schema)
        is_plain = all(
            each.is_fixed and (each.is_plain or each.content_size) for each in schema.values()
        )
        return (
            cls(records, schema, names, last)
            if is_plain and last in names and not schema[last].holds_classes
            else None
        )

    def read(self, positions: Positions, threads: Executor, cores: int) -> dict[str, Array] | None:
        """None if a record is damaged. The usual way then says how."""
        feature, places = self._features[self._last], self._records.places(positions)
        tensors = np.empty((len(places), *(size or 0 for size in feature.shape)), feature.dtype)
        rows = tensors.reshape(len(places), -1).view(np.uint8)
        parts = min(cores, len(places)) if feature.content_size >= _THREADS_FROM_BYTES else 1
        bounds = [
            slice(len(places) * n // parts, len(places) * (n + 1) // parts) for n in range(parts)
        ]
        others = [threads.submit(self._fill, rows[span], places[span]) for span in bounds[1:]]
        stored = self._fill(rows[bounds[0]], places[bounds[0]]) + [
            each for other in others for each in other.result()
        ]
        if None in stored:
            return None
        shards = self._records.shards
        origins = np.array([shards[place[0]].origin for place in places], np.int64)
        batch = {
            name: tensors
            if name == self._last
            else self._column(name, stored)
            if name in self._features
            else origins
            for name in self._names
        }
        for member_origin, member in {each.origin: each.member for each in shards}.items():
            for name in batch.keys() & self._features.keys():
                if self._features[name].holds_classes:
                    batch[name][origins == member_origin] = member.renumbered(
                        batch[name][origins == member_origin]
                    )
        return batch

    def _column(self, name: str, stored: list[Any]) -> Array:
        feature, key = self._features[name], name.encode()
        values = [each[key] for each in stored]
        if feature.is_plain:
            return np.array(values, object if feature.dtype == "string" else np.int64)
        contents = bytearray().join([value[-feature.content_size :] for value in values])
        return np.frombuffer(contents, feature.dtype).reshape(
            len(values), *(size or 0 for size in feature.shape)
        )

    def _fill(self, rows: Array, places: list[list[int]]) -> list[Any]:
        """Each record's other values."""
        files: dict[int, int] = {}
        found: list[Any] = []
        tail, size = bytearray(4), rows.shape[1]
        try:
            for row, (number, offset, length) in zip(rows, places, strict=True):
                if number not in files:
                    files[number] = os.open(self._records.shards[number].path, os.O_RDONLY)
                buffer = bytearray(length - size - 4)
                is_there = os.preadv(files[number], (buffer, row, tail), offset) == length
                head = bytes(buffer)
                found.append(
                    read_before_last(head, HEAD_SIZE)
                    if is_there and is_whole_in_parts(head, row, tail)
                    else None
                )
        except (OSError, ValueError):
            found.append(None)
        finally:
            for descriptor in files.values():
                os.close(descriptor)
        return found
