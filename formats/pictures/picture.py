"""A decoded picture, and the steps that make it what the options ask for."""

from __future__ import annotations

import warnings
from typing import NamedTuple

import imagecodecs
import numpy as np

from ...dataset.errors import SampleError
from ...dataset.features import PictureBytes, storable
from ...dataset.pixels import TURNS, Array, upright, with_channels
from ..casting import rescale_range
from ..options import RecordOptions
from .resize import resize_smooth

_ORIENTATION_TAG = 274
FIRST_FRAME_ONLY = "first frame of an animation or multi-picture file"

warnings.filterwarnings("ignore", "(Possibly c|C)orrupt EXIF|Metadata Warning", module="PIL")


class Picture(NamedTuple):
    """`pixels` is [H, W, C] as the file stores it: grey or RGB, perhaps with alpha last.

    `bands` marks channels that are something else. `encoded` holds the file's own bytes if
    TensorFlow can decode them.
    """

    pixels: Array
    orientation: int = 1
    bands: bool = False
    encoded: bytes | None = None

    @property
    def upright_size(self) -> tuple[int, int]:
        height, width = self.pixels.shape[:2]
        return (width, height) if TURNS[self.orientation][0] else (height, width)


def exif_orientation(block: bytes) -> int:
    from PIL import Image

    exif = Image.Exif()
    try:
        exif.load(block)
        orientation = exif.get(_ORIENTATION_TAG)
    except Exception:  # Viewers, too, show a picture with broken EXIF as it is stored.
        return 1
    return int(orientation) if orientation in TURNS else 1


def prepare(picture: Picture, options: RecordOptions, notes: set[str]) -> Array | PictureBytes:
    pixels = upright(picture.pixels, picture.orientation)
    if picture.orientation != 1:
        notes.add("turned upright")
    if picture.bands:
        _check_bands(pixels.shape[2], options.channels, notes)
    elif pixels.shape[2] != options.channels:
        notes.update(_channel_notes(pixels.shape[2], options.channels))
        pixels = with_channels(pixels, options.channels)
    pixels = storable(pixels)
    if options.resize:
        has_alpha = pixels.shape[2] == 4 and not picture.bands
        pixels = resize_smooth(pixels, options.resize, has_alpha)
    if options.dtype:
        pixels = rescale_range(pixels, options.dtype, notes)
    return _encode(picture, pixels) if options.store == "encoded" else pixels


def _check_bands(bands: int, channels: int, notes: set[str]) -> None:
    if channels not in (3, bands):
        raise SampleError(
            "bands would be lost",
            f"its {bands} bands cannot become --channels {channels}",
            "Leave --channels out to keep every band.",
        )
    notes.add("all bands kept")


def _channel_notes(present: int, wanted: int) -> list[str]:
    notes = []
    if (present % 2 == 0) != (wanted == 4):
        notes.append("opaque alpha added" if wanted == 4 else "alpha dropped")
    if (present > 2) != (wanted > 2):
        notes.append("grey made RGB" if wanted > 2 else "colour made grey")
    return notes


def _encode(picture: Picture, pixels: Array) -> PictureBytes:
    if picture.bands or pixels.dtype not in (np.uint8, np.uint16):
        raise SampleError(
            "cannot be encoded",
            f"a PNG cannot hold its {pixels.shape[2]} bands of {pixels.dtype}",
            "Use --store tensor.",
        )
    dtype = pixels.dtype.name
    data = picture.encoded or b""
    # TensorFlow gives a PNG of under 8 bits a nearly transparent alpha channel.
    is_misread = pixels.shape[2] == 4 and data.startswith(b"\x89PNG") and data[24] < 8
    if data and picture.pixels.dtype == pixels.dtype and not is_misread:
        return PictureBytes(data, picture.orientation, dtype, pixels.shape)
    plain = pixels[..., 0] if pixels.shape[2] == 1 else pixels
    return PictureBytes(bytes(imagecodecs.png_encode(plain)), 1, dtype, pixels.shape)
