"""Records that a shard already holds: where they lie, and how they are read again."""

from __future__ import annotations

import contextlib
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from .errors import DamageError, StorageError
from .features import PackedArray, Tensor, Text, feature_of
from .features.base import stored_bytes
from .features.packed import PackedTensor
from .folder import DatasetFolder
from .index import Entry, Index
from .protos.wire import read_example
from .records import Block, intact_payload, payload_of, restored_values
from .schema import Schema
from .storage import is_remote
from .tensor_headers import Headers, TensorType

_MOST_OPEN_FILES = 64
_BLOCK_SIZE = 1 << 20
# In a bucket, to read so many unwanted bytes is faster than to make another request.
_REMOTE_GAP = 256 << 10


class StoredRecord(NamedTuple):
    """`path` is the shard's, relative to the dataset."""

    path: str
    split: str
    offset: int
    entry: Entry


def records_in(index: Index, positions: Sequence[int] | None = None) -> list[StoredRecord]:
    offsets = index.offsets if positions is None else [index.offsets[i] for i in positions]
    path, split = index.shard["path"], index.shard["split"]
    return [
        StoredRecord(path, split, offset, entry)
        for offset, entry in zip(offsets, index.entries(positions), strict=True)
    ]


def runs_in(index: Index) -> dict[str, list[StoredRecord]]:
    """The records of each sample, in the shard's order."""
    runs: dict[str, list[StoredRecord]] = {}
    for record in records_in(index):
        runs.setdefault(record.entry.sample_key, []).append(record)
    return runs


def samples_at(index: Index, positions: Sequence[int] | None = None) -> list[list[StoredRecord]]:
    """The records of the samples at these positions among the shard's samples, or of all."""
    if "piece" not in index.id_hashes:
        return [[record] for record in records_in(index, positions)]
    runs = list(runs_in(index).values())
    return runs if positions is None else [runs[position] for position in positions]


class FetchedRecords:
    """Records that were read together, in few requests. `headers` are those of their tensors."""

    def __init__(self) -> None:
        self.headers: dict[TensorType, bytes] = {}
        self._bytes: dict[tuple[str, int], memoryview] = {}

    def read(self, folder: DatasetFolder, records: Iterable[StoredRecord]) -> None:
        gap, most = (_REMOTE_GAP, 8 * _BLOCK_SIZE) if is_remote(folder.root) else (0, _BLOCK_SIZE)
        runs: list[list[StoredRecord]] = []
        for record in sorted(records, key=lambda each: (each.path, each.offset)):
            run = runs[-1] if runs and runs[-1][0].path == record.path else None
            if run and record.offset <= min(_end_of(run[-1]) + gap, run[0].offset + most):
                run.append(record)
            else:
                runs.append([record])

        def read_run(run: list[StoredRecord]) -> None:
            path, start = run[0].path, run[0].offset
            with contextlib.suppress(OSError, StorageError):
                data = folder.storage.read_range(folder.path(path), start, _end_of(run[-1]) - start)
                for each in run:
                    own = slice(each.offset - start, _end_of(each) - start)
                    self._bytes[path, each.offset] = memoryview(data)[own]

        list(folder.storage.map(read_run, runs, folder.root))

    def values(self, record: StoredRecord) -> dict[str, Any]:
        """Values that encode to this very record, and share its bytes.

        Raises KeyError if it could not be read, and ValueError if it is damaged.
        """
        data, entry = self._bytes[record.path, record.offset], record.entry
        stored = read_example(intact_payload(data, record.path.endswith(".gz"), entry.crc))
        values: dict[str, Any] = {}
        for described in entry.signature:
            name, kind, dtype, shape = described
            if kind == Text.kind:
                values[name] = str(stored_bytes(name, stored), "utf-8", "surrogateescape")
            elif kind == Tensor.kind:
                values[name] = self._array(stored_bytes(name, stored), dtype, shape)
            elif kind == PackedTensor.kind:
                plain = memoryview(zlib.decompress(stored_bytes(name, stored)))
                values[name] = PackedArray(self._array(plain, dtype, shape))
            else:
                values[name] = feature_of(described).restore(name, stored, shape)
        return values

    def _array(self, tensor: memoryview, dtype: str, shape: tuple[int, ...]) -> Any:
        start = len(tensor) - math.prod(shape) * np.dtype(dtype).itemsize
        self.headers[dtype, shape] = bytes(tensor[:start])
        return np.frombuffer(tensor[start:], dtype).reshape(shape)


def _end_of(record: StoredRecord) -> int:
    return record.offset + record.entry.length


class RecordReader(contextlib.ExitStack):
    """Keeps the shards open that it last read. A damaged record is a DamageError."""

    def __init__(self, folder: DatasetFolder, gzip: bool) -> None:
        super().__init__()
        self._folder, self._gzip = folder, gzip
        self._files: dict[str, BinaryIO] = {}

    def copy(self, record: StoredRecord) -> Block:
        return next(self.copy_all([record]))

    def copy_all(self, records: Iterable[StoredRecord]) -> Iterator[Block]:
        """In blocks of about a megabyte."""
        block, size = Block(self._gzip), 0
        for record in records:
            try:
                block.add_stored(self._read(record), record.entry)
            except (ValueError, FileNotFoundError) as error:
                raise self._damaged(record, error) from error
            if (size := size + record.entry.length) >= _BLOCK_SIZE:
                yield block
                block, size = Block(self._gzip), 0
        if block.entries:
            yield block

    def values(self, record: StoredRecord, schema: Schema) -> dict[str, Any]:
        with self._reading(record) as stored:
            return restored_values(payload_of(stored, self._gzip), schema, record.entry.signature)

    def decoded(self, record: StoredRecord, name: str, schema: Schema) -> Any:
        """One feature, as a reader gets it."""
        with self._reading(record) as stored:
            return schema[name].decode(name, read_example(payload_of(stored, self._gzip)))

    def headers(self, record: StoredRecord) -> Headers:
        """Those of its plain tensors."""
        with self._reading(record) as stored:
            values = read_example(payload_of(stored, self._gzip))
        return {
            (dtype, shape): bytes(
                (data := stored_bytes(name, values))[
                    : len(data) - Tensor(dtype, shape).content_size
                ]
            )
            for name, kind, dtype, shape in record.entry.signature
            if kind == Tensor.kind
        }

    def is_whole(self, record: StoredRecord) -> bool:
        try:
            return bool(self.copy(record))
        except DamageError:
            return False

    def crc(self, record: StoredRecord) -> int:
        """0 for a damaged record, which then equals no other."""
        try:
            return record.entry.crc or self.copy(record).entries[0].crc
        except DamageError:
            return 0

    @contextlib.contextmanager
    def _reading(self, record: StoredRecord) -> Iterator[bytes]:
        try:
            yield self._read(record)
        except (ValueError, FileNotFoundError) as error:
            raise self._damaged(record, error) from error

    def _read(self, record: StoredRecord) -> bytes:
        folder, files, path = self._folder, self._files, record.path
        if path not in files:
            if len(files) >= _MOST_OPEN_FILES:
                files.pop(next(iter(files))).close()
            files[path] = self.enter_context(folder.storage.open(folder.path(path)))
        files[path].seek(record.offset)
        return files[path].read(record.entry.length)

    def _damaged(self, record: StoredRecord, error: Exception) -> DamageError:
        return self._folder.damaged(record.path, f"is damaged at {record.entry.key}: {error}")
