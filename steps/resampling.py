"""Resizing: an antialiased triangle filter for pictures, nearest neighbour for masks."""

from __future__ import annotations

import math
import threading

import cykooz_resizer as simd
import numpy as np

from ..dataset.no_data import is_gap
from ..dataset.pixels import Array

_PIXEL_TYPES = {
    (np.dtype(np.uint8), 1): simd.PixelType.U8,
    (np.dtype(np.uint8), 3): simd.PixelType.U8x3,
    (np.dtype(np.uint8), 4): simd.PixelType.U8x4,
    (np.dtype(np.uint16), 1): simd.PixelType.U16,
    (np.dtype(np.uint16), 3): simd.PixelType.U16x3,
    (np.dtype(np.uint16), 4): simd.PixelType.U16x4,
}
_TRIANGLE = simd.ResizeAlg.convolution(simd.FilterType.bilinear)
# A resizer keeps its scratch buffers, so each thread has its own.
_per_thread = threading.local()


def resize_smooth(
    pixels: Array,
    size: tuple[int, int],
    has_alpha: bool = False,
    extent: tuple[float, float] | None = None,
) -> Array:
    """Equals Pillow's BILINEAR, and TensorFlow's with `antialias=True`, up to rounding.

    Grey or colour of 8 or 16 bits can have an `extent`, the height and width that are used.
    """
    height, width, channels = pixels.shape
    if (height, width) == size:
        return pixels
    pixel_type = _PIXEL_TYPES.get((pixels.dtype, channels))
    if pixel_type is None:
        values = _filter_rows(_filter_rows(pixels, size[0]).swapaxes(0, 1), size[1]).swapaxes(0, 1)
        values = values if pixels.dtype.kind == "f" else np.rint(values)
        return np.array(values, pixels.dtype, order="C")
    if not hasattr(_per_thread, "resizer"):
        _per_thread.resizer = simd.Resizer()
    original = simd.ImageData(width, height, pixel_type, pixels.tobytes())
    resized = simd.ImageData(size[1], size[0], pixel_type)
    options = simd.ResizeOptions(resize_alg=_TRIANGLE, use_alpha=has_alpha)
    if extent:
        options.crop_box = simd.CropBox(0, 0, extent[1], extent[0])
    _per_thread.resizer.resize(original, resized, options)
    return np.frombuffer(resized.get_buffer(), pixels.dtype).reshape(*size, channels)


def resize_around_gaps(
    pixels: Array, size: tuple[int, int], no_data: float | None, has_alpha: bool
) -> Array:
    """Cells that hold `no_data` or NaN do not enter their neighbours, and stay where they were."""
    gaps = np.isnan(pixels) if pixels.dtype.kind == "f" else None
    if no_data is not None:
        gaps = is_gap(pixels, no_data) if gaps is None else gaps | is_gap(pixels, no_data)
    if gaps is None or not gaps.any():
        return resize_smooth(pixels, size, has_alpha)
    sums, weights = (
        resize_smooth(each.astype(np.float64), size) for each in (np.where(gaps, 0, pixels), ~gaps)
    )
    means = sums / np.maximum(weights, 1e-300)
    means = (means if pixels.dtype.kind == "f" else np.rint(means)).astype(pixels.dtype)
    return np.where(resize_nearest(gaps, size), resize_nearest(pixels, size), means)


def resize_nearest(mask: Array, size: tuple[int, int], first_axis: int = 0) -> Array:
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(mask.shape[first_axis:], size, strict=False)
    )
    return np.asarray(mask[*[slice(None)] * first_axis, rows[:, None], columns])


def _filter_rows(pixels: Array, count: int) -> Array:
    """The same filter in float64, for the dtypes and band counts that the library lacks."""
    scale = len(pixels) / count
    radius = max(scale, 1.0)
    centres = (np.arange(count) + 0.5) * scale
    taps = np.floor(centres - radius).astype(int)[:, None] + np.arange(math.ceil(2 * radius) + 1)
    weights = np.maximum(0, 1 - np.abs(taps + 0.5 - centres[:, None]) / radius)
    weights[(taps < 0) | (taps >= len(pixels))] = 0
    weights /= weights.sum(axis=1, keepdims=True)
    result = np.zeros((count, *pixels.shape[1:]))
    for rows, weight in zip(taps.T, weights.T, strict=True):
        # Taps of no weight are skipped, or a NaN would spread through them.
        used = weight > 0
        with np.errstate(invalid="ignore"):
            result[used] += pixels[rows[used]] * weight[used, None, None]
    return result
