"""Reads shuffled batches: python readers.py READER DATASET BATCH_SIZE EPOCHS [CACHE]

Prints the seconds that each epoch took, and then the records and seconds of all, without the
imports and the opening. Each reader gives the function that makes one epoch's batches of the large
feature.
"""

import os
import sys
import time

import numpy as np
from peers import CORES, SIDE, small_photo


def _opened(path, cache):
    from tensorshard.reader import open_dataset

    data = open_dataset(path, cache=cache) if cache else open_dataset(path)
    return data, "image" if "image" in data.schema else "array"


def batches(path, size, cache=None, **options):
    data, name = _opened(path, cache)
    return lambda epoch: (
        batch[name] for batch in data.batches("train", size, shuffle=True, epoch=epoch, **options)
    )


def resized_batches(path, size):
    return batches(path, size, resize=(SIDE, SIDE))


def source(path, size, cache=None):
    data, name = _opened(path, cache)
    records = data.source("train")

    def read(epoch):
        order = np.random.default_rng(epoch).permutation(len(records)).tolist()
        for start in range(0, len(order), size):
            yield np.stack([records[each][name] for each in order[start : start + size]])

    return read


def load(path, size, cache=None, **options):
    data, _ = _opened(path, cache)
    loader = data.load("train", batch_size=size, shuffle=True, as_supervised=True, **options)
    return lambda _: (inputs for inputs, _ in loader)


def resized_load(path, size):
    return load(path, size, resize=(SIDE, SIDE))


def data_loader(path, size):
    """PyTorch's, over the source's own JPEG files."""
    import torch

    def collate(files):
        return torch.from_numpy(np.stack(list(map(small_photo, files))))

    loader = torch.utils.data.DataLoader(
        [each.path for folder in os.scandir(path) for each in os.scandir(folder)],
        size,
        shuffle=True,
        num_workers=CORES,
        persistent_workers=True,
        collate_fn=collate,
    )
    return lambda _: iter(loader)


def lance(path, size):
    from lance import dataset

    table = dataset(path)

    def read(epoch):
        order = np.random.default_rng(epoch).permutation(table.count_rows())
        for start in range(0, len(order), size):
            rows = table.take(order[start : start + size], columns=["data", "label"])
            values = rows["data"].combine_chunks()
            count = len(values) * len(values[0].as_buffer())
            yield np.frombuffer(values.buffers()[2], np.uint8, count).reshape(len(values), -1)

    return read


def litdata(path, size, cache=None):
    from litdata import StreamingDataLoader, StreamingDataset
    from litdata.streaming import downloader

    # It has no setting for a server without TLS, which the benchmark's MinIO is.
    downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True
    loader = StreamingDataLoader(
        StreamingDataset(path, cache_dir=cache, shuffle=True), batch_size=size, num_workers=CORES
    )
    return lambda _: (batch["data"] for batch in loader)


if __name__ == "__main__":
    reader, folder, batch_size, epochs, *cache = sys.argv[1:]
    read_epoch = globals()[reader](folder, int(batch_size), *cache)
    records, seconds = 0, []
    for epoch in range(int(epochs)):
        began = time.perf_counter()
        records += sum(map(len, read_epoch(epoch)))
        seconds.append(time.perf_counter() - began)
    print(*seconds, records, sum(seconds))
