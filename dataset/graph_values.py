"""Batches in the forms that tensorflow-transform accepts: dense float32, int64 or string.

Any other batch crosses the edge of its graph as records store it, one serialized tensor each.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .features import Feature, Integer, Tensor, Text
from .features.tensor import DTYPE_NAMES


def feature_of_batch(batch: Any) -> Feature:
    """The feature that stores one element of a dense or ragged batch."""
    dtype, shape = batch.dtype.name, tuple(batch.shape.as_list()[1:])
    if not shape and dtype in ("int64", "string"):
        return (Integer if dtype == "int64" else Text)(dtype, ())
    if dtype not in DTYPE_NAMES.values():
        raise TypeError(f"a record cannot hold {dtype} of shape {list(shape)}")
    return Tensor(dtype, shape)


def element_of(batch: Any, row: Any, feature: Feature) -> Any:
    """One record's value in a dense or ragged batch, as a dense tensor."""
    import tensorflow as tf

    is_ragged = isinstance(batch, tf.RaggedTensor)
    value = (
        batch[row : row + 1].to_tensor(shape=[1, *feature.shape])[0] if is_ragged else batch[row]
    )
    return tf.ensure_shape(value, feature.shape)


def to_stored_batch(feature: Feature, batch: Any) -> Any:
    """What parsing would give for records that hold this batch."""
    import tensorflow as tf

    if (stored := feature.stored_batch(batch)) is not None:
        return stored
    ragged = isinstance(batch, tf.RaggedTensor)

    def serialize(i: Any) -> Any:
        return tf.io.serialize_tensor(element_of(batch, i, feature))

    count = batch.nrows(tf.int32) if ragged else tf.shape(batch)[0]
    return tf.map_fn(serialize, tf.range(count), fn_output_signature=tf.TensorSpec([], tf.string))


def to_graph_value(feature: Feature, batch: Any) -> Any:
    return batch if _is_native(feature) else to_stored_batch(feature, batch)


def from_graph_value(feature: Feature, value: Any) -> Any:
    import tensorflow as tf

    if _is_native(feature):
        return tf.ensure_shape(value, [None, *feature.shape])
    return feature.parse_batch("value", {"value": value})


def placeholder_batch(
    features: Mapping[str, Feature], count: Any, given: Mapping[str, Any]
) -> dict[str, Any]:
    """Every input of a graph: those `given`, and valid zeros for those that nobody needs."""
    import tensorflow as tf

    inputs = {}
    for name, feature in features.items():
        for key, spec in feature.description(name).items():
            if key in given:
                inputs[key] = given[key]
            elif spec.dtype != tf.string or feature.is_plain:
                inputs[key] = tf.zeros([count], spec.dtype)
            else:
                zeros = tf.zeros([size or 0 for size in feature.shape], feature.dtype)
                inputs[key] = tf.fill([count], tf.io.serialize_tensor(zeros))
    return inputs


def _is_native(feature: Feature) -> bool:
    return feature.dtype in ("float32", "int64", "string") and feature.is_fixed
