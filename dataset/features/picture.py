"""A picture kept as JPEG or PNG bytes, with the turn that makes it upright."""

from __future__ import annotations

import io
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..pixels import Array, upright, with_channels
from ..protos.wire import Buffer, StoredValue, bytes_entry_prefix, integer_entry
from ..tensor_headers import Headers
from .base import Feature, stored_bytes
from .ragged import stack_each
from .tensor import Tensor

_JPEG_START = b"\xff\xd8"


class PictureBytes(NamedTuple):
    """An encoded picture, with the dtype and upright shape that it decodes to."""

    data: bytes
    orientation: int
    dtype: str
    shape: tuple[int, ...]

    @property
    def is_jpeg(self) -> bool:
        return self.data.startswith(_JPEG_START)


class EncodedPicture(Feature):
    """A record with no orientation holds a plain tensor, so both kinds can be read as one.

    With two axes it is a mask or an array, in a grey PNG that needs no turn.
    """

    kind = "picture"
    remark = "encoded"

    def encode(self, name: str, value: PictureBytes, headers: Headers) -> list[Buffer]:
        turn = integer_entry(orientation_name(name), value.orientation)
        return [turn + bytes_entry_prefix(name, len(value.data)), value.data]

    def decode(self, name: str, stored: Mapping[str, StoredValue]) -> Array:
        return self.pixels_of(
            bytes(stored_bytes(name, stored)), int(stored[orientation_name(name)])
        )

    def pixels_of(self, data: bytes, orientation: int) -> Array:
        import imagecodecs
        from PIL import Image

        if len(self.shape) == 2:
            return np.asarray(imagecodecs.png_decode(data))
        if data.startswith(_JPEG_START):
            from PIL.JpegImagePlugin import JpegImageFile

            # Opened directly: the writer has already applied its own size limit.
            picture: Image.Image = JpegImageFile(io.BytesIO(data))
            pixels = np.asarray(picture.convert("RGB"))
        else:
            pixels = np.atleast_3d(imagecodecs.png_decode(data))
        pixels = with_channels(pixels, self.shape[2] or 3)
        return np.array(upright(pixels, orientation), order="C")

    def restore(
        self, name: str, stored: Mapping[str, StoredValue], shape: tuple[int, ...] | None
    ) -> PictureBytes:
        data, orientation = bytes(stored_bytes(name, stored)), int(stored[orientation_name(name)])
        return PictureBytes(data, orientation, self.dtype, shape or self.decode(name, stored).shape)

    def parse_code(self, name: str) -> str:
        stored = f"raw[{name!r}], raw[{orientation_name(name)!r}]"
        return f"decode_picture({stored}, tf.{self.dtype}, {list(self.shape)})"

    def stored_lists(self, name: str) -> dict[str, str]:
        return {name: "bytes_list", orientation_name(name): "int64_list"}

    def decoded(self) -> Feature:
        return Tensor(self.dtype, self.shape)

    def reads(self, other: Feature) -> bool:
        return isinstance(other, (EncodedPicture, Tensor)) and other.shape[2:] == self.shape[2:]

    def description(self, name: str) -> dict[str, Any]:
        import tensorflow as tf

        orientation = tf.io.FixedLenFeature([], tf.int64, default_value=0)
        return {**super().description(name), orientation_name(name): orientation}

    def parse(self, name: str, parsed: Mapping[str, Any]) -> Any:
        from .picture_graph import decode_picture

        return decode_picture(parsed[name], parsed[orientation_name(name)], self.dtype, self.shape)

    def parse_batch(self, name: str, parsed: Mapping[str, Any]) -> Any:
        def parse_one(i: Any) -> Any:
            return self.parse(name, {key: parsed[key][i] for key in self.description(name)})

        return stack_each(self, parse_one, parsed[name])


def orientation_name(name: str) -> str:
    return f"{name}/orientation"
