"""A clip whose frames are each kept as JPEG or PNG bytes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..pixels import Array
from ..protos.wire import Buffer, StoredValue, bytes_entry_prefix, read_fields, string_tensor
from ..tensor_headers import Headers
from .base import Feature, stored_bytes
from .picture import EncodedPicture, PictureBytes
from .ragged import stack_each
from .tensor import Tensor

_STRING_VALUES = 8


class ClipBytes(NamedTuple):
    """`data` is what `tf.io.serialize_tensor` gives for the list of its encoded frames."""

    data: bytes
    dtype: str
    shape: tuple[int, ...]

    @classmethod
    def of(cls, frames: Sequence[PictureBytes]) -> Self:
        data = string_tensor([each.data for each in frames])
        return cls(data, frames[0].dtype, (len(frames), *frames[0].shape))


class EncodedClip(Feature):
    kind = "clip"
    remark = "encoded"

    def encode(self, name: str, value: ClipBytes, headers: Headers) -> list[Buffer]:
        return [bytes_entry_prefix(name, len(value.data)), value.data]

    def decode(self, name: str, stored: Mapping[str, StoredValue]) -> Array:
        return self.frames_of(stored_bytes(name, stored))

    def frames_of(self, data: Buffer) -> Array:
        picture, fields = EncodedPicture(self.dtype, self.shape[1:]), read_fields(memoryview(data))
        frames = (bytes(each) for number, each in fields if number == _STRING_VALUES)
        return np.stack([picture.pixels_of(each, 1) for each in frames])

    def restore(
        self, name: str, stored: Mapping[str, StoredValue], shape: tuple[int, ...] | None
    ) -> ClipBytes:
        data = bytes(stored_bytes(name, stored))
        return ClipBytes(data, self.dtype, shape or self.frames_of(data).shape)

    def parse_code(self, name: str) -> str:
        return (
            f"tf.ensure_shape(tf.map_fn(lambda frame: decode_picture(frame, 1, tf.{self.dtype}, "
            f"{list(self.shape[1:])}), tf.reshape(tf.io.parse_tensor(raw[{name!r}], tf.string), "
            f"[-1]), fn_output_signature=tf.{self.dtype}), {list(self.shape)})"
        )

    def decoded(self) -> Feature:
        return Tensor(self.dtype, self.shape)

    def parse(self, name: str, parsed: Mapping[str, Any]) -> Any:
        import tensorflow as tf

        from .picture_graph import decode_picture

        frames = tf.map_fn(
            lambda frame: decode_picture(frame, 1, self.dtype, self.shape[1:]),
            tf.reshape(tf.io.parse_tensor(parsed[name], tf.string), [-1]),
            fn_output_signature=tf.as_dtype(self.dtype),
        )
        return tf.ensure_shape(frames, self.shape)

    def parse_batch(self, name: str, parsed: Mapping[str, Any]) -> Any:
        return stack_each(self, lambda i: self.parse(name, {name: parsed[name][i]}), parsed[name])
