"""Stacks the records of one file, inside a graph."""

from __future__ import annotations

import os
from typing import Any

from ..dataset.errors import UsageError
from ..dataset.schema import Schema
from ..dataset.storage import Storage
from .arguments import select
from .foreign.codegen import compile_parser
from .foreign.files import compression_of
from .foreign.schema import ForeignSchema
from .parsing import Parser
from .streams import file_records, unconverted

_RECORDS_AT_ONCE = 8192


def stack_file(path: Any, feature: str, schema: Schema | ForeignSchema) -> Any:
    """Stacks one `feature` of every record in a TFRecord file along a new first axis.

    `path` may be a tensor, so this works inside `tf.data.Dataset.map` and `tf.function`. `schema`
    is that of the opened dataset or TFRecords. The feature's shape may vary between files, but not
    within one.

    >>> files = tf.data.Dataset.from_tensor_slices(data.files("val"))
    >>> stacks = files.map(lambda path: stack_file(path, "image", data.schema))
    >>> next(iter(stacks)).shape
    TensorShape([5, 32, 32, 3])
    """
    return unconverted(_stack)(path, feature, schema)


def _stack(path: Any, feature: str, schema: Schema | ForeignSchema) -> Any:
    import tensorflow as tf

    select(schema, [feature])
    shape = schema[feature].shape
    if shape is None:
        raise UsageError(f"{feature} differs in rank between records, so it cannot be stacked.")
    path = tf.convert_to_tensor(os.fspath(path) if isinstance(path, os.PathLike) else path)
    storage = None
    if isinstance(schema, Schema):
        parse: Any = Parser({feature: schema[feature]}).parse
        compression = tf.where(tf.strings.regex_full_match(path, r"(?s).*\.gz"), "GZIP", "")
    else:
        parse = compile_parser(schema, [feature])
        storage = schema.remote_storage
        compression = _compression(path, schema)
    values = file_records(path, compression, storage).map(unconverted(lambda r: parse(r)[feature]))

    def extend(stack: Any, batch: Any) -> Any:
        is_first = tf.equal(tf.shape(stack)[0], 0)
        joined = tf.cond(is_first, lambda: batch, lambda: tf.concat([stack, batch], 0))
        return tf.ensure_shape(joined, [None, *shape])

    nothing = tf.zeros([0, *(size or 0 for size in shape)], schema[feature].dtype)
    stack = values.batch(_RECORDS_AT_ONCE).reduce(nothing, unconverted(extend))
    return tf.ensure_shape(stack, [None, *shape])


def _compression(path: Any, schema: ForeignSchema) -> Any:
    import tensorflow as tf

    if len(schema.compressions) == 1:
        return schema.compressions[0]

    def detect(name: Any) -> str:
        return compression_of(os.fsdecode(name), schema.remote_storage or Storage()) or ""

    return tf.ensure_shape(tf.numpy_function(detect, [path], tf.string, stateful=False), [])
