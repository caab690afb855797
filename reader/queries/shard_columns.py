"""The keys, classes, scalars and shapes of one shard's records, as Arrow arrays."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ...dataset.features import Feature, Integer
from ...dataset.index_values import indexed_names, unpacked_columns
from ...dataset.pixels import Array
from ..keys import printable
from ..records import Chosen
from .cells import cell_array, cells_in_records

SHAPE = pa.list_(pa.int64())


def has_column(feature: Feature) -> bool:
    """Whether a table shows its values, and not only its shape. Arrow has no complex numbers."""
    if feature.holds_classes:
        return len(feature.shape) <= 1
    return not feature.shape and not feature.dtype.startswith("complex")


def arrow_type(feature: Feature) -> Any:
    if feature.holds_classes:
        return pa.list_(pa.string()) if feature.shape else pa.string()
    if feature.dtype == "string":
        return pa.string()
    # DuckDB has no float16.
    return pa.float32() if feature.dtype == "float16" else pa.from_numpy_dtype(feature.dtype)


def text_array(texts: Sequence[Any]) -> Any:
    """From strings or bytes, which need not be UTF-8."""
    try:
        return pa.array(texts, pa.string())
    except (UnicodeError, pa.ArrowInvalid):
        return pa.array(list(map(printable, texts)), pa.string())


class ShardColumns:
    """Each array has an entry for each chosen record."""

    def __init__(self, chosen: Chosen) -> None:
        self._chosen, self._schema = chosen, chosen.member.manifest.schema
        self.index = chosen.read_brief_index()
        self._traits = np.array(chosen.of(self.index.traits), np.int64)

    def values(self) -> dict[str, Any]:
        """Those of every feature that `has_column`."""
        found = {"key": text_array(self._chosen.of(self.index.keys))}
        names = [n for n, each in self._schema.items() if has_column(each) and n != "key"]
        with_classes = [name for name, each in self._schema.items() if each.holds_classes]
        for name in with_classes if len(with_classes) == 1 else ():
            if name in names and (ids := self._indexed_classes(name)) is not None:
                found[name] = self._class_names(name, ids)
                names.remove(name)
        for name, cells in self._cells(names).items():
            feature = self._schema[name]
            if feature.dtype == "string":
                found[name] = _texts(cells)
            elif feature.holds_classes:
                found[name] = self._class_names(name, _numbers(cells, feature))
            else:
                found[name] = pa.array(_numbers(cells, feature)).cast(arrow_type(feature))
        return found

    def shapes(self, name: str) -> Any:
        return pa.array(self._shapes[name], SHAPE).take(self._traits)

    def counts(self, name: str) -> Array:
        """The feature's number of values in each record."""
        return np.array(list(map(math.prod, self._shapes[name])), np.int64)[self._traits]

    @functools.cached_property
    def _shapes(self) -> Mapping[str, list[tuple[int, ...]]]:
        """For each item of the index's `trait_table`."""
        features = zip(*(signature for signature, _ in self.index.trait_table), strict=True)
        return {own[0][0]: [each[3] for each in own] for own in features}

    def _indexed_classes(self, name: str) -> Array | None:
        """The ids of the one feature that holds classes, if the index's `classes` tells all."""
        classes = self._chosen.of(self.index.classes)
        is_unlabelled = self._chosen.shard.split in self._chosen.member.manifest.unlabelled
        if is_unlabelled and not self._schema[name].shape:
            classes = [own or (-1,) for own in classes]
        if list(map(len, classes)) != self.counts(name).tolist():
            return None
        return np.fromiter(itertools.chain.from_iterable(classes), np.int64)

    def _class_names(self, name: str, ids: Array) -> Any:
        classes = _class_list(tuple(self._chosen.member.manifest.classes))
        names = classes.take(pa.array(ids, mask=ids < 0))
        if not self._schema[name].shape:
            return names
        ends = np.concatenate([[0], self.counts(name).cumsum()])
        return pa.ListArray.from_arrays(pa.array(ends, pa.int32()), names)

    def _cells(self, names: list[str]) -> dict[str, Any]:
        """From the index where it repeats them, and else from the records."""
        if not names:
            return {}
        chosen, index = self._chosen, self.index
        indexed = indexed_names(index.trait_table[0][0])
        is_read, parts = np.ones(chosen.records, bool), []
        if index.values and set(names) <= set(indexed) and any(packed := chosen.of(index.values)):
            is_read = ~np.fromiter(map(bool, packed), bool)
            try:
                known = unpacked_columns(list(filter(None, packed)), indexed)
                parts.append({name: cell_array(known[name]) for name in names})
            except (ValueError, TypeError) as error:
                raise chosen.member.folder.damaged(chosen.shard.index_path, "is corrupt") from error
        if is_read.any():
            offsets, lengths = np.array([chosen.of(index.offsets), chosen.of(index.lengths)])
            counts = {name: self.counts(name)[is_read] for name in names}
            parts.append(cells_in_records(chosen, offsets[is_read], lengths[is_read], counts))
        if len(parts) == 1:
            return parts[0]
        order = is_read.argsort(kind="stable").argsort()
        return {name: pa.concat_arrays([p[name] for p in parts]).take(order) for name in names}


@functools.lru_cache(maxsize=16)
def _class_list(classes: tuple[str, ...]) -> Any:
    return text_array(classes)


def _texts(cells: Any) -> Any:
    try:
        return cells.cast(pa.string())
    except pa.ArrowInvalid:
        return text_array(cells.to_pylist())


def _numbers(cells: Any, feature: Feature) -> Array:
    if isinstance(feature, Integer):
        return np.asarray(cells)
    _, offsets, data = cells.buffers()
    size = np.frombuffer(offsets, np.int64)[len(cells)]
    return np.frombuffer(data[:size] if size else b"", feature.dtype)
