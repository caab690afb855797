"""Keeps pictures as JPEG or PNG bytes, and masks and arrays compressed, for --store."""

from __future__ import annotations

from typing import Any

import imagecodecs
import numpy as np
import simplejpeg

from ..dataset.errors import SampleError
from ..dataset.features import (
    ClipBytes,
    EncodedClip,
    EncodedPicture,
    Feature,
    PackedArray,
    PictureBytes,
    Shape,
)
from ..dataset.notes import Notes
from ..dataset.pixels import Array
from ..formats.pictures.picture import Picture
from ..options.conversion import Options
from .step import Step, Value, Values, is_array, is_mask


def _encode(values: Values, options: Options, _notes: Notes) -> list[str]:
    changed = []
    for name, value in values.items():
        own = options.of(name)
        if value.picture or value.role.is_picture:
            value.data = _stored_picture(value, own)
            changed.append(name)
        elif value.role.has_frames:
            value.data = _stored_clip(value, own)
            changed.append(name)
        elif is_array(value) and options.names(name, "store"):
            value.data = _stored_array(name, value.data, own.store)
            # JPEG would change the values, so that option stays unused, and is refused.
            changed += [name] * (own.store != "jpeg")
        elif own.store == "encoded" and is_array(value) and is_mask(name, value):
            value.data = value.data if options.has_plain_masks else PackedArray(value.data)
    return changed


def _stored_picture(value: Value, options: Options) -> Array | PictureBytes:
    if options.store == "tensor":
        return np.asarray(value.data)
    if options.store == "jpeg":
        return _as_jpeg(value.data, options.quality)
    if value.picture and options.store == "encoded":
        return _as_it_came(value.picture, value.data)
    return as_png(value.data)


def _stored_clip(value: Value, options: Options) -> Array | ClipBytes:
    if options.store == "tensor":
        return np.asarray(value.data)
    is_jpeg = options.store == "jpeg"
    return ClipBytes.of(
        [_as_jpeg(each, options.quality) if is_jpeg else as_png(each) for each in value.data]
    )


def _stored_array(name: str, array: Array, store: str) -> Array | PackedArray | PictureBytes:
    if store != "png":
        return PackedArray(array) if store == "encoded" else array
    if not fits_png(array.dtype.name, array.shape):
        raise SampleError(
            "cannot be encoded",
            f"a PNG cannot hold its {name}, which is {array.dtype} {list(array.shape)}",
            f"Use --store {name}=encoded, which compresses any array.",
        )
    return as_png(array)


def fits_png(dtype: str, shape: Shape) -> bool:
    has_channels = len(shape) > 1 and shape[2:] in ((), (1,), (3,), (4,))
    return dtype in ("uint8", "uint16") and has_channels and 0 not in shape


def stored_as(feature: Feature, array: Array) -> Any:
    """The array in the form in which the feature stores it, without loss."""
    if isinstance(feature, EncodedClip):
        return ClipBytes.of(list(map(as_png, array)))
    return as_png(array) if isinstance(feature, EncodedPicture) else feature.from_numpy(array)


def array_in(stored: Array | PackedArray | PictureBytes | ClipBytes) -> Array:
    """The values, as a reader will get them."""
    if isinstance(stored, ClipBytes):
        return EncodedClip(stored.dtype, stored.shape).frames_of(stored.data)
    if isinstance(stored, PictureBytes):
        return EncodedPicture(stored.dtype, stored.shape).pixels_of(stored.data, stored.orientation)
    return stored.array if isinstance(stored, PackedArray) else stored


def _as_jpeg(pixels: Array, quality: int) -> PictureBytes:
    if pixels.dtype != np.uint8 or pixels.shape[2] not in (1, 3):
        raise _unfit("JPEG", pixels)
    model, sampling = ("GRAY", "Gray") if pixels.shape[2] == 1 else ("RGB", "420")
    data = simplejpeg.encode_jpeg(
        np.ascontiguousarray(pixels), quality, model, sampling, fastdct=False
    )
    return PictureBytes(data, 1, "uint8", pixels.shape)


def as_png(pixels: Array) -> PictureBytes:
    if not fits_png(pixels.dtype.name, pixels.shape):
        raise _unfit("PNG", pixels)
    plain = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    return PictureBytes(bytes(imagecodecs.png_encode(plain)), 1, pixels.dtype.name, pixels.shape)


def _unfit(kind: str, pixels: Array) -> SampleError:
    return SampleError(
        "cannot be encoded",
        f"a {kind} cannot hold its {pixels.shape[2]} bands of {pixels.dtype}",
        "Use --store tensor.",
    )


def _as_it_came(picture: Picture, pixels: Array) -> PictureBytes:
    if picture.bands:
        raise _unfit("PNG", pixels)
    data = picture.encoded or b""
    # TensorFlow gives a PNG of under 8 bits a nearly transparent alpha channel.
    is_misread = pixels.shape[2] == 4 and data.startswith(b"\x89PNG") and data[24] < 8
    if data and picture.pixels.dtype == pixels.dtype and not is_misread:
        return PictureBytes(data, picture.orientation, pixels.dtype.name, pixels.shape)
    return as_png(pixels)


ENCODE = Step(lambda options: options.store != "tensor", _encode, ("store",))
