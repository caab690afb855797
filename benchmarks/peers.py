"""Other ways to store a folder of classes: python peers.py PEER SRC DST [--resize] [--gzip]

Each uses every core and the fastest decoders, and flushes to disk. None checks or hashes a file.
Imports stand where they are needed, so that no peer pays for another's.
"""

import multiprocessing
import os
import sys
from functools import partial

CORES = len(os.sched_getaffinity(0))
RESIZE, GZIP = "--resize" in sys.argv, "--gzip" in sys.argv
SIDE = 224


def label_of(path):
    return int(os.path.dirname(path).rpartition("class")[2])


def read_file(path):
    with open(path, "rb", buffering=0) as file:
        return file.read()


def small_photo(path):
    import cv2
    import simplejpeg

    cv2.setNumThreads(0)
    # libjpeg leaves out detail that the smaller picture would lose anyway.
    reduced = simplejpeg.decode_jpeg(read_file(path), min_height=SIDE, min_width=SIDE)
    return cv2.resize(reduced, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def decoder_for(path):
    if path.endswith(".npy"):
        import numpy as np

        return np.load
    if RESIZE:
        return small_photo
    from imagecodecs import png_decode

    return lambda name: png_decode(read_file(name))


def shared_out(write, paths, dst, parts):
    with multiprocessing.get_context("fork").Pool(CORES) as workers:
        shares = [(paths[number::parts], f"{dst}/{number}") for number in range(parts)]
        workers.starmap(write, shares, chunksize=1)


def _raw_file(paths, target):
    with open(target, "wb") as output:
        output.writelines(map(decoder_for(paths[0]), paths))


def floor(paths, dst):
    """Decoded bytes, one after another, which nothing could read back."""
    shared_out(_raw_file, paths, dst, 8 * CORES)


def _tfrecord_file(paths, target):
    import tensorflow as tf

    decode = decoder_for(paths[0])
    with tf.io.TFRecordWriter(target, "GZIP" if GZIP else "") as output:
        for path in paths:
            example = tf.train.Example()
            stored = example.features.feature
            stored["label"].int64_list.value.append(label_of(path))
            stored["key"].bytes_list.value.append(path.encode())
            stored["data"].bytes_list.value.append(tf.io.serialize_tensor(decode(path)).numpy())
            output.write(example.SerializeToString())


def pool(paths, dst):
    """The forked processes share one import of TensorFlow."""
    __import__("tensorflow")
    shared_out(_tfrecord_file, paths, dst, 8 * CORES)


def _litdata_sample(path, decoders):
    decode = decoders.get(os.getpid()) or decoders.setdefault(os.getpid(), decoder_for(path))
    # litdata would store the whole file for a text that is its path.
    return {"data": decode(path), "key": os.path.basename(path), "label": label_of(path)}


def litdata(paths, dst):
    from litdata import optimize

    optimize(
        partial(_litdata_sample, decoders={}),
        paths,
        dst,
        chunk_bytes="128MB",
        num_workers=CORES,
        start_method="fork",
        verbose=False,
    )


def _lance_columns():
    import pyarrow as pa

    return pa.schema({"data": pa.large_binary(), "key": pa.string(), "label": pa.int64()})


def _lance_fragments(paths, dst):
    import pyarrow as pa
    from lance.fragment import write_fragments

    decode, columns = decoder_for(paths[0]), _lance_columns()
    rows = {"jpg": 128, "png": 2048, "npy": 4}[paths[0][-3:]]

    def batches():
        for start in range(0, len(paths), rows):
            keys = paths[start : start + rows]
            data = [decode(key).tobytes() for key in keys]
            yield pa.record_batch([data, keys, [label_of(key) for key in keys]], schema=columns)

    return write_fragments(pa.RecordBatchReader.from_batches(columns, batches()), dst)


def lance(paths, dst):
    """Each process writes fragments, and one commit joins them. Lance cannot be forked."""
    with multiprocessing.get_context("spawn").Pool(CORES) as workers:
        writing = workers.map_async(
            partial(_lance_fragments, dst=dst), [paths[n::CORES] for n in range(CORES)], 1
        )
        from lance import LanceDataset, LanceOperation

        fragments = [each for written in writing.get() for each in written]
    LanceDataset.commit(dst, LanceOperation.Overwrite(_lance_columns(), fragments))


def tensorflow_datasets(paths, dst):
    """Its fastest local builder. Pictures are copied undecoded."""
    import tensorflow_datasets as tfds

    tfds.core.utils.gcs_utils._is_gcs_disabled = True

    def examples(number):
        for path in paths[number::10]:
            yield path, {"image": path, "label": label_of(path)}

    class Data(tfds.core.ShardBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            kinds = tfds.features
            features = {"image": kinds.Image(), "label": kinds.ClassLabel(num_classes=10)}
            return tfds.core.DatasetInfo(builder=self, features=kinds.FeaturesDict(features))

        def _shard_iterators_per_split(self, _manager):
            return {"train": [partial(examples, number) for number in range(10)]}

    Data(data_dir=dst).download_and_prepare()


def flush_all(folder):
    for root, _, names in os.walk(folder):
        for name in names:
            descriptor = os.open(f"{root}/{name}", os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)


if __name__ == "__main__":
    peer, source, target = sys.argv[1:4]
    os.makedirs(target)
    files = [each.path for folder in os.scandir(source) for each in os.scandir(folder)]
    globals()[peer](files, target)
    flush_all(target)
