"""Trains MobileNet to say which classes a picture holds: python train_on_detection_export.py FILE

FILE is in the Object Detection API's layout, as Roboflow exports it.
"""

import sys

import keras
import tensorflow as tf

from tensorshard.reader import open_tfrecords

data = open_tfrecords(sys.argv[1])
batches = data.load(
    batch_size=8, shuffle=True, features=["image", "box_labels"], resize=(96, 96), pad=True
)


def multi_hot(batch):
    # Labels are padded with -1, which one_hot turns into zeros.
    present = tf.reduce_sum(tf.one_hot(batch["box_labels"], len(data.classes)), axis=1)
    return tf.cast(batch["image"], tf.float32) / 127.5 - 1, tf.minimum(present, 1)


model = keras.applications.MobileNet(
    (96, 96, 3), 0.25, weights=None, classes=len(data.classes), classifier_activation="sigmoid"
)
model.compile("adam", "binary_crossentropy")
history = model.fit(batches.map(multi_hot), epochs=2, shuffle=False, verbose=0).history
print(f"{len(data.classes)} classes, loss {history['loss'][-1]:.3f}")
