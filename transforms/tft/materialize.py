"""Writes a dataset's transformed records as a new dataset, shard for shard."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import tensorflow as tf
from msgspec.structs import replace

from ...dataset.changes import Cases, Changes
from ...dataset.commit import PendingVersion
from ...dataset.diff import changes_in, differences
from ...dataset.errors import DamageError, TensorshardError
from ...dataset.graph_values import element_of
from ...dataset.index import class_counts_of
from ...dataset.manifest import Manifest, Shard, class_count_rows
from ...dataset.records import Block, Record, class_ids_in, signature_of_values
from ...dataset.schema import Schema
from ...dataset.serializer_process import header_of
from ...dataset.shard_reader import batches_of_records
from ...dataset.shard_writer import ShardWriter
from ...dataset.stored_transforms import StoredTransform
from ...engine.core.stage import Keyed
from ...reader.parsing import Parser
from ...reader.transform import Transform
from ..shuffle import Regroup, emit_keyed
from .fit import BATCH_BYTES, fitted_version


class _Written(NamedTuple):
    """`schema` is that of the transform's outputs."""

    number: int
    shard: Shard
    class_counts: Counter[int]
    schema: Schema
    transform: StoredTransform


class Materialize(beam.PTransform):
    """Takes a `StoredTransform` of `origin`, and gives it back once `copy` is published."""

    def __init__(self, origin: PendingVersion, copy: PendingVersion, spool_folder: str) -> None:
        super().__init__()
        self._origin, self._copy, self._spool_folder = origin, copy, spool_folder

    def expand(self, fitted: beam.PCollection) -> beam.PCollection:
        return (
            fitted
            | "ListShards" >> emit_keyed(_each_shard, self._origin)
            | "Write"
            >> Regroup(functools.partial(_write, self._origin, self._copy, self._spool_folder))
            | "Publish"
            >> Regroup(functools.partial(_publish, self._origin, self._copy), StoredTransform)
        )


def _each_shard(stored: StoredTransform, origin: PendingVersion) -> Iterator[Keyed]:
    return ((number, stored) for number in range(len(fitted_version(origin).shards)))


def _write(
    origin: PendingVersion,
    copy: PendingVersion,
    spool_folder: str,
    number: int,
    values: Iterable[StoredTransform],
) -> Iterator[Keyed]:
    (stored,) = values
    manifest = fitted_version(origin)
    transform = Transform.open(origin.folder, stored, manifest.schema, manifest.no_data)
    shard, names = manifest.shards[number], list(transform.schema)
    parser = Parser({name: manifest.schema[name] for name in transform.sources(names)})
    schema = Schema({name: feature.decoded() for name, feature in transform.schema.items()})
    apply = tf.function(
        lambda records: transform.from_records(records, None, parser, names),
        input_signature=[tf.TensorSpec([None], tf.string)],
        autograph=False,
    )
    copy.lease.hold()
    with ShardWriter(copy.folder, shard.split, manifest.gzip, spool_folder) as writer:
        for records in batches_of_records(origin.folder, manifest, shard, BATCH_BYTES):
            origin.lease.hold()
            copy.lease.hold()
            batch, block = apply(records), Block(manifest.gzip)
            for row in range(len(records)):
                record = _record(batch, row, schema)
                block.add([record], {each: header_of(*each) for each in record.tensor_types})
            writer.write(block)
        # By these, `forget` finds a record's copy even after the original is gone.
        source = origin.folder.index(shard.index_path)
        is_copy = "materialized" in manifest.options
        writer.entries = [
            replace(
                entry,
                content=original.content if is_copy else original.digest,
                id_hashes=original.id_hashes,
                sample_id=original.sample_id,
            )
            for entry, original in zip(writer.entries, source.entries(), strict=True)
        ]
        written = writer.finish(copy.index_folder("materialized"), "", copy.version)
    assert written
    yield 0, _Written(number, written, class_counts_of(writer.entries), schema, stored)


def _record(batch: dict[str, Any], row: int, schema: Schema) -> Record:
    values = {
        name: feature.from_numpy(element_of(batch[name], row, feature).numpy())
        for name, feature in schema.items()
    }
    values["key"] = values["key"].decode("utf-8", "surrogateescape")
    return Record(values, signature_of_values(values), classes=class_ids_in(values, schema))


def _of_passed(by_feature: dict[str, Any], stored: StoredTransform) -> dict[str, Any]:
    return {name: by_feature[raw] for name, raw in stored.passed.items() if raw in by_feature}


def _publish(
    origin: PendingVersion, copy: PendingVersion, _: int, results: Iterable[_Written]
) -> Iterator[Keyed]:
    written = sorted(results, key=lambda each: each.number)
    base, stored, schema = fitted_version(origin), written[0].transform, written[0].schema
    classes = base.classes if any(feature.holds_classes for feature in schema.values()) else []
    counts: dict[str, Counter[int]] = collections.defaultdict(Counter)
    for each in written:
        counts[each.shard.split] += each.class_counts
    manifest = Manifest(
        schema=schema,
        classes=classes,
        class_counts=class_count_rows(counts, classes),
        options={
            "compression": base.options["compression"],
            "materialized": {
                "transform": stored.name,
                "version": stored.version,
                "fit": stored.path,
            },
        },
        roles={name: role for name, role in base.roles.items() if name in schema},
        no_data=_of_passed(base.no_data, stored),
        units=_of_passed(base.units, stored),
        sample_rates=_of_passed(base.sample_rates, stored),
        dimensions=_of_passed(base.dimensions, stored),
        foregrounds=base.foregrounds,
        unlabelled=base.unlabelled,
        salt=base.salt,
        shards=[each.shard for each in written],
    )
    if manifest.splits != base.splits:
        raise TensorshardError("The runner lost or repeated a shard. Run the command again.")
    changes = Changes(added=Cases(base.records))
    with contextlib.suppress(DamageError):
        if earlier := copy.base():
            changes = changes_in(differences(copy.folder, earlier, manifest))
    rebuilt = bool(copy.base_version)
    copy.commit(
        dataclasses.replace(manifest, changes=changes.to_json(rebuilt, made_by="transform"))
    )
    copy.lease.release()
    yield 0, stored
