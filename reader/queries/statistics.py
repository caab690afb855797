"""Goes through every value of a split, and sums up each feature."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ...dataset.features import Feature
from ...dataset.no_data import is_gap
from ...dataset.notes import NO_DATA
from ...dataset.pixels import Array
from ...dataset.schema import Schema
from ...dataset.storage import in_threads
from ..records import Chosen, Records
from .numbers import Numbers
from .shard_columns import ShardColumns, has_column
from .texts import TextCounts

_BYTES_AT_ONCE = 8 << 20
# What Python spends on each decoded record, besides its values.
_RECORD_OVERHEAD = 1024
_MOST_THREADS = 4


class FeatureSummary:
    """`counts` has each record's number of values, unless it is `missing`. `gaps` are no data."""

    def __init__(self, feature: Feature, classes: int) -> None:
        self.feature = feature
        self.counts, self.numbers, self.texts = Numbers(), Numbers(), TextCounts(classes)
        self.missing = self.total = self.gaps = 0

    @property
    def is_text(self) -> bool:
        feature = self.feature
        return feature.dtype == "string" or (feature.holds_classes and has_column(feature))

    def add_counts(self, counts: Array) -> None:
        self.counts.add(counts)
        self.total += int(counts.sum())

    def add_column(self, column: Any, no_data: Sequence[float | None]) -> None:
        """Takes the Arrow array of a table."""
        if not self.is_text:
            self.add_arrays(column.to_numpy(zero_copy_only=False), no_data)
            return
        texts = column.flatten() if self.feature.shape else column
        self.texts.add(texts.drop_null().cast(pa.binary()).to_pylist())

    def add_arrays(self, arrays: Any, no_data: Sequence[float | None]) -> None:
        """Takes each record's values, and the value that marks its gaps."""
        if self.is_text:
            self.texts.add([text for each in arrays for text in each.tolist()])
            return
        start = 0
        for marker, run in itertools.groupby(no_data):
            own = arrays[start : (start := start + len(list(run)))]
            values = _flat(own)
            if marker is not None:
                gaps = is_gap(values, marker)
                self.gaps += int(np.count_nonzero(gaps))
                values = values[~gaps]
            self.numbers.add(values)


def _flat(arrays: Any) -> Array:
    """A single array, which may be very large, is not copied."""
    if isinstance(arrays, np.ndarray):
        return arrays
    flat: Array = arrays[0].ravel() if len(arrays) == 1 else np.concatenate(arrays, axis=None)
    return flat


def summaries_of(records: Records, schema: Schema, classes: int) -> dict[str, FeatureSummary]:
    summaries = {name: FeatureSummary(feature, classes) for name, feature in schema.items()}
    records.start_epoch(np.arange(len(records)))
    for number, chosen in enumerate(records.shards):
        columns, no_data = ShardColumns(chosen), _no_data(chosen)
        values = columns.values()
        for name, summary in summaries.items():
            counts = columns.counts(name)
            if name in values:
                summary.add_column(values[name], no_data[name])
                summary.missing += values[name].null_count
                counts = counts[values[name].is_valid().to_numpy(zero_copy_only=False)]
            summary.add_counts(counts)
        if names := [name for name in schema if name not in values]:
            for part, decoded in _decoded(records, number, columns, names):
                for name in names:
                    arrays = [each[name] for each in decoded]
                    summaries[name].add_arrays(arrays, no_data[name][part])
    return summaries


def _decoded(
    records: Records, number: int, columns: ShardColumns, names: Sequence[str]
) -> Iterator[tuple[slice, list[dict[str, Any]]]]:
    """A shard's records, in parts that stay small both as they are stored and decoded."""
    chosen, positions = records.shards[number], records.positions_in(number)
    sizes = np.array(chosen.of(columns.index.lengths)) + _RECORD_OVERHEAD
    for name in names:
        if (dtype := chosen.member.manifest.schema[name].dtype) != "string":
            sizes += columns.counts(name) * np.dtype(dtype).itemsize
    ends = np.flatnonzero(np.diff(sizes.cumsum() // _BYTES_AT_ONCE)) + 1
    parts = itertools.starmap(slice, itertools.pairwise([0, *ends.tolist(), len(sizes)]))
    # Threads work ahead, which very large records leave no room for.
    threads = min(os.cpu_count() or 1, _MOST_THREADS) if sizes.max() < 4 * _BYTES_AT_ONCE else 0
    return in_threads(lambda part: (part, records.decoded(positions[part], names)), parts, threads)


def _no_data(chosen: Chosen) -> Mapping[str, Sequence[float | None]]:
    """By feature, the value that marks each record's gaps."""
    manifest = chosen.member.manifest
    markers: dict[str, Sequence[float | None]] = {
        name: [manifest.no_data.get(name)] * chosen.records for name in manifest.schema
    }
    if mixed := [name for name, marker in manifest.no_data.items() if marker is None]:
        entries = chosen.read_index().entries()
        # Only the first record of a sample has its notes.
        stated = {
            (entry.sample_key, each.subject): float(each.value)
            for entry in entries
            for each in entry.notes.observed
            if each.kind == NO_DATA
        }
        for name in mixed:
            markers[name] = [stated.get((each.sample_key, name)) for each in chosen.of(entries)]
    return markers
