"""A JAX loop: python train_with_jax.py DATASET"""

import sys

import jax
import jax.numpy as jnp

from tensorshard.reader import open_dataset

data = open_dataset(sys.argv[1])
weights = jnp.zeros((3, len(data.classes)))


@jax.jit
@jax.value_and_grad
def loss_of(weights, images, labels):
    logits = (images / 127.5 - 1).min(axis=(1, 2)) @ weights
    return -jax.nn.log_softmax(logits)[jnp.arange(len(labels)), labels].mean()


worker = (jax.process_index(), jax.process_count())
for epoch in range(5):
    for batch in data.batches(
        "train", 16, shuffle=True, epoch=epoch, shard=worker, drop_remainder=True
    ):
        loss, gradient = loss_of(weights, batch["image"], batch["label"])
        weights -= gradient
print(f"loss {loss:.3f}")
