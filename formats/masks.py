"""Turns a decoded mask file into class indices."""

from __future__ import annotations

import numpy as np

from ..dataset.errors import SampleError
from ..dataset.features import storable
from ..dataset.pixels import Array, upright
from .format import Decoded
from .pictures.picture import Picture


def mask_indices(decoded: Decoded, size: tuple[int, int] | None, array: Array | None) -> Array:
    """`size` is the upright picture's. Without one, the mask must match the sample's array."""
    if isinstance(decoded, dict):
        raise SampleError(
            "bad mask", "its mask holds named arrays", "Save the mask as PNG or .npy."
        )
    mask = _indices(decoded) if isinstance(decoded, Picture) else decoded
    if size:
        wanted: tuple[int, ...] = size
    else:
        wanted = mask.shape if array is None else array.shape[: max(mask.ndim, 1)]
    if mask.shape != wanted:
        raise SampleError(
            "size mismatch",
            f"its mask has the size {list(mask.shape)}, but the upright sample has {list(wanted)}",
            "Use a mask that was drawn on this very sample.",
        )
    return storable(mask)


def _indices(picture: Picture) -> Array:
    pixels = upright(picture.pixels, picture.orientation)
    is_lossy = bool(picture.encoded and picture.encoded.startswith(b"\xff\xd8"))
    if is_lossy or (pixels.shape[2] > 2 and np.ptp(pixels[..., :3], axis=2).any()):
        raise SampleError(
            "bad mask",
            "its mask is a JPEG, which blurs class indices"
            if is_lossy
            else "its mask holds colours, not class indices",
            "Save the mask as a palette or grey PNG.",
        )
    return pixels[..., 0]
