"""A decoded picture, as its file holds it."""

from __future__ import annotations

import re
import warnings
from typing import Any, NamedTuple

import numpy as np

from ...dataset.notes import Notes
from ...dataset.pixels import TURNS, Array
from ..grid import Grid
from ..quantity import UNKNOWN, Quantity

_ORIENTATION_TAG = 274
# As an attribute, or as an element.
_XMP_ORIENTATION = re.compile(rb"""tiff:Orientation\s*(?:=\s*["']|>)\s*([1-8])\s*["'<]""")
FIRST_FRAME_ONLY = "first frame of an animation or multi-picture file"

warnings.filterwarnings("ignore", "(Possibly c|C)orrupt EXIF|Metadata Warning", module="PIL")


class Picture(NamedTuple):
    """`pixels` is [H, W, C] as the file stores it: grey or RGB, perhaps with alpha last.

    `bands` marks channels that are something else. `encoded` holds the file's own bytes if
    TensorFlow can decode them. `palette` has the colours of a mask's indices. A raster has a
    `quantity`, and its pixels may be `Windowed`.
    """

    pixels: Any
    orientation: int = 1
    bands: bool = False
    encoded: bytes | None = None
    palette: Array | None = None
    quantity: Quantity = UNKNOWN
    # The largest value, where the depth is less than the dtype's.
    white: int | None = None
    # A small copy, where the file stays encoded or is to be resized. `pixels` are then only zeros.
    preview: Array | None = None
    # In the second case, a pixel of the preview stands for a square of this side.
    reduction: int = 1
    # Whether its compression has changed the values, so that a mask's are not exact.
    is_lossy: bool = False

    @property
    def grid(self) -> Grid | None:
        return self.quantity.grid

    @property
    def upright_size(self) -> tuple[int, int]:
        height, width = self.pixels.shape[:2]
        return (width, height) if TURNS[self.orientation][0] else (height, width)

    @property
    def is_bare(self) -> bool:
        """Whether it is upright grey or colour, with no place in the world."""
        return self.orientation == 1 and not self.bands and self.quantity is UNKNOWN


class Frame(NamedTuple):
    """One picture of a video, and the seconds from the file's start at which it is shown."""

    picture: Picture
    time: float


def orientation_in(exif: bytes | None, xmp: bytes | str | None = None) -> int:
    """That of the EXIF block or, where it has none, of the XMP packet."""
    stated = _exif_orientation(exif) if exif else None
    if stated is None and xmp:
        found = _XMP_ORIENTATION.search(xmp.encode() if isinstance(xmp, str) else xmp)
        stated = int(found[1]) if found else None
    return int(stated) if stated is not None and stated in TURNS else 1


def _exif_orientation(block: bytes) -> Any:
    from PIL import Image

    exif = Image.Exif()
    try:
        exif.load(block)
        return exif.get(_ORIENTATION_TAG)
    except Exception:  # Viewers, too, show a picture with broken EXIF as it is stored.
        return None


def palette_of(image: Any) -> Array | None:
    """For a picture that Pillow has opened."""
    return np.array(image.getpalette(), np.uint8).reshape(-1, 3) if image.mode == "P" else None


def in_full_range(pixels: Array, white: int, notes: Notes) -> Array:
    """Scales the values so that `white` becomes the largest of their dtype."""
    if white == (full := np.iinfo(pixels.dtype).max):
        return pixels
    notes.add("values scaled to the full range")
    return np.asarray(np.rint(pixels * (full / white)), pixels.dtype)


def with_straight_alpha(pixels: Array, white: int | None, notes: Notes) -> Array:
    notes.add("premultiplied alpha undone")
    is_float = pixels.dtype.kind == "f"
    full, alpha = 1 if is_float else white or np.iinfo(pixels.dtype).max, pixels[..., -1:]
    colours = pixels[..., :-1] * (full / np.where(alpha > 0, alpha, full).astype(np.float64))
    if not is_float:
        colours = np.minimum(np.rint(colours), full)
    return np.concatenate([colours.astype(pixels.dtype), alpha], 2)
