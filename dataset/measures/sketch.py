"""A sketch of a picture: 57 bytes that change little when the picture is edited.

It holds the signs of the lowest 12x12 cosine coefficients of the grey picture, and of two central
crops. To mirror or turn a picture only flips some signs, or transposes them.
"""

from __future__ import annotations

import binascii
import functools
import hashlib
from collections.abc import Sequence

import numpy as np

from ...options.conversion import Options
from ..pixels import Array
from .measure import Measure

FREQUENCIES = 12
# The share of each side that a view keeps. A crop down to 83% lies near one of them.
VIEWS = (1.0, 0.93, 0.86)
# A view's signs row by row, and a byte that says whether the picture has a plain ground.
VIEW_BYTES = FREQUENCIES**2 // 8 + 1
# This share of each edge fades out, since that is where marks and borders lie.
_FADE = 0.15
# Smaller pictures, and those with fewer coefficients that are not zero, are alike by chance.
_SHORTEST_SIDE, _FEWEST_COEFFICIENTS = 12, 30
# A picture that keeps so many pixels a side keeps its sketch.
_AMPLE_SIDE = 128
_ROWS_KEPT, _PICTURES_AT_ONCE = 48, 128
# In grey levels. What a codec leaves in a black frame is fainter, and differs in each copy.
_FAINTEST_BYTES = 0.5
_MOST_FRAMES = 1024
_LUMA = np.array([0.299, 0.587, 0.114, 0.0])


def _sketches(pictures: Sequence[Array], are_pictures: bool) -> list[str]:
    if are_pictures and pictures[0].ndim == 4:
        return [_joint(_sketches(list(clip), True)) if len(clip) else "" for clip in pictures]
    if not are_pictures or min(pictures[0].shape[:2]) < _SHORTEST_SIDE:
        return [""] * len(pictures)
    parts = (
        pictures[n : n + _PICTURES_AT_ONCE] for n in range(0, len(pictures), _PICTURES_AT_ONCE)
    )
    # The coefficients are those of summed rows.
    step = max(len(pictures[0]) // _ROWS_KEPT, 1)
    faintest = _FAINTEST_BYTES * step if pictures[0].dtype == np.uint8 else 0
    batches = (np.stack(part) if len(part) > 1 else part[0][None] for part in parts)
    return [sketch for batch in batches for sketch in _packed(*_coefficients(batch), faintest)]


def _coefficients(batch: Array) -> tuple[Array, Array]:
    """Those of each picture and view, and the mean of each picture's corners."""
    count, height, width, bands = batch.shape
    # Summing rows is far cheaper than multiplying them all.
    step = max(height // _ROWS_KEPT, 1)
    if step > 1:
        rows = batch[:, : height // step * step].reshape(count, -1, step, width, bands)
        batch = rows.sum(2, np.uint16 if batch.dtype == np.uint8 and step < 256 else np.float64)
    # A second or fourth channel is transparency.
    weights = _LUMA[:bands] if bands in (3, 4) else [1.0, 0.0] if bands == 2 else np.ones(bands)
    grey = (batch.reshape(-1, bands) @ weights).reshape(count, -1, width)
    if batch.dtype.kind == "f":
        grey[~np.isfinite(grey)] = 0
    down, across = _basis(height, step), _basis(width, 1)
    half = down @ grey
    spans = [slice(n * FREQUENCIES, (n + 1) * FREQUENCIES) for n in range(len(VIEWS))]
    views = np.stack([half[:, span] @ across[span].T for span in spans], 1)
    return views.reshape(count, len(VIEWS), -1), (half[:, -2:] @ across[-2:].T).reshape(count, 4)


def _packed(views: Array, corners: Array, faintest: float) -> list[str]:
    # Rounding must not give a sign to what is zero, or machines would disagree.
    noise = 1e-9 * np.abs(views).max(2, keepdims=True)
    views[:, :, 0] = 0
    telling = (np.abs(views[:, 0]) > noise[:, 0]).sum(1)
    telling *= np.linalg.norm(views[:, 0], axis=1) >= faintest
    has_even_corners = np.ptp(corners, 1) < 0.3 * np.linalg.norm(views[:, 0], axis=1)
    packed = np.empty((*views.shape[:2], VIEW_BYTES), np.uint8)
    packed[..., :-1] = np.packbits(views > noise, 2)
    packed[..., -1] = (has_even_corners | (telling < FREQUENCIES**2 * 3 // 4))[:, None]
    text = binascii.b2a_base64(packed.tobytes(), newline=False).decode()
    length = len(text) // len(views)
    return [
        text[n * length : (n + 1) * length] if each >= _FEWEST_COEFFICIENTS else ""
        for n, each in enumerate(telling.tolist())
    ]


@functools.lru_cache(maxsize=512)
def _basis(side: int, step: int) -> Array:
    """For cells of `step` pixels: the cosines of each view, and the mean of each end."""
    cells = side // step
    samples = -(-256 // cells)
    places = (np.arange(cells * samples) + 0.5) * step / (samples * side)
    rows = []
    for share in VIEWS:
        inside = (places - 0.5) / share + 0.5
        fade = np.sin(np.pi / 2 * np.clip(np.minimum(inside, 1 - inside) / _FADE, 0, 1)) ** 2
        fade /= fade.sum()
        cosines = np.cos(np.pi * np.arange(FREQUENCIES)[:, None] * inside) * fade
        # A picture's mean then enters its first coefficient alone.
        cosines[1:] -= cosines[1:].sum(1, keepdims=True) * fade
        rows.append(cosines)
    rows += [end[None] / end.sum() for end in (places < 1 / 8, places > 7 / 8)]
    return np.asarray(np.concatenate(rows).reshape(-1, cells, samples).sum(2))


def _joint(sketches: Sequence[str]) -> str:
    """One sketch for a video, in which each sign is that of another frame.

    Two videos then differ by the mean distance of their frames, so a shared title or a still does
    not make them alike. A sign comes from the frame that draws its lowest lot, which stays the same
    if a copy has a few frames more at its end, or if others are blank.
    """
    frames = sketches[:: 1 << ((len(sketches) - 1) // _MOST_FRAMES).bit_length()]
    if len(set(frames) - {""}) < 2:
        return max(sketches)
    places = np.flatnonzero(list(map(bool, frames)))
    data = np.frombuffer(binascii.a2b_base64("".join(frames)), np.uint8)
    data = data.reshape(len(places), len(VIEWS), VIEW_BYTES)
    chosen = _lots()[places].argmin(0)
    signs = np.unpackbits(data[chosen, :, :-1], axis=2).diagonal(axis1=0, axis2=2)
    is_plain = data[..., -1:].mean(0) > 0.5
    packed = np.concatenate([np.packbits(signs, 1), is_plain], 1, dtype=np.uint8)
    return binascii.b2a_base64(packed.tobytes(), newline=False).decode()


@functools.cache
def _lots() -> Array:
    """By frame and sign. Signs that a turn swaps share their lots."""
    noise = hashlib.shake_128(b"frames").digest(_MOST_FRAMES * FREQUENCIES**2 * 4)
    lots = np.frombuffer(noise, "<u4").reshape(-1, FREQUENCIES, FREQUENCIES)
    return np.asarray((np.triu(lots) + np.triu(lots, 1).swapaxes(1, 2)).reshape(len(lots), -1))


def _is_wanted(options: Options) -> bool:
    """Otherwise it can wait, since the stored picture will give the same when someone asks."""
    if options.duplicates == "warn" or options.has_splits:
        return options.duplicates != "warn"
    return _alters_pictures(options)


def _alters_pictures(options: Options) -> bool:
    sides = (*(options.resize or ()), options.short_side, options.long_side)
    is_shrunk = any(side and side < _AMPLE_SIDE for side in sides)
    is_altered = options.aspect != "stretch" or options.tile or options.map or options.bands
    is_rounded = options.dtype and "int" in options.dtype
    is_redrawn = options.store != "tensor" or options.grid or options.spacing or is_rounded
    return bool(is_shrunk or is_altered or is_redrawn or options.named)


def is_as_good_as_source(shape: Sequence[int], options: Options) -> bool:
    """Whether a picture of this shape is sketched as it is stored, as a rebuild can do too."""
    is_blown_up = options.resizes and min(shape[:2]) < 2 * FREQUENCIES
    return not (is_blown_up or _alters_pictures(options))


SKETCH = Measure(
    "sketch", str, _sketches, nothing="", is_wanted=_is_wanted, is_of_source=True, joint=_joint
)
