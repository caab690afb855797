"""Decodes a picture that is about to be resized at a half, a quarter or an eighth of its size."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...dataset.pixels import TURNS, Array
from ..input_file import InputFile
from .picture import Picture

# Fewer pixels would not give a good sketch for finding copies.
SHORTEST_SIDE = 96
_FACTORS = (8, 4, 2)
_MARGIN = 3


def read_reduced(
    file: InputFile, size: tuple[int, int], orientation: int, decode: Callable[[int], Array]
) -> Picture:
    """`decode` takes a factor, and gives one pixel for each square of that side."""
    turn = -1 if TURNS[orientation][0] else 1
    wanted = file.size_to_come(size[::turn])
    for factor in _FACTORS if wanted else ():
        margin = min(old / new for old, new in zip(size[::turn], wanted or (), strict=True))
        if min(size) >= factor * SHORTEST_SIDE and margin >= factor * _MARGIN:
            small = decode(factor)
            zeros = np.broadcast_to(np.zeros((), small.dtype), (*size, small.shape[2]))
            return Picture(zeros, orientation, preview=small, reduction=factor)
    return Picture(decode(1), orientation)
