"""One traced training step on two datasets: python reuse_a_model.py FIRST SECOND"""

import sys

import keras
import tensorflow as tf

from tensorshard.reader import check_compatible, open_dataset

paths = sys.argv[1:3]
for difference in check_compatible(open_dataset(paths[0]), open_dataset(paths[1])):
    print("As stored:", difference)

# With one class list for both, a name has the same id in each.
classes = open_dataset(paths).classes
first, second = (open_dataset(path, classes=classes) for path in paths)
if differences := check_compatible(first, second):
    sys.exit("\n".join(differences))

layers = [keras.layers.Rescaling(1 / 255), keras.layers.Flatten(), keras.layers.Dense(len(classes))]
model = keras.Sequential([keras.Input(first.schema["image"].shape), *layers])
optimizer = keras.optimizers.SGD()
optimizer.build(model.trainable_variables)
loss_of = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


@tf.function(input_signature=first.load(batch_size=8, as_supervised=True).element_spec)
def train_step(images, labels):
    with tf.GradientTape() as tape:
        loss = loss_of(labels, model(images))
    optimizer.apply(tape.gradient(loss, model.trainable_variables))
    return loss


for data in (first, second):
    for images, labels in data.load(batch_size=8, shuffle=True, as_supervised=True):
        train_step(images, labels)
print("Times traced:", train_step.experimental_get_tracing_count())
