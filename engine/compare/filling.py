"""Sees that a Zarr store has only gained chunks since its records were made."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ...dataset.folder import DatasetFolder
from ...dataset.manifest import Manifest
from ...dataset.notes import UNWRITTEN
from ...dataset.roles import role_of
from ...dataset.schema import Schema
from ...dataset.stored_records import RecordReader, StoredRecord, runs_in
from ...formats.input_file import ReadContext
from ...sources.model.sample import Sample
from ...steps.encode import array_in
from ..records.decode import each_record
from ..workers.processes import Workers
from .changed import ChangedSample


def has_filled_in(
    changed: ChangedSample, base: Manifest, folder: DatasetFolder, reading: ReadContext
) -> bool:
    """Whether it differs from its records only where those hold what absent chunks stood for."""
    assert changed.previous
    shard, record, _ = changed.previous
    observed = record.entry.notes.observed
    fills = {each.subject: complex(each.value) for each in observed if each.kind == UNWRITTEN}
    if not fills:
        return False
    records = [record]
    if record.entry.id_hashes.piece:
        records = runs_in(folder.index(base.shards[shard].index_path))[record.entry.key]
    compare = partial(
        _only_fills_differ,
        stored={each.entry.id_hashes.piece: each for each in records},
        fills=fills,
        schema=base.schema,
        folder=folder,
        gzip=base.gzip,
        reading=reading,
    )
    (outcome,) = Workers(reading).each(compare, [changed.sample])
    return outcome is True


def _only_fills_differ(
    sample: Sample,
    stored: Mapping[str, StoredRecord],
    fills: Mapping[str, complex],
    schema: Schema,
    folder: DatasetFolder,
    gzip: bool,
    reading: ReadContext,
) -> bool:
    left = dict(stored)
    with RecordReader(folder, gzip) as reader:
        for record in each_record(sample, reading):
            old = left.pop(record.piece, None)
            for name, before in reader.values(old, schema).items() if old else ():
                is_own = name != "key" and not role_of(name).holds_classes
                if is_own and not _is_kept(before, record.values.get(name), fills.get(name)):
                    return False
    return not left


def _is_kept(before: Any, now: Any, fill: complex | None) -> bool:
    old, new = np.asarray(array_in(before)), np.asarray(array_in(now))
    if old.shape != new.shape or old.dtype.kind not in "biufc" or new.dtype.kind not in "biufc":
        return old.shape == new.shape and bool((old.astype(bytes) == new.astype(bytes)).all())
    lost = old[(old != new) & ~(np.isnan(old) & np.isnan(new))]
    # --dtype may have rounded the fill value.
    return not lost.size or (fill is not None and np.allclose(lost, fill, 1e-7, 0, equal_nan=True))
