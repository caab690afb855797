"""Reads the small values of many records from their shard, and checks every record."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from isal import isal_zlib

from ...dataset.features import Tensor
from ...dataset.framing import HEAD_SIZE, check_all
from ...dataset.index_values import Cell
from ...dataset.pixels import Array
from ...dataset.protos.columns import read_first_columns
from ...dataset.protos.wire import read_example
from ...dataset.records import payload_of
from ..records import Chosen

_BYTES_AT_ONCE = 4 << 20
# Reading over a gap of this size costs less than another request.
_SHORT_GAP = 256 << 10
_DAMAGE = (ValueError, LookupError, isal_zlib.error)


def cells_in_records(
    chosen: Chosen, offsets: Array, lengths: Array, counts: Mapping[str, Array]
) -> dict[str, list[Cell]]:
    """`counts` names the features to read, each with its number of values in each record."""
    columns: dict[str, list[Cell]] = {name: [] for name in counts}
    for run in _runs(offsets, lengths):
        for name, cells in _read_run(chosen, offsets[run], lengths[run], list(counts)).items():
            columns[name] += cells
    for name, cells in columns.items():
        if isinstance(feature := chosen.member.manifest.schema[name], Tensor):
            sizes = (counts[name] * np.dtype(feature.dtype).itemsize).tolist()
            columns[name] = _contents(cells, sizes)  # type: ignore[arg-type]
    return columns


def _contents(tensors: list[bytes], sizes: list[int]) -> list[Cell]:
    return [each[-size:] if size else b"" for each, size in zip(tensors, sizes, strict=True)]


def _runs(offsets: Array, lengths: Array) -> Iterator[slice]:
    """The records that are read with one request."""
    gaps = offsets[1:] - (offsets + lengths)[:-1]
    ends = (gaps > _SHORT_GAP) | (np.diff(offsets // _BYTES_AT_ONCE) > 0)
    edges = [0, *(np.flatnonzero(ends) + 1).tolist(), len(offsets)]
    return itertools.starmap(slice, itertools.pairwise(edges))


def _read_run(
    chosen: Chosen, offsets: Array, lengths: Array, names: Sequence[str]
) -> Mapping[str, Sequence[Cell]]:
    start, gzip = int(offsets[0]), chosen.member.manifest.gzip
    starts, ends = (offsets - start).tolist(), (offsets + lengths - start).tolist()
    try:
        data = chosen.member.folder.storage.read_range(chosen.path, start, ends[-1])
    except FileNotFoundError as error:
        chosen.refuse(error, start)
    stored = list(map(data.__getitem__, map(slice, starts, ends)))
    try:
        return _all_at_once(stored, gzip, names)
    except _DAMAGE:
        # Either the features differ in their order, or one of the records is to blame.
        pass
    columns: dict[str, list[Cell]] = {name: [] for name in names}
    for offset, record in zip(offsets.tolist(), stored, strict=True):
        try:
            values = read_example(payload_of(record, gzip))
            for name in names:
                value = values[name]
                columns[name].append(value if isinstance(value, int) else bytes(value))
        except _DAMAGE as error:
            chosen.refuse(error, offset)
    return columns


def _all_at_once(stored: list[bytes], gzip: bool, names: Sequence[str]) -> dict[str, list[Cell]]:
    framed = list(map(isal_zlib.decompressobj(-15).decompress, stored)) if gzip else stored
    check_all(framed)
    examples = [each[HEAD_SIZE:-4] for each in framed]
    order = list(read_example(examples[0]))
    columns = read_first_columns(examples, max(map(order.index, names)) + 1)
    return {
        name: cells.tolist() if isinstance(cells := columns[name], np.ndarray) else [*cells]
        for name in names
    }
