"""The small values of a large record, which its index repeats so that a query need not read it."""

from __future__ import annotations

import binascii
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from .features import Integer, Tensor, Text
from .roles import role_of
from .schema import Signature

# An integer, or the bytes of a text or of a tensor's values.
Cell = int | bytes

# Shorter records are read about as fast as an index.
_SHORTEST_RECORD = 1024
# An index must stay small beside its shard, and fit in memory.
_LARGEST_SHARE, _MOST_BYTES = 1 / 4, 4096
_encode = msgspec.msgpack.Encoder().encode


@functools.lru_cache(maxsize=1024)
def indexed_names(signature: Signature) -> tuple[str, ...]:
    """The scalars. Lists of classes join them where the index's `classes` mixes several."""
    with_classes = [name for name, *_ in signature if role_of(name).holds_classes]
    lists = with_classes if len(with_classes) > 1 else []
    return tuple(
        name
        for name, kind, _, shape in signature
        if name != "key"
        and kind in (Integer.kind, Text.kind, Tensor.kind)
        and (not shape or name in lists)
    )


def packed_values(values: Mapping[str, Any], names: Sequence[str], record_size: int) -> str:
    """Cells in MessagePack, one after another, in base64. Empty if the record is as cheap."""
    if record_size < _SHORTEST_RECORD:
        return ""
    packed = b"".join([_encode(_cell(values[name])) for name in names])
    if len(packed) > min(record_size * _LARGEST_SHARE, _MOST_BYTES):
        return ""
    return binascii.b2a_base64(packed, newline=False).decode()


def unpacked_columns(packed: Sequence[str], names: Sequence[str]) -> dict[str, Sequence[Cell]]:
    """The cells of some records, by feature. Raises ValueError."""
    # Behind the header of an array, the cells of all records are decoded in one call.
    header = b"\xdd" + (len(packed) * len(names)).to_bytes(4, "big")
    cells = msgspec.msgpack.decode(
        header + b"".join(map(binascii.a2b_base64, packed)), type=list[Cell]
    )
    return {name: cells[n :: len(names)] for n, name in enumerate(names)}


def _cell(value: Any) -> Cell:
    if isinstance(value, str):
        return value.encode("utf-8", "surrogateescape")
    return value if isinstance(value, (int, bytes)) else value.tobytes()
