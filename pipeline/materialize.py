"""Writes a dataset's transformed records as a new dataset, shard for shard."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import tensorflow as tf

from ..dataset.errors import TensorshardError
from ..dataset.features import Feature, Integer, Tensor, Text, storable
from ..dataset.graph_values import element_of
from ..dataset.records import Block, Record, form_of_values
from ..dataset.schema import Schema
from ..dataset.serializer_process import header_of
from ..dataset.shard_reader import batches_of_records
from ..dataset.shard_writer import ShardWriter
from ..dataset.stored_transforms import StoredTransform
from ..reader.parsing import Parser
from ..reader.transform import Transform
from ..transforms.changes import Tally
from ..transforms.fit_transform import BATCH_BYTES
from ..transforms.job import Job
from ..transforms.next_version import next_manifest
from ..transforms.plan import Plan, Target
from ..transforms.publish_version import commit
from ..transforms.receipt import Receipt
from ..transforms.shuffle import Keyed, Regroup, emit, keyed


class Materialize(beam.PTransform):
    """Takes a `StoredTransform` of `source`, and gives it back once `target` is published."""

    def __init__(self, source: Job, target: Job) -> None:
        super().__init__()
        self._jobs = (source, target)

    def expand(self, fitted: beam.PCollection) -> beam.PCollection:
        return (
            fitted
            | "ListShards" >> emit(_each_shard, self._jobs[0])
            | "Write" >> Regroup(_write, *self._jobs)
            | "Publish" >> Regroup(_publish, *self._jobs, output=StoredTransform)
        )


def _each_shard(stored: StoredTransform, source: Job) -> Iterator[Keyed]:
    assert source.base
    return (keyed(number, stored) for number in range(len(source.base.shards)))


def _write(
    number: int, values: Iterable[StoredTransform], source: Job, target: Job
) -> Iterator[Keyed]:
    (stored,) = values
    manifest = source.base
    assert manifest
    transform = Transform.open(source.folder, stored, manifest.schema)
    shard, names = manifest.shards[number], list(transform.schema)
    parser = Parser({name: manifest.schema[name] for name in transform.sources(names)})
    schema = _output_schema(transform.schema)
    apply = tf.function(
        lambda records: transform.from_records(records, None, parser, names),
        input_signature=[tf.TensorSpec([None], tf.string)],
        autograph=False,
    )
    target.lease.hold()
    with ShardWriter(target.folder, shard.split, manifest.gzip, target.spool_folder) as writer:
        for records in batches_of_records(source.folder, manifest, shard, BATCH_BYTES):
            source.lease.hold()
            target.lease.hold()
            batch, block = apply(records), Block(manifest.gzip)
            for row in range(len(records)):
                record = _record(batch, row, schema)
                block.add(record, {layout: header_of(*layout) for layout in record.layouts})
            writer.write(block)
        receipt = Receipt("", number)
        receipt.record(
            writer.finish(target.index_folder, ""), writer.entries, [], [], set(), target
        )
    yield keyed(0, (stored, schema, receipt))


def _output_schema(schema: Schema) -> Schema:
    """A picture that passes through is stored decoded, as the reader would give it."""
    return Schema(
        {
            name: Tensor(feature.dtype, feature.shape) if feature.kind == "picture" else feature
            for name, feature in schema.items()
        }
    )


def _record(batch: dict[str, Any], row: int, schema: Schema) -> Record:
    values = {name: _value(batch[name], row, feature) for name, feature in schema.items()}
    values["key"] = values["key"].decode("utf-8", "surrogateescape")
    labels = (np.ravel(values[name]) for name, feature in schema.items() if feature.holds_classes)
    classes = tuple(int(label) for each in labels for label in each)
    return Record(values, form_of_values(values), classes=classes)


def _value(batch: Any, row: int, feature: Feature) -> Any:
    value = element_of(batch, row, feature).numpy()
    if isinstance(feature, (Integer, Text)):
        return int(value) if isinstance(feature, Integer) else value
    return storable(np.asarray(value))


def _publish(
    _: int, results: Iterable[tuple[StoredTransform, Schema, Receipt]], source: Job, target: Job
) -> Iterator[StoredTransform]:
    ordered = sorted(results, key=lambda result: result[2].target)
    stored, schema = ordered[0][:2]
    receipts = [result[2] for result in ordered]
    base = source.base
    assert base
    plan = Plan(schema, schema, {name: len(feature.shape) for name, feature in schema.items()})
    plan.classes = base.classes if any(f.holds_classes for f in schema.values()) else []
    plan.targets = [Target(shard.split) for shard in base.shards]
    tally = Tally()
    tally.counts["added"] = base.records
    manifest = next_manifest(plan, receipts, tally, target)
    if manifest.splits != base.splits:
        raise TensorshardError("The runner lost or repeated a shard. Run the command again.")
    origin = {"transform": stored.name, "version": stored.version}
    options = {"compression": base.options["compression"], "materialized": origin}
    if not target.is_published():
        commit(dataclasses.replace(manifest, options=options), target)
    target.lease.release()
    yield stored
