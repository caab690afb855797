"""Fits a preprocessing function with tensorflow-transform, and stores the result."""

from __future__ import annotations

import dataclasses
import functools
import json
from collections.abc import Iterable, Iterator

import apache_beam as beam
import pyarrow
import tensorflow_transform.beam as tft_beam
import xxhash
from tensorflow_transform.beam.tft_beam_io.beam_metadata_io import WriteMetadata
from tensorflow_transform.tf_metadata import schema_utils
from tfx_bsl.coders import example_coder
from tfx_bsl.tfxio import tf_example_record

from ...dataset.commit import Draft
from ...dataset.manifest import Manifest, Shard
from ...dataset.shard_reader import batches_of_records
from ...dataset.splits import usual_split
from ...dataset.storage import join
from ...dataset.stored_transforms import StoredTransform
from ...engine.stage import Keyed
from ..shuffle import Regroup, emit_keyed
from .preprocessing import STATISTICS_PREFIX, Preprocessing

# TFT holds several copies of a batch, and analyzers widen it to float64.
BATCH_BYTES = 8 << 20


class FitTransform(beam.PTransform):
    """Analyses the training split of the base version of `run`, and gives one `StoredTransform`.

    Its files are in the dataset by then, but it does not exist until it is saved.
    `temporary` is a folder that TensorFlow can reach from every worker.
    """

    def __init__(
        self, run: Draft, preprocessing: Preprocessing, planned: StoredTransform, temporary: str
    ) -> None:
        super().__init__()
        self._run = run
        self._preprocessing = preprocessing
        self._planned = planned
        self._temporary = temporary

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        inputs = self._preprocessing.inputs
        description = {k: v for name, f in inputs.items() for k, v in f.description(name).items()}
        schema = schema_utils.schema_from_feature_spec(
            {key: spec._replace(default_value=None) for key, spec in description.items()}
        )
        adapter = tf_example_record.TFExampleBeamRecord(
            "tfrecord", ["tensorshard"], schema
        ).TensorAdapterConfig()
        batches = (
            start
            | "Start" >> beam.Create([None])
            | "ListShards" >> emit_keyed(_training_shards, self._run)
            | "Read"
            >> Regroup(
                functools.partial(_read, self._run, schema.SerializeToString()), pyarrow.RecordBatch
            )
        )
        # With deep copies, a second pass reads the shards again rather than keeping every batch.
        with tft_beam.Context(join(self._temporary, "work"), use_deep_copy_optimization=True):
            fitted = (batches, adapter) | "Analyze" >> tft_beam.AnalyzeDataset(self._preprocessing)
        # TFT's WriteTransformFn moves its files, and so fails if Beam repeats it.
        model, metadata = fitted
        described = metadata | "Describe" >> WriteMetadata(
            join(self._temporary, "metadata"), start.pipeline, write_to_unique_subdirectory=True
        )
        store = functools.partial(_store, self._run, self._planned, self._temporary)
        return model | "Store" >> beam.Map(
            store, beam.pvalue.AsSingleton(described)
        ).with_output_types(StoredTransform)


def training_shards(manifest: Manifest) -> list[Shard]:
    return [shard for shard in manifest.shards if usual_split(shard.split) == "train"]


def fitted_version(run: Draft) -> Manifest:
    manifest = run.base()
    assert manifest
    return manifest


def _training_shards(_: None, run: Draft) -> Iterator[Keyed]:
    return enumerate(training_shards(fitted_version(run)))


def _read(run: Draft, schema: bytes, key: int, shards: Iterable[Shard]) -> Iterator[Keyed]:
    decoder = example_coder.ExamplesToRecordBatchDecoder(schema)
    for shard in shards:
        run.lease.hold()
        for records in batches_of_records(run.folder, fitted_version(run), shard, BATCH_BYTES):
            yield key, decoder.DecodeBatch(records)


def _store(
    run: Draft, planned: StoredTransform, temporary: str, model: str, metadata: str
) -> StoredTransform:
    storage, checksums = run.folder.storage, {}
    run.lease.hold()
    for name, folder in (("transform_fn", model), ("transformed_metadata", metadata)):
        for file in storage.walk(folder):
            if not file.name.startswith(".tft_metadata/"):
                data = storage.read(join(folder, file.name))
                storage.write(run.folder.path(planned.path, name, file.name), data)
                checksums[f"{name}/{file.name}"] = xxhash.xxh3_128_hexdigest(data)
    # Each pass over the data leaves the statistics so far, so the last name has them all.
    names = [name for name in storage.names_in(temporary) if name.startswith(STATISTICS_PREFIX)]
    statistics = json.loads(storage.read(join(temporary, names[-1]))) if names else {}
    return dataclasses.replace(
        planned, statistics=statistics, checksums=dict(sorted(checksums.items()))
    )
