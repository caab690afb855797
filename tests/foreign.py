"""Writes TFRecords as other people do, with stock TensorFlow."""

import io
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image
from support import noise


def feature(values):
    if isinstance(values, tf.train.Feature):
        return values
    if values is None:
        return tf.train.Feature()
    if isinstance(values, np.ndarray):
        values = [tf.io.serialize_tensor(values).numpy()]
    values = values if isinstance(values, list) else [values]
    kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])]
    return tf.train.Feature(**{kind: {"value": values}})


def example(context, steps=None):
    lists = {key: {"feature": list(map(feature, values))} for key, values in (steps or {}).items()}
    return tf.train.SequenceExample(
        context={"feature": {key: feature(value) for key, value in context.items()}},
        feature_lists={"feature_list": lists} if steps else None,
    ).SerializeToString()


def write(path, records, compression=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(record if isinstance(record, bytes) else example(record))
    return path


def encoded(pixels, kind="PNG"):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, lossless=True)
    return buffer.getvalue()


def detection_export(folder, box_counts=(2, 0, 3, 1)):
    """Box n of a picture has the class id 1 + 2 * (n % 2)."""
    records = []
    for number, count in enumerate(box_counts):
        corners = {"ymin": 0.125, "xmin": 0.25, "ymax": 0.5, "xmax": 0.75}
        lists = {
            f"bbox/{name}": {"float_list": {"value": [v] * count}} for name, v in corners.items()
        }
        lists["class/label"] = {"int64_list": {"value": [1, 3, 1][:count]}}
        lists["class/text"] = {"bytes_list": {"value": [b"pawn", b"rook", b"pawn"][:count]}}
        objects = {f"image/object/{key}": tf.train.Feature(**value) for key, value in lists.items()}
        records.append(
            {"image/encoded": encoded(noise(number, (20 + number, 30, 3)), "JPEG"), **objects}
        )
    return write(Path(folder, "export.tfrecord"), records)


def assert_emitted_parser_agrees(data, source):
    """Runs the printed parser on the files, and compares with `load`."""
    assert "tensorshard" not in source
    module = {}
    exec(source, module)
    emitted = tf.data.TFRecordDataset(data.files(), module["COMPRESSION"]).map(module["parse"])
    assert emitted.element_spec == data.load().element_spec
    batches = (stream.ragged_batch(5000) for stream in (emitted, data.load()))
    for ours, theirs in zip(*batches, strict=True):
        flat = (tf.nest.flatten(batch, expand_composites=True) for batch in (ours, theirs))
        for one, other in zip(*flat, strict=True):
            np.testing.assert_array_equal(one, other)
