"""Decodes a picture that is about to be resized at a half, a quarter or an eighth of its size.

What that costs depends on the picture: at one size, a landscape keeps 50 dB and a page of text 35.
So the error is estimated from the reduced pixels, and if it is too large, more are decoded.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...dataset.pixels import TURNS, Array
from ..input_file import InputFile
from .picture import Picture

# Fewer pixels would not give a good sketch for finding copies.
SHORTEST_SIDE = 96
# With fewer, the attempts that fail cost as much as the others save.
_FEWEST_PIXELS = 1_000_000
_FACTORS = (8, 4, 2)
# In reduced pixels for each final one. With the second, most photos pass, so it is worth a try.
_LEAST_MARGIN, _LIKELY_MARGIN = 1.5, 2.5
# A PSNR of 45 dB is a mean squared error of 2.05, and rounding takes some of it.
_BOUND = 1.75
# Each covers the worst case among photos, text and stripes. benchmarks/reduction.py checks them.
_FOR_DETAIL, _FOR_COLOUR, _FOR_EDGE, _FOR_STRIPES = 0.04, 0.002, 0.7, 0.045
_ROWS_SAMPLED = 64


def read_reduced(
    file: InputFile,
    size: tuple[int, int],
    orientation: int,
    decode: Callable[[int], Array],
    glimpse: Callable[[], Array | None],
) -> Picture:
    """`decode` takes a factor, and gives one pixel of 8 bits for each square of that side.

    `glimpse` may give a few grey strips of 8 rows in full detail, at little cost.
    """
    choices = _choices(file, size, orientation)
    strips, small = glimpse() if choices else None, None
    for factor, margins in choices.items():
        error = partial(_error, margins=margins, has_part_squares=[n % factor > 0 for n in size])
        # What a coarser attempt has shown holds about as well for this one.
        if _is_promising(strips, factor, margins) and (small is None or error(small) < _BOUND):
            small = decode(factor)
            if error(small) < _BOUND:
                zeros = np.broadcast_to(np.uint8(0), (*size, small.shape[2]))
                return Picture(zeros, orientation, preview=small, reduction=factor)
    return Picture(decode(1), orientation)


def _choices(file: InputFile, size: tuple[int, int], orientation: int) -> dict[int, list[float]]:
    """The factors that leave enough pixels, and the margin that each leaves on either axis."""
    turn = -1 if TURNS[orientation][0] else 1
    height, width = size[::turn]
    if height * width < _FEWEST_PIXELS or not (wanted := file.size_to_come((height, width))):
        return {}
    shrinking = [old / new for old, new in zip(size, wanted[::turn], strict=True)]
    return {
        factor: [each / factor for each in shrinking]
        for factor in _FACTORS
        if min(size) >= factor * SHORTEST_SIDE and min(shrinking) >= factor * _LEAST_MARGIN
    }


def _is_promising(strips: Array | None, factor: int, margins: Sequence[float]) -> bool:
    if strips is None:
        return min(margins) >= _LIKELY_MARGIN
    sums = strips.astype(np.int32)
    for _ in range(factor.bit_length() - 1):
        sums = sums[:, ::2] + sums[:, 1::2]
        sums = sums[..., ::2] + sums[..., 1::2]
    # Fine stripes can become broad waves, which the reduced pixels do not give away.
    within_squares = _mean_square(strips.astype(np.int32)) - _mean_square(sums) / factor**4
    steps = _mean_square(np.diff(sums)) / factor**4
    detail = sum(_FOR_DETAIL * steps / margin**3 for margin in margins)
    return max(detail, _FOR_STRIPES * within_squares / min(margins) ** 2) < _BOUND


def _error(small: Array, margins: Sequence[float], has_part_squares: Sequence[bool]) -> float:
    """About the most that the mean squared error can be, after resizing."""
    stride = len(small) // _ROWS_SAMPLED | 1
    rows, below = small[:-1:stride], small[1::stride]
    steps, error = (_steps(below, rows), _steps(rows[:, 1:], rows[:, :-1])), 0.0
    for axis, (each, margin) in enumerate(zip(steps, margins, strict=True)):
        error += _FOR_DETAIL * _mean_square(each) / margin**3
        # Sharp, strong colours are clipped otherwise, however large the margin is.
        for channel in (0, 2) if each.shape[2] > 1 else ():
            error += _FOR_COLOUR * _mean_square(each[..., channel] - each[..., 1])
        # A square that reaches past the edge takes in whatever the encoder has put there.
        if has_part_squares[axis]:
            lines = small.swapaxes(0, axis)
            error += _FOR_EDGE * _mean_square(_steps(lines[-1], lines[-2])) / margin / len(lines)
    return error


def _steps(pixels: Array, neighbours: Array) -> Array:
    return np.asarray(np.subtract(pixels, neighbours, dtype=np.int32))


def _mean_square(values: Array) -> float:
    """Summed in integers, so that every machine decides alike."""
    return int(np.square(values).sum(dtype=np.int64)) / values.size
