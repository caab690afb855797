"""Trains with a fitted transform, and exports both as one SavedModel that takes stored pixels.

tensorshard transform DATASET --name zscore --standardize image
python train_and_export.py DATASET MODEL
"""

import sys

import keras
import tensorflow as tf

from tensorshard.reader import open_dataset

data = open_dataset(sys.argv[1])
image = data.schema["image"]
model = keras.Sequential(
    [
        keras.Input(image.shape),
        keras.layers.Conv2D(8, 3, activation="relu"),
        keras.layers.GlobalMaxPooling2D(),
        keras.layers.Dense(len(data.classes), activation="softmax"),
    ]
)
model.compile("adam", "sparse_categorical_crossentropy")
batches = data.load("train", batch_size=32, shuffle=True, as_supervised=True, transform="zscore")
model.fit(batches, epochs=3, shuffle=False, verbose=0)

zscore = data.transform("zscore")


def serve(pictures):
    scores = zscore({"image": pictures})["image"]
    return {"standardized": scores, "probabilities": model(scores)}


archive = keras.export.ExportArchive()
archive.track(model)
archive.track(zscore.saved_model)
archive.add_endpoint("serve", serve, [tf.TensorSpec([None, *image.shape], image.dtype)])
archive.write_out(sys.argv[2], verbose=False)
