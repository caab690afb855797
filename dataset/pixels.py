"""Pixel operations that the writer and the reader must do alike."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

# ITU-R BT.601 weights in 16 fractional bits. They sum to one, so grey stays exact.
LUMA_WEIGHTS = (19595, 38470, 7471)

# EXIF orientation -> swap the axes, then reverse the rows, then reverse the columns.
TURNS = {
    1: (False, False, False),
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


def upright(pixels: Array, orientation: int) -> Array:
    if orientation == 1:
        return pixels
    swap, reverse_rows, reverse_columns = TURNS[orientation]
    if swap:
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if reverse_rows else 1, :: -1 if reverse_columns else 1]


def with_channels(pixels: Array, channels: int) -> Array:
    """Turns grey, grey and alpha, RGB or RGBA into grey, RGB or RGBA."""
    present = pixels.shape[2]
    if present == channels:
        return pixels
    colour = pixels[..., : 3 if present > 2 else 1]
    if channels == 1:
        return _luma(colour) if present > 2 else colour
    colour = np.broadcast_to(colour, (*pixels.shape[:2], 3))
    if channels == 3:
        return colour
    opaque = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    alpha = pixels[..., 1:] if present == 2 else np.full_like(pixels[..., :1], opaque)
    return np.concatenate([colour, alpha], axis=2)


def _luma(rgb: Array) -> Array:
    wide = rgb.astype(np.float64)
    grey = sum(wide[..., i : i + 1] * (weight / 65536) for i, weight in enumerate(LUMA_WEIGHTS))
    return np.asarray(grey if rgb.dtype.kind == "f" else np.floor(grey + 0.5)).astype(rgb.dtype)
