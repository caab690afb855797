"""Takes the measures that an index lacks from the records of its shard."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from ..folder import DatasetFolder
from ..index import Index
from ..manifest import Manifest
from ..measures import INFORMATION, Measure
from ..roles import PICTURE, SOUND, VIDEO, role_of
from ..roles.array import ARRAY
from ..schema import Signature
from ..stored_records import RecordReader, StoredRecord, records_in

_PICTURES = (PICTURE, VIDEO)
_MEASURED = (*_PICTURES, SOUND, ARRAY)
_VALUES_AT_ONCE = 1 << 22
# Fewer values are often all equal by chance.
_FEWEST_IN_BLANK = 16


def with_measures(
    index: Index, wanted: Iterable[Measure], folder: DatasetFolder, manifest: Manifest
) -> Index:
    """The index itself if it lacks none. Of the manifest, only schema, roles and gzip matter."""
    unknown = [None] * len(index.keys)
    lacking = [each for each in wanted if None in index.measures.get(each.name, unknown)]
    if not lacking:
        return index
    columns = {each.name: list(index.measures.get(each.name, unknown)) for each in lacking}
    positions = [n for n, row in enumerate(zip(*columns.values(), strict=True)) if None in row]
    with RecordReader(folder, manifest.gzip) as reader:
        for _, run in itertools.groupby(positions, index.traits.__getitem__):
            alike = list(run)
            name, size = _main_feature(
                index.trait_table[index.traits[alike[0]]].signature, manifest.roles
            )
            step = max(_VALUES_AT_ONCE // max(size, 1), 1)
            for batch in (alike[start : start + step] for start in range(0, len(alike), step)):
                found = _measured(records_in(index, batch), name, lacking, reader, manifest)
                for column, values in zip(columns.values(), found, strict=True):
                    for position, value in zip(batch, values, strict=True):
                        column[position] = value if column[position] is None else column[position]
    return replace(index, measures=index.measures | columns)


def blank_keys(index: Index, roles: Mapping[str, str]) -> list[str]:
    """Those of the records whose picture, or largest array, is constant or has nothing but gaps."""
    bits = index.measures.get(INFORMATION.name, [])
    if 0 not in bits:
        return []
    sizes = [_main_feature(each.signature, roles)[1] for each in index.trait_table]
    records = zip(index.keys, bits, index.traits, strict=True)
    return [key for key, own, trait in records if own == 0 and sizes[trait] >= _FEWEST_IN_BLANK]


def _main_feature(signature: Signature, roles: Mapping[str, str]) -> tuple[str | None, int]:
    """The first picture, or else the largest array, and its number of values."""
    sizes = {
        (role in _PICTURES, name): math.prod(shape)
        for name, _, dtype, shape in signature
        if (role := role_of(name, roles)) in _MEASURED and shape and dtype != "string"
    }
    best = max(sizes, key=lambda each: math.inf if each[0] else sizes[each], default=None)
    return (best[1], sizes[best]) if best else (None, 0)


def _measured(
    records: Sequence[StoredRecord],
    name: str | None,
    measures: Sequence[Measure],
    reader: RecordReader,
    manifest: Manifest,
) -> list[list[Any]]:
    is_picture = bool(name) and role_of(str(name), manifest.roles) in _PICTURES
    # A tile does not show its sample.
    is_whole = is_picture and not manifest.options.get("tile")
    taken = [each for each in measures if name and (is_whole or not each.is_of_source)]
    arrays = [reader.decoded(each, str(name), manifest.schema) for each in records if taken]
    return [
        each.of(arrays, is_picture) if each in taken else [each.nothing] * len(records)
        for each in measures
    ]
