"""Decodes a picture that is about to be resized at a half, a quarter or an eighth of its size.

What that costs depends on the picture: at one size, a landscape keeps 50 dB and a page of text 35.
So the error is estimated, from a few strips in full detail and from the reduced pixels, and if it
is too large, more are decoded.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...dataset.pixels import TURNS, Array
from ..input_file import InputFile
from .picture import Picture

# Fewer pixels would not give a good sketch for finding copies.
SHORTEST_SIDE = 96
# With fewer, the attempts that fail cost as much as the others save.
_FEWEST_PIXELS = 1_000_000
_FACTORS = (8, 4, 2)
# In reduced pixels for each final one.
_LEAST_MARGIN = 1.5
# A PSNR of 45 dB is a mean squared error of 2.05, and rounding takes some of it.
_BOUND = 1.75
# A wave of variance 1 leaves at most _FOR_STRIPES / (margin - _WORST_FREQUENCY) ** 2 as an alias.
_FOR_STRIPES, _WORST_FREQUENCY = 0.054, 0.4
# Each covers the worst case among photos, text and patterns. benchmarks/reduction.py checks them.
_FOR_DETAIL, _FOR_COLOUR, _FOR_EDGE = 0.04, 0.002, 0.7
_FOR_LOST_DETAIL, _FOR_LOST_COLOUR, _FOR_WIDE_COLOUR = 0.001, 0.01, 0.2
_FOR_CLIPPED_GREY, _FOR_CLIPPED_COLOUR, _GREY_SPREAD = 0.025, 0.3, 32
_ROWS_SAMPLED, _COLUMNS_SAMPLED = 64, 64


class Glimpse(NamedTuple):
    """RGB strips of 8 rows in full detail, in which each block of the JPEG averages mid-grey."""

    strips: Array
    # In 4:2:2, the reduced colours stand for two squares side by side.
    has_wide_colour: bool


class _Loss(NamedTuple):
    """The variance within the squares, which the reduced pixels cannot show."""

    detail: float
    colour: float
    has_wide_colour: bool


def read_reduced(
    file: InputFile,
    size: tuple[int, int],
    orientation: int,
    decode: Callable[[int], Array],
    glimpse: Callable[[], Glimpse | None],
) -> Picture:
    """`decode` takes a factor, and gives one pixel of 8 bits for each square of that side.

    Without a glimpse, nothing tells fine stripes from the broad waves that they become.
    """
    choices = _choices(file, size, orientation)
    if not choices or (seen := glimpse()) is None:
        return Picture(decode(1), orientation)
    losses, small = _losses(seen), None
    for factor, margins in choices.items():
        loss, has_part_squares = losses[factor], [n % factor > 0 for n in size]
        error = partial(_error, loss=loss, margins=margins, has_part_squares=has_part_squares)
        # What a coarser attempt has shown holds about as well for this one.
        if error(small) < _BOUND:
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


def _losses(seen: Glimpse) -> dict[int, _Loss]:
    sums = np.moveaxis(seen.strips, -1, 0).astype(np.int32, order="C")
    detail, colour, losses = _mean_square(sums), _mean_square(sums[::2] - sums[1]), {}
    for factor in (2, 4, 8):
        sums = sums[:, :, ::2] + sums[:, :, 1::2]
        sums = sums[..., ::2] + sums[..., 1::2]
        colours, area = (sums[::2] - sums[1]).astype(np.int64), factor**2
        if seen.has_wide_colour:
            colours, area = colours[..., ::2] + colours[..., 1::2], 2 * area
        losses[factor] = _Loss(
            max(detail - _mean_square(sums) / factor**4, 0),
            max(colour - _mean_square(colours) / area**2, 0),
            seen.has_wide_colour,
        )
    return losses


def _error(
    small: Array | None, loss: _Loss, margins: Sequence[float], has_part_squares: Sequence[bool]
) -> float:
    """About the most that the mean squared error can be, after resizing, by what is known yet."""
    aliases = _FOR_STRIPES * loss.detail / (min(margins) - _WORST_FREQUENCY) ** 2
    for_wide_colour = loss.has_wide_colour * _FOR_WIDE_COLOUR / margins[1] ** 2
    error = _FOR_LOST_DETAIL * loss.detail + (_FOR_LOST_COLOUR + for_wide_colour) * loss.colour
    if small is None:
        return error + aliases
    if loss.has_wide_colour and small.shape[2] > 1:
        rows = small[:: len(small) // _ROWS_SAMPLED | 1]
        colours = _steps(rows[..., ::2], rows[..., 1:2])
        error += for_wide_colour * _mean_square(np.diff(colours, axis=1))
    error += _clipping_error(small, loss)
    return error + max(aliases, _visible_error(small, margins, has_part_squares))


def _clipping_error(small: Array, loss: _Loss) -> float:
    """A full decode clips detail at 0 and 255 before it is averaged, which shifts the average."""
    sample = small[:: len(small) // _ROWS_SAMPLED | 1, :: small.shape[1] // _COLUMNS_SAMPLED | 1]
    planes = np.moveaxis(sample, -1, 0).astype(np.int32, order="C")
    excess = np.maximum(math.isqrt(int(loss.detail)) - np.minimum(planes, 255 - planes), 0)
    in_colour = excess * (np.ptp(planes, axis=0) > _GREY_SPREAD)
    return _FOR_CLIPPED_GREY * _mean_square(excess) + _FOR_CLIPPED_COLOUR * _mean_square(in_colour)


def _visible_error(
    small: Array, margins: Sequence[float], has_part_squares: Sequence[bool]
) -> float:
    """The part that follows from the steps between the reduced pixels."""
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
