"""Functions that generated parsers call. `--emit-parser` prints those in use, as they stand."""

from typing import Any

import tensorflow as tf


def decode_tensor(value: Any, dtype: Any, shape: Any) -> Any:
    return tf.ensure_shape(tf.io.parse_tensor(value, dtype), shape)


def decode_bytes(value: Any, dtype: Any, sizes: Any, shape: Any) -> Any:
    # decode_raw lacks the wide unsigned types.
    twin = {tf.uint32: tf.int32, tf.uint64: tf.int64}.get(dtype)
    flat = (
        tf.bitcast(tf.io.decode_raw(value, twin), dtype) if twin else tf.io.decode_raw(value, dtype)
    )
    return tf.ensure_shape(tf.reshape(flat, tf.convert_to_tensor(sizes, tf.int64)), shape)


def decode_image(value: Any, dtype: Any, shape: Any) -> Any:
    def from_webp() -> Any:
        frame = tf.io.decode_webp(value)[0]
        opaque = tf.pad(frame, [[0, 0], [0, 0], [0, 1]], constant_values=255)
        return tf.image.convert_image_dtype(opaque[..., : shape[2]], dtype)

    def from_others() -> Any:
        return tf.io.decode_image(value, shape[2], dtype, expand_animations=False)

    is_webp = tf.equal(tf.strings.substr(value, 0, 4), b"RIFF")
    return tf.ensure_shape(tf.cond(is_webp, from_webp, from_others), shape)


def decode_each(decode: Any, values: Any, dtype: Any, shape: Any) -> Any:
    spec = tf.TensorSpec(shape, dtype)
    return tf.map_fn(lambda value: decode(value, dtype, shape), values, fn_output_signature=spec)


def index_in(known: Any, values: Any) -> Any:
    """Each value's position among the known ones, or -1."""
    matches = tf.equal(values[:, None], tf.constant(known, values.dtype))
    positions = tf.range(1, len(known) + 1, dtype=tf.int64)
    return tf.reduce_sum(tf.cast(matches, tf.int64) * positions, axis=1) - 1
