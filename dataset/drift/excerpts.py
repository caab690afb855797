"""Reads a few thousand values of each feature of a record, at a cost that does not grow with it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Collection, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from ..features import EncodedPicture, Feature, Tensor
from ..features.base import stored_bytes
from ..folder import DatasetFolder
from ..framing import HEAD_SIZE
from ..index import Entry
from ..manifest import Manifest
from ..pixels import Array, with_channels
from ..protos import wire
from ..records import payload_of
from ..stored_records import StoredRecord

_RUNS, _RUN_LENGTH = 32, 384
# A longer record is read in parts, and so without its checksum.
_LONGEST_READ = 2 << 20
_GOLDEN_RATIO = 0.6180339887
_SMALLEST_SIDE = 48


class Excerpt(NamedTuple):
    """The `values` at some `positions` of a flattened array of this `shape`."""

    positions: Array
    values: Array
    shape: tuple[int, ...]


def effort_for(entry: Entry, gzip: bool) -> int:
    """Roughly the nanoseconds that a record's excerpts take."""
    decoded = [
        math.prod(shape) * (1 if kind == EncodedPicture.kind else np.dtype(dtype).itemsize)
        for _, kind, dtype, shape in entry.signature
        if kind in (EncodedPicture.kind, "clip", "packed") or (gzip and kind == Tensor.kind)
    ]
    return 8 * entry.length + sum(decoded) // 4 if decoded else min(entry.length, _LONGEST_READ)


def excerpts_of(
    folder: DatasetFolder, manifest: Manifest, record: StoredRecord, names: Collection[str]
) -> dict[str, Excerpt]:
    """Empty if the record is damaged, which is for `verify` to report."""
    shapes = {name: tuple(shape) for name, _, _, shape in record.entry.signature}
    with (
        contextlib.suppress(ValueError, KeyError, FileNotFoundError),
        folder.storage.open(folder.path(record.path)) as file,
    ):
        if manifest.gzip or record.entry.length <= _LONGEST_READ:
            file.seek(record.offset)
            stored = wire.read_example(payload_of(file.read(record.entry.length), manifest.gzip))
            return {name: _decoded(name, manifest.schema[name], stored) for name in names}
        places = {name: (start, end) for name, start, end in _entries_in(file, record)}
        return {
            name: _read(file, *places[name], name, manifest.schema[name], shapes[name])
            for name in names
        }
    return {}


def _entries_in(file: BinaryIO, record: StoredRecord) -> Iterator[tuple[str, int, int]]:
    """The name, start and end in the file of each feature of the record."""
    file.seek(start := record.offset + HEAD_SIZE)
    start += wire.field_span(file.read(16))[0]
    while start < record.offset + record.entry.length - 4:
        file.seek(start)
        inside, end = wire.field_span(head := file.read(1024))
        first, last = wire.field_span(head[inside:])
        yield head[inside + first : inside + last].decode(), start, start + end
        start += end


def _read(
    file: BinaryIO, start: int, end: int, name: str, feature: Feature, shape: tuple[int, ...]
) -> Excerpt:
    def read(offset: int, length: int) -> bytes:
        file.seek(offset)
        return file.read(length)

    if feature.kind == Tensor.kind and end - start > _LONGEST_READ // 4:
        size = np.dtype(feature.dtype).itemsize
        first = end - math.prod(shape) * size
        return _excerpt(
            lambda at, n: np.frombuffer(read(first + at * size, n * size), feature.dtype), shape
        )
    entry = wire.example_prefix(end - start) + read(start, end - start)
    return _decoded(name, feature, wire.read_example(entry))


def _decoded(name: str, feature: Feature, stored: dict[str, wire.StoredValue]) -> Excerpt:
    if isinstance(feature, EncodedPicture):
        array = _pixels(feature, bytes(stored_bytes(name, stored)))
    else:
        array = np.asarray(feature.decode(name, stored))
    flat = array.reshape(-1)
    return _excerpt(lambda at, count: flat[at : at + count], array.shape)


def _pixels(feature: EncodedPicture, data: bytes) -> Array:
    """A JPEG is decoded at a fraction of its size. A turn makes no difference to the figures."""
    import simplejpeg

    if not simplejpeg.is_jpeg(data):
        return feature.pixels_of(data, 1)
    small = simplejpeg.decode_jpeg(
        data, min_height=_SMALLEST_SIDE, min_width=_SMALLEST_SIDE, strict=False
    )
    return with_channels(small, feature.shape[2] or 3)


def _excerpt(read: Callable[[int, int], Array], shape: tuple[int, ...]) -> Excerpt:
    if (size := math.prod(shape)) <= 2 * _RUNS * _RUN_LENGTH:
        return Excerpt(np.arange(size), read(0, size), shape)
    # Runs at even steps could all fall on the same rows of a volume's slices.
    step, numbers = size // _RUNS, np.arange(_RUNS)
    starts = numbers * step + (numbers * _GOLDEN_RATIO % 1 * (step - _RUN_LENGTH)).astype(int)
    values = np.concatenate([read(start, _RUN_LENGTH) for start in starts.tolist()])
    return Excerpt((starts[:, None] + np.arange(_RUN_LENGTH)).ravel(), values, shape)
