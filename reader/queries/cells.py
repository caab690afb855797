"""Reads the small values of many records from their shard, and checks every record."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from isal import isal_zlib

from ...dataset.features import Tensor
from ...dataset.framing import checked_payloads
from ...dataset.index_values import Cell
from ...dataset.pixels import Array
from ...dataset.protos.columns import locate_first_columns
from ...dataset.protos.wire import read_example
from ...dataset.records import payload_of
from ..records import Chosen

_BYTES_AT_ONCE = 4 << 20
# Reading over a gap of this size costs less than another request.
_SHORT_GAP = 256 << 10
_SHORT_RECORD = 512
_DAMAGE = (ValueError, LookupError, isal_zlib.error, zlib.error)
# By feature, how many bytes at the end of each stored value are wanted. None stands for all.
_Wanted = Mapping[str, Array | None]


def cell_array(cells: Sequence[Cell]) -> Any:
    """Takes at least one."""
    return pa.array(cells, pa.int64() if isinstance(cells[0], int) else pa.large_binary())


def cells_in_records(
    chosen: Chosen, offsets: Array, lengths: Array, counts: Mapping[str, Array]
) -> dict[str, Any]:
    """A `cell_array` for each feature in `counts`, which has its number of values by record."""
    schema, parts = chosen.member.manifest.schema, []
    # A tensor's values are its last bytes.
    sizes = {
        name: each * np.dtype(schema[name].dtype).itemsize
        for name, each in counts.items()
        if isinstance(schema[name], Tensor)
    }
    for run in _runs(offsets, lengths):
        wanted = {name: sizes[name][run] if name in sizes else None for name in counts}
        parts.append(_read_run(chosen, offsets[run], lengths[run], wanted))
    return {name: pa.concat_arrays([each[name] for each in parts]) for name in counts}


def _runs(offsets: Array, lengths: Array) -> Iterator[slice]:
    """The records that are read with one request."""
    gaps = offsets[1:] - (offsets + lengths)[:-1]
    ends = (gaps > _SHORT_GAP) | (np.diff(offsets // _BYTES_AT_ONCE) > 0)
    edges = [0, *(np.flatnonzero(ends) + 1).tolist(), len(offsets)]
    return itertools.starmap(slice, itertools.pairwise(edges))


def _read_run(chosen: Chosen, offsets: Array, lengths: Array, wanted: _Wanted) -> dict[str, Any]:
    start, gzip = int(offsets[0]), chosen.member.manifest.gzip
    starts, ends = (offsets - start).tolist(), (offsets + lengths - start).tolist()
    try:
        data = chosen.member.folder.storage.read_range(chosen.path, start, ends[-1])
    except FileNotFoundError as error:
        chosen.refuse(error, start)
    stored = list(map(data.__getitem__, map(slice, starts, ends)))
    try:
        return _all_at_once(stored, gzip, wanted)
    except _DAMAGE:
        # Either the features differ in their order, or one of the records is to blame.
        pass
    columns: dict[str, list[Cell]] = {name: [] for name in wanted}
    for number, record in enumerate(stored):
        try:
            values = read_example(payload_of(record, gzip))
            for name, sizes in wanted.items():
                value = values[name]
                if sizes is not None and not isinstance(value, int):
                    value = value[len(value) - sizes[number] :]
                columns[name].append(value if isinstance(value, int) else bytes(value))
        except _DAMAGE as error:
            chosen.refuse(error, int(offsets[number]))
    return {name: cell_array(cells) for name, cells in columns.items()}


def _all_at_once(stored: list[bytes], gzip: bool, wanted: _Wanted) -> dict[str, Any]:
    framed = _inflated(stored) if gzip else stored
    joined = b"".join(framed)
    starts, ends = checked_payloads(joined, np.array(list(map(len, framed))))
    order = list(read_example(joined[starts[0] : ends[0]]))
    places = locate_first_columns(joined, starts, max(map(order.index, wanted)) + 1)
    return {name: _column(joined, places[name], sizes) for name, sizes in wanted.items()}


def _inflated(stored: list[bytes]) -> list[bytes]:
    # zlib is twice as quick to start on a record, and isal is quicker from there on.
    library: Any = zlib if len(stored[0]) < _SHORT_RECORD else isal_zlib
    return list(map(library.decompressobj(-15).decompress, stored))


def _column(joined: bytes, places: Array, sizes: Array | None) -> Any:
    if places.ndim == 1:
        return pa.array(places)
    if sizes is not None:
        places[:, 0] = places[:, 1] - sizes
    # Every second item of this array is what lies between two values.
    buffers = [None, pa.py_buffer(places.ravel()), pa.py_buffer(joined)]
    items = pa.Array.from_buffers(pa.large_binary(), places.size - 1, buffers)
    items.validate(full=True)
    return items.take(np.arange(0, places.size, 2))
