"""Builds the `tf.data` pipeline over a dataset's records."""

from __future__ import annotations

import itertools
import secrets
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..dataset.features import Integer
from ..dataset.no_data import NoData
from ..dataset.schema import Schema
from ..dataset.storage import Storage
from .dense_batches import chunk_size, join_chunks, tail_parser
from .epochs import EpochOrder
from .layout import columns_of
from .parsing import Parser
from .records import ORIGIN, Records
from .shaping import LoadOptions, Shaping
from .streams import PARALLEL_CALLS, ReadOrder, Span, prefetched, record_stream, unconverted
from .transform import Transform
from .workers import Share

_BYTES_AT_ONCE = 8 << 20
_BYTES_IN_PARSING = 256 << 20


def load_records(
    records: Records,
    order: EpochOrder,
    whole: Parser,
    roles: Mapping[str, str],
    no_data: NoData,
    fitted: Transform | None,
    options: LoadOptions,
) -> Any:
    """`whole` parses every stored feature."""
    stored, size = Schema(whole.features), options.batch_size
    schema = fitted.schema if fitted else stored
    has_origin = len(whole.class_ids) > 1 and ORIGIN not in schema
    columns = columns_of(
        Schema({**schema, **({ORIGIN: Integer("int64", ())} if has_origin else {})}),
        {**roles, **({ORIGIN: "identity"} if has_origin else {})},
        # A transform gives gaps another value.
        {name: no_data[name] for name in no_data if not fitted or name in fitted.stored.passed},
    )
    shaping = Shaping(columns, options)
    names = [name for name in shaping.parsed if name in schema]
    gives_origin = len(names) < len(shaping.parsed)
    parser = Parser(
        {name: stored[name] for name in (fitted.sources(names) if fitted else names or ["key"])},
        whole.class_ids,
    )
    parse_batch = tail_parser(
        parser, list({each.member.manifest.schema for each in records.shards} or [stored])
    )

    if fitted and shaping.resizing:
        # As in `convert`, the picture is resized first.
        shaping.transform_after_resizing(fitted, columns_of(stored, roles, no_data))
        names, fitted = list(parser.features), None

    def parse(payloads: Any, origins: Any = None) -> dict[str, Any]:
        if fitted:
            values = fitted.from_records(payloads, origins, parser, names)
        else:
            values = (parse_batch if payloads.shape.rank else parser.parse)(payloads, origins)
        return {name: values[name] for name in names} | ({ORIGIN: origins} if gives_origin else {})

    # Compressed records are larger in memory; a fixed shape tells by how much.
    shards = [each.shard for each in records.shards]
    record_size = max(
        sum(each.size for each in shards) / max(sum(each.records for each in shards), 1),
        sum(each.content_size for each in stored.values()),
    )
    chunk = None if shaping.changes_records else size
    if chunk and not fitted and all(columns[name].is_fixed for name in names):
        chunk = chunk_size(chunk, record_size)
    share = Share(len(records), options)
    reading = ReadOrder(
        options.shuffle, options.seed, options.shard, chunk, share.most, lends=bool(size)
    )
    with_origin = parser.needs_origin or gives_origin
    if order.strata or any(each.positions is not None for each in records.shards):
        stream = _by_position(records, order, reading, record_size, with_origin)
    else:
        spans = [
            Span(each.path, each.member.compression, each.shard.size, each.records, 0, each.origin)
            for each in records.shards
        ]
        storage = next((each.member.folder.storage for each in records.shards), Storage())
        stream = record_stream(spans, reading, record_size, storage, with_origin)
    if shaping.changes_records:
        stream = shaping.batched(
            stream.map(unconverted(lambda *each: shaping.record(parse(*each))), PARALLEL_CALLS)
        )
    elif size and chunk and chunk < size:
        stream = join_chunks(stream, parse, chunk, size, shaping.finish)
    else:
        calls = min(PARALLEL_CALLS, 2 + int(_BYTES_IN_PARSING / max(record_size * (size or 1), 1)))
        stream = stream.map(unconverted(lambda *each: shaping.finish(parse(*each))), calls)
    return prefetched(share.evened(stream), options.shard is not None)


def _by_position(
    records: Records, order: EpochOrder, reading: ReadOrder, record_size: float, with_origin: bool
) -> Any:
    """Like `record_stream`, for a selection or a weighted epoch. Python reads the records."""
    import tensorflow as tf

    index, workers = reading.shard or (0, 1)
    first, last = (len(records) * each // workers for each in (index, index + 1))
    first, last = (0, 1) if first == last and len(records) and reading.lends else (first, last)
    last = last if reading.most is None else first + reading.most
    # Workers divide one order among them, so they need one seed.
    seed = (
        reading.seed
        if reading.seed is not None
        else secrets.randbits(63)
        if reading.shuffle and workers == 1
        else 0
    )
    epochs, at_once = itertools.count(), min(int(_BYTES_AT_ONCE / max(record_size, 1)) + 1, 1024)

    def read() -> Iterator[tuple[Any, Any]]:
        positions = order.positions(reading.shuffle, seed, next(epochs))[first:last]
        for start in range(0, len(positions), at_once):
            found = records.payloads(positions[start : start + at_once])
            yield (
                np.array([bytes(payload) for _, _, payload in found], object),
                np.array([chosen.origin for chosen, _, _ in found]),
            )

    signature = (tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int64))
    stream = tf.data.Dataset.from_generator(read, output_signature=signature).prefetch(1)
    stream = (
        stream if with_origin else stream.map(unconverted(lambda payloads, _: payloads))
    ).unbatch()
    stream = stream.apply(tf.data.experimental.assert_cardinality(last - first))
    return stream.batch(reading.batch_size) if reading.batch_size else stream
