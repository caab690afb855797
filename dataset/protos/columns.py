"""Reads many Examples at once, if they hold the same features in the same order."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..pixels import Array

_INT64_LIST = 0x1A


def joined_examples(examples: Sequence[bytes]) -> tuple[bytes, Array]:
    """The Examples as one string, and where in it each starts."""
    return b"".join(examples), np.cumsum([0, *map(len, examples[:-1])])


def read_first_columns(joined: bytes, starts: Array, count: int) -> dict[str, Array | list[bytes]]:
    """The integer or byte string of each of the first `count` features. The rest may be cut off.

    Examples that are not alike raise ValueError or IndexError.
    """
    columns = locate_first_columns(joined, starts, count)
    return {
        name: each
        if each.ndim == 1
        else [joined[a:b] for a, b in zip(*each.T.tolist(), strict=True)]
        for name, each in columns.items()
    }


def locate_first_columns(joined: bytes, starts: Array, count: int) -> dict[str, Array]:
    """Like `read_first_columns`, with a byte string's start and end in place of it."""
    data, columns = np.frombuffer(joined, np.uint8), {}
    places = _inside(data, starts)[1]
    for _ in range(count):
        lengths, places = _inside(data, _inside(data, places)[1])
        name = joined[places[0] : places[0] + lengths[0]]
        names = data[places[:, None] + np.arange(len(name))]
        if (lengths != len(name)).any() or names.tobytes() != name * len(places):
            raise ValueError("the features are in another order")
        kinds = _inside(data, places + lengths)[1]
        lengths, starts = _inside(data, _inside(data, kinds)[1])
        places = starts + lengths
        is_integer = data[kinds[0]] == _INT64_LIST
        columns[name.decode()] = _varints(data, starts)[0] if is_integer else np.c_[starts, places]
    return columns


def _inside(data: Array, places: Array) -> tuple[Array, Array]:
    """The length and the start of each field whose tag is at one of the places."""
    return _varints(data, places + 1)


def _varints(data: Array, places: Array) -> tuple[Array, Array]:
    values, places, shift = data[places].astype(np.int64), places + 1, 7
    if values.max() < 128:
        return values, places
    goes_on, values = values > 127, values & 127
    while shift < 64 and goes_on.any():
        byte = data.take(places, mode="clip").astype(np.int64) * goes_on
        values |= (byte & 127) << shift
        places, goes_on, shift = places + goes_on, byte > 127, shift + 7
    return values, places
