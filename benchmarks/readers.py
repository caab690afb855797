"""Reads a dataset in batches of 128: python readers.py READER DATASET EPOCHS

Prints the seconds that the epochs took, without the imports.
"""

import sys
import time

import tensorflow as tf

from tensorshard.reader import open_dataset


def ours(data):
    return data.load("train", batch_size=128, as_supervised=True)


def by_hand(data):
    description = {
        "image": tf.io.FixedLenFeature([], tf.string),
        "label": tf.io.FixedLenFeature([], tf.int64),
    }

    def parse(record):
        parsed = tf.io.parse_single_example(record, description)
        image = tf.io.parse_tensor(parsed["image"], tf.uint8)
        return tf.ensure_shape(image, data.schema["image"].shape), parsed["label"]

    records = tf.data.TFRecordDataset(data.files(), num_parallel_reads=tf.data.AUTOTUNE)
    return records.map(parse, tf.data.AUTOTUNE).batch(128).prefetch(tf.data.AUTOTUNE)


def unparsed(data):
    return tf.data.TFRecordDataset(data.files()).batch(128).prefetch(tf.data.AUTOTUNE)


reader, path, epochs = sys.argv[1:]
dataset = open_dataset(path)
start = time.perf_counter()
for number, _ in enumerate(globals()[reader](dataset).repeat(int(epochs)), 1):
    # Timed at the last batch, since closing an autotuned iterator can wait for seconds.
    if number == int(epochs) * -(-dataset.splits["train"] // 128):
        print(time.perf_counter() - start)
