"""The other ways to write TFRecords: python peers.py PEER SRC DST [--resize] [--gzip]

They follow their own tutorials, and check, hash and flush nothing.
"""

import io
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

CORES = len(os.sched_getaffinity(0))


def label_of(path):
    return int(Path(path).parent.name.removeprefix("class"))


def example_of(path, data, resize):
    import tensorflow as tf

    if path.endswith(".npy"):
        array = np.load(io.BytesIO(data))
    else:
        image = Image.open(io.BytesIO(data)).convert("RGB")
        array = np.asarray(image.resize((224, 224), Image.BILINEAR) if resize else image)
    values = {"image": tf.io.serialize_tensor(array).numpy(), "key": path.encode()}
    features = {
        n: tf.train.Feature(bytes_list=tf.train.BytesList(value=[v])) for n, v in values.items()
    }
    features["label"] = tf.train.Feature(int64_list=tf.train.Int64List(value=[label_of(path)]))
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()


def plain_loop(src, dst, resize, gzip):
    import tensorflow as tf

    paths = sorted(Path(src).glob("*/*"))
    for shard in range(10):
        with tf.io.TFRecordWriter(f"{dst}/{shard}.tfrecord", "GZIP" if gzip else "") as writer:
            for path in paths[shard::10]:
                writer.write(example_of(str(path), path.read_bytes(), resize))


def beam_pipeline(src, dst, resize, gzip):
    import apache_beam as beam
    from apache_beam.io import fileio
    from apache_beam.options.pipeline_options import PipelineOptions

    options = PipelineOptions(
        [],
        runner="apache_beam.runners.portability.fn_api_runner.FnApiRunner",
        direct_num_workers=CORES,
        direct_running_mode="multi_processing",
    )
    with beam.Pipeline(options=options) as pipeline:
        _ = (
            pipeline
            | fileio.MatchFiles(f"{src}/*/*")
            | beam.Reshuffle()
            | fileio.ReadMatches()
            | beam.Map(lambda file: example_of(file.metadata.path, file.read(), resize))
            | beam.io.WriteToTFRecord(f"{dst}/data", file_name_suffix=".gz" if gzip else "")
        )


def tensorflow_datasets(src, dst, _resize, _gzip):
    """Volumes are stored as bytes, its fastest encoding. Pictures are copied undecoded."""
    import tensorflow_datasets as tfds

    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    paths = sorted(map(str, Path(src).glob("*/*")))
    volumes = paths[0].endswith(".npy")

    def shard_of(number):
        def examples():
            for path in paths[number::10]:
                yield path, {"image": np.load(path) if volumes else path, "label": label_of(path)}

        return examples

    class Data(tfds.core.ShardBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            tensor = tfds.features.Tensor(shape=(96,) * 3, dtype=np.float64, encoding="bytes")
            image = tensor if volumes else tfds.features.Image()
            features = {"image": image, "label": tfds.features.ClassLabel(num_classes=10)}
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features)
            )

        def _shard_iterators_per_split(self, _manager):
            return {"train": [shard_of(number) for number in range(10)]}

    Data(data_dir=dst).download_and_prepare()


def _write_raw(paths, target, resize):
    import imagecodecs
    import simplejpeg

    from tensorshard.engine.memory import tune_memory
    from tensorshard.steps.resampling import resize_smooth

    tune_memory()
    decoders = {"jpg": simplejpeg.decode_jpeg, "png": imagecodecs.png_decode, "npy": bytes}
    with open(target, "wb") as output:
        for path in paths:
            with open(path, "rb", buffering=0) as file:
                decoded = decoders[path[-3:]](file.read())
            output.write(resize_smooth(decoded, (224, 224)) if resize else decoded)


def floor(src, dst, resize, _gzip):
    """The fastest decoders on all cores, writing raw bytes."""
    paths = [entry.path for folder in os.scandir(src) for entry in os.scandir(folder)]
    with ProcessPoolExecutor(CORES) as pool:
        parts = [
            pool.submit(_write_raw, paths[n::CORES], f"{dst}/{n}", resize) for n in range(CORES)
        ]
        for part in parts:
            part.result()


if __name__ == "__main__":
    peer, source, target, *flags = sys.argv[1:]
    os.makedirs(target)
    globals()[peer](source, target, "--resize" in flags, "--gzip" in flags)
