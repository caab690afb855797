"""Prints the first batch of each split: python read_back.py DATASET"""

import sys

from tensorshard.reader import open_dataset

data = open_dataset(sys.argv[1])
for split, count in data.splits.items():
    images, labels = next(iter(data.load(split, batch_size=32, as_supervised=True)))
    names = ", ".join(data.classes[label] for label in labels[:4])
    print(f"Read back {split} ({count} records): {images.dtype.name} {images.shape}, {names}, ...")
