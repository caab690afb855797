"""The three reading examples, each after the error that it replaces."""

import numpy as np
import pytest
import tensorflow as tf
from foreign import detection_export, write
from support import ROOT, photos, python

from tensorshard.pipeline import convert
from tensorshard.reader import open_tfrecords, stack_file


def stack_by_hand(path):
    slices = []
    for record in tf.data.TFRecordDataset(path):
        parsed = tf.io.parse_single_example(
            record, {"feature3": tf.io.FixedLenFeature([], tf.string)}
        )
        slices.append(tf.io.parse_tensor(parsed["feature3"], tf.float64))
    return tf.stack(slices)


@pytest.mark.slow
def test_scans_stack_inside_map(tmp_path):
    volume = np.random.default_rng(0).random((5, 3, 4))
    for name, count in (("mri/healthy", 2), ("pet/healthy", 5), ("pet/ill", 3)):
        write(tmp_path / name / "scan.tfrecord", [{"feature3": layer} for layer in volume[:count]])
    scans = open_tfrecords(tmp_path / "pet")
    files = tf.data.Dataset.from_tensor_slices(scans.files())
    with pytest.raises(Exception) as caught:
        files.map(stack_by_hand)
    assert caught.typename == "InaccessibleTensorError"

    stacked = files.map(lambda path: stack_file(path, "feature3", scans.schema))
    assert stacked.element_spec == tf.TensorSpec([None, 3, 4], tf.float64)
    np.testing.assert_array_equal(next(iter(stacked)), volume)
    traced = tf.function(lambda path: stack_file(path, "feature3", scans.schema))
    np.testing.assert_array_equal(traced(tf.constant(scans.files()[1])), volume[:3])
    assert python(ROOT / "examples/stack_scans.py", tmp_path).splitlines() == [
        "healthy float64 (5, 3, 4)",
        "ill float64 (3, 3, 4)",
        "healthy float64 (2, 3, 4)",
    ]


@pytest.mark.slow
def test_a_detection_export_trains(tmp_path):
    chess = ROOT.parent / "shared/corpus/tfrecord-roboflow-chess/test/pieces.tfrecord"
    path = chess if chess.exists() else detection_export(tmp_path)
    description = {
        "image/encoded": tf.io.FixedLenFeature([], tf.string),
        "image/object/class/text": tf.io.FixedLenFeature([3], tf.string),
        "image/object/bbox/xmin": tf.io.FixedLenFeature([1], tf.float32),
    }
    with pytest.raises(tf.errors.InvalidArgumentError, match="Can't parse serialized Example"):
        list(
            tf.data.TFRecordDataset(path).map(lambda r: tf.io.parse_single_example(r, description))
        )

    text, corner = open_tfrecords(path).diagnose(description)
    assert (text.key, corner.key) == ("image/object/class/text", "image/object/bbox/xmin")
    assert text.holds.startswith("0 to 3") and text.fix == "Write tf.io.VarLenFeature(tf.string)."
    assert "classes, loss 0." in python(ROOT / "examples/train_on_detection_export.py", path)


@pytest.mark.slow
def test_one_trace_serves_two_datasets(tmp_path):
    for name, classes in (("a", ["cat", "dog"]), ("b", ["ant", "cat"])):
        photos(tmp_path / "src" / name, 5, classes)
        convert(tmp_path / "src" / name, tmp_path / name)
    printed = python(ROOT / "examples/reuse_a_model.py", tmp_path / "a", tmp_path / "b")
    assert "class id 0 is 'cat' in the first and 'ant' in the second" in printed
    assert printed.endswith("Times traced: 1\n")
