"""Keeps pictures as JPEG or PNG bytes, for --store encoded."""

from __future__ import annotations

import imagecodecs
import numpy as np

from ..dataset.errors import SampleError
from ..dataset.features import PictureBytes
from ..dataset.notes import Notes
from ..dataset.pixels import Array
from ..formats.pictures.picture import Picture
from ..options.conversion import Options
from .step import Step, Value


def _encode_pictures(values: dict[str, Value], _options: Options, _notes: Notes) -> None:
    for value in values.values():
        if value.picture:
            value.data = _encode(value.picture, value.data)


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


ENCODE = Step(lambda options: options.store == "encoded", _encode_pictures, "--store encoded")
