"""Streams of serialized records from TFRecord files, with every file's count checked."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..dataset.errors import UsageError
from ..dataset.framing import read_records
from ..dataset.storage import Storage, is_remote

_FILES_AT_ONCE = 16
_SHUFFLE_BYTES = 256 << 20
_SHUFFLE_RECORDS = 50_000
_READ_BUFFER = 256 << 10
_REMOTE_BATCH_BYTES = 4 << 20


class Span(NamedTuple):
    """So many `records` of a file, after the first `skip`. Their number is None if not known.

    `origin` is passed along with each record, if the stream is asked to.
    """

    path: str
    compression: str
    records: int | None
    skip: int = 0
    origin: int = 0


@dataclasses.dataclass(frozen=True)
class Order:
    """`shard` is this worker's index and the number of workers."""

    shuffle: bool = False
    seed: int | None = None
    shard: tuple[int, int] | None = None
    record_size: float = 1.0


def unconverted(function: Callable[..., Any]) -> Callable[..., Any]:
    """Spares a function AutoGraph's rewriting, which it does not need."""
    import tensorflow as tf

    wrapped: Callable[..., Any] = tf.autograph.experimental.do_not_convert(function)
    return wrapped


def record_stream(
    spans: list[Span], order: Order, storage: Storage, with_origin: bool = False
) -> Any:
    import tensorflow as tf

    if order.shard:
        spans = share_of(spans, *order.shard)
    columns = (
        tf.constant([span.path.encode("utf-8", "surrogateescape") for span in spans], tf.string),
        tf.constant([span.compression for span in spans], tf.string),
        tf.constant([-1 if span.records is None else span.records for span in spans], tf.int64),
        tf.constant([span.skip for span in spans], tf.int64),
        tf.constant([span.origin for span in spans], tf.int64),
    )
    remote = any(is_remote(span.path) for span in spans)
    skips = any(span.skip for span in spans)
    counted = all(span.records is not None for span in spans)

    @unconverted
    def read(path: Any, compression: Any, count: Any, skip: Any, origin: Any) -> Any:
        records = file_records(path, compression, storage if remote else None)
        if skips:
            records = records.skip(skip)
        if counted:
            # TensorFlow's errors name no file, and a file cut between records gives none.
            # So any fault ends the file early, and only then is the failure reached.
            records = records if remote else records.ignore_errors()
            records = records.concatenate(_failure(path)).take(count)
        return records.map(unconverted(lambda record: (record, origin))) if with_origin else records

    files = tf.data.Dataset.from_tensor_slices(columns)
    total = sum(span.records or 0 for span in spans)
    if order.shuffle and spans:
        files = files.shuffle(len(spans), order.seed)
        records = files.interleave(read, cycle_length=min(len(spans), _FILES_AT_ONCE))
        buffer = min(int(_SHUFFLE_BYTES / order.record_size), _SHUFFLE_RECORDS)
        records = records.shuffle(max(buffer, 16), order.seed)
    else:
        records = files.flat_map(read)
    return records.apply(tf.data.experimental.assert_cardinality(total)) if counted else records


def file_records(path: Any, compression: Any, storage: Storage | None) -> Any:
    """With `storage`, Python reads the file: TensorFlow has no s3://, and no gs:// endpoints."""
    import tensorflow as tf

    if storage is None:
        return tf.data.TFRecordDataset(path, compression, _READ_BUFFER)

    def batches(name: bytes, kind: bytes) -> Iterator[list[bytes]]:
        location = name.decode("utf-8", "surrogateescape")
        with storage.open(location) as file:
            records = read_records(file, kind.decode(), location)
            for first in records:
                yield [
                    first,
                    *itertools.islice(records, _REMOTE_BATCH_BYTES // (len(first) + 4096)),
                ]

    signature = tf.TensorSpec([None], tf.string)
    stream = tf.data.Dataset.from_generator(
        batches, args=(path, compression), output_signature=signature
    )
    return stream.prefetch(1).unbatch()


def share_of(spans: list[Span], index: int, count: int) -> list[Span]:
    """A worker's run of records. The runs differ in length by at most one record."""
    if not 0 <= index < count:
        raise UsageError(f"shard=(index, count) needs 0 <= index < count, not ({index}, {count}).")
    if any(span.records is None for span in spans):
        return spans[index::count]
    total = sum(span.records or 0 for span in spans)
    first, last = total * index // count, total * (index + 1) // count
    share, start = [], 0
    for span in spans:
        end = start + (span.records or 0)
        if (taken := min(end, last) - max(start, first)) > 0:
            share.append(span._replace(records=taken, skip=max(first - start, 0)))
        start = end
    return share


def _failure(path: Any) -> Any:
    import tensorflow as tf

    def fail(name: Any) -> Any:
        advice = " is missing, cut short or corrupt: not all its records can be read. Restore it."
        with tf.control_dependencies([tf.Assert(tf.equal(name, ""), [name + advice])]):
            return tf.identity(name)

    return tf.data.Dataset.from_tensors(path).map(unconverted(fail))
