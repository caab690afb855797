"""Prints the values that each replica gets in each step: python two_workers.py DATASET BATCH

With TF_CONFIG it is one of several workers, and else it has two mirrored devices.
"""

import json
import os
import sys

import tensorflow as tf

from tensorshard.reader import open_dataset

if "TF_CONFIG" in os.environ:
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
else:
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
    )
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
batches = open_dataset(sys.argv[1]).distribute(
    strategy, "train", int(sys.argv[2]), shuffle=True, inputs="array"
)


@tf.function
def total(batch):
    """It hangs if some worker does not take this step."""
    return strategy.reduce("SUM", strategy.run(tf.size, [batch]), None)


print(
    json.dumps(
        [
            [
                (
                    int(total(batch)),
                    [
                        each.numpy()[:, 0].tolist()
                        for each in strategy.experimental_local_results(batch)
                    ],
                )
                for batch in batches
            ]
            for _ in range(2)
        ]
    )
)
