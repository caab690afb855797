"""Stacks tensors that must be decoded one at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol


class Shaped(Protocol):
    @property
    def dtype(self) -> str: ...

    @property
    def shape(self) -> tuple[int | None, ...]: ...


def stack_each(feature: Shaped, decode: Callable[[Any], Any], items: Any) -> Any:
    """Stacks `decode(i)` for each index of `items`: dense if the shape is fixed, else ragged."""
    import tensorflow as tf

    shape = feature.shape
    count = tf.shape(items)[0]

    def step(i: Any, values: Any, shapes: Any) -> tuple[Any, Any, Any]:
        tensor = decode(i)
        flat = tf.reshape(tensor, [-1])
        # Asking tf.shape for int64 would trip TensorFlow's type inference, which then warns.
        return i + 1, values.write(i, flat), shapes.write(i, tf.cast(tf.shape(tensor), tf.int64))

    start = (
        0,
        tf.TensorArray(feature.dtype, count, infer_shape=False, element_shape=[None]),
        tf.TensorArray(tf.int64, count, element_shape=[len(shape)]),
    )
    _, values, shapes = tf.while_loop(lambda i, *_: i < count, step, start)
    if None not in shape:
        return tf.ensure_shape(tf.reshape(values.concat(), [count, *shape]), [None, *shape])

    sizes = shapes.stack()
    ragged_rank = 1 + max(axis for axis, size in enumerate(shape) if size is None)
    inner = shape[ragged_rank:]
    rows = tf.reduce_sum(tf.reduce_prod(sizes[:, :ragged_rank], axis=1))
    result = tf.ensure_shape(tf.reshape(values.concat(), [rows, *inner]), [None, *inner])
    for axis in reversed(range(ragged_rank)):
        outer = tf.reduce_prod(sizes[:, :axis], axis=1)
        if shape[axis] is None:
            lengths = tf.repeat(sizes[:, axis], outer)
            result = tf.RaggedTensor.from_row_lengths(result, lengths, validate=False)
        else:
            result = tf.RaggedTensor.from_uniform_row_length(
                result, tf.constant(shape[axis], tf.int64), tf.reduce_sum(outer), validate=False
            )
    return result
