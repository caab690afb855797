"""The catalog of one of our datasets, from its indexes."""

from __future__ import annotations

import functools
import io
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from ...dataset.features import EncodedPicture, Feature
from ...dataset.features.base import stored_bytes
from ...dataset.features.picture import orientation_name
from ...dataset.findings.cases import cases_in_version
from ...dataset.hints import with_hints
from ...dataset.index import Index, SharedMetadata
from ...dataset.measures import INFORMATION, SKETCH
from ...dataset.measures.information import PLENTY
from ...dataset.pixels import upright, with_channels
from ...dataset.protos.wire import read_example
from ...dataset.records import NO_DIGEST
from ...dataset.roles import role_of
from ...dataset.storage import is_remote
from ...dataset.units import plural, size_text
from ...formats.grid import grid_of
from ..dataset import Dataset
from ..example import load_call
from ..records import Chosen, Places, Records
from .catalog import WORK, Axes, Catalog, Record, Shapes, work_of
from .history import history_of, new_keys

# Matching more sketches would take longer than all the rest.
_MOST_MATCHED = 250_000
# Sketches that the indexes lack are taken only from so many bytes of pictures.
_MOST_SKETCHED = WORK // 10


class _Trait(NamedTuple):
    """What many records share. `size` counts their decoded bytes, and `encoded` some of those."""

    shapes: Shapes
    axes: Axes
    size: int
    encoded: int


def catalog_of_dataset(data: Dataset) -> Catalog:
    folder, manifest, _ = member = data.members[0]
    places: Places = {}
    records = Records([Chosen(member, shard) for shard in manifest.shards], places)
    traits: list[_Trait] = []
    size = size_text(sum(shard.size for shard in manifest.shards))
    has_labels = any(feature.holds_classes for feature in manifest.schema.values())
    catalog = Catalog(
        title=folder.root.rpartition("/")[2],
        about=f"Version {manifest.version}, made {manifest.created[:10]}. "
        f"{plural(manifest.records, 'record')} in {plural(len(manifest.shards), 'shard')}, {size}.",
        code=_code(data),
        features={
            name: f"{feature} at {rate:,} Hz" if rate else str(feature)
            for name, feature in manifest.schema.items()
            for rate in [data.sample_rates.get(name)]
        },
        roles={name: role_of(name, manifest.roles) for name in manifest.schema},
        decoders=lambda numbers: (
            functools.partial(_decoded, records, number, traits[number]) for number in numbers
        ),
        is_remote=is_remote(folder.root),
        classes=manifest.classes,
        box_classes=manifest.classes,
        mask_classes=manifest.classes if manifest.options.get("palette") or not has_labels else (),
        no_data=data.no_data,
        units=data.units,
        findings=[
            {**each, "cases": cases_in_version(folder, manifest, each["code"])}
            for each in data.findings
        ],
        rejects=data.rejected(),
        history=history_of(folder, manifest),
    )
    if any(each["code"] == "drift" for each in catalog.findings):
        catalog.drifted = new_keys(folder, manifest)
    unsketched = 0
    with member.explaining_loss():
        indexes = folder.indexes(with_hints(folder, manifest).shards)
        for path, index in zip(records.paths, indexes, strict=True):
            places[path] = np.stack([index.offsets, index.lengths], 1)
            traits += (own := _add_index(catalog, index))
            if None in index.measures.get(SKETCH.name, [None]):
                unsketched += sum(each.size for each in own) * (1 + 7 * catalog.is_remote)
    has_pictures = any(role.is_picture for role in catalog.roles.values())
    if has_pictures and 0 < len(catalog) <= _MOST_MATCHED and unsketched <= _MOST_SKETCHED:
        catalog.alike = data.alike()
    return catalog


def _code(data: Dataset) -> str:
    return (
        "from tensorshard.reader import open_dataset\n\n"
        f"data = open_dataset({data.members[0].folder.root!r}, version={data.version})\n"
        f"batches = data.{load_call(data)}"
    )


def _add_index(catalog: Catalog, index: Index) -> list[_Trait]:
    """Returns each record's trait."""
    start, count = len(catalog), len(index.keys)
    table = list(map(_trait_of, index.trait_table))
    traits = [table[number] for number in index.traits]
    information = index.measures.get(INFORMATION.name) or [None] * count
    catalog.keys += index.keys
    catalog.splits += [index.shard["split"]] * count
    catalog.labels += index.classes
    catalog.shapes += [each.shapes for each in traits]
    catalog.digests += [
        digest if digest != NO_DIGEST and bits in (None, PLENTY) else ""
        for digest, bits in zip(index.digests, information, strict=True)
    ]
    # A large JPEG is decoded at a fraction of its size.
    catalog.work += [
        work_of(length, each.size - each.encoded * 7 // 8, each.encoded > 0, catalog.is_remote)
        for length, each in zip(index.lengths, traits, strict=True)
    ]
    catalog.largest = max([catalog.largest, *(each.size for each in table)])
    catalog.blank += [
        start + position
        for position, bits in enumerate(information)
        if bits == 0 and catalog.contents(traits[position].shapes)
    ]
    for number, key, piece in zip(
        itertools.count(start), index.keys, index.id_hashes.get("piece", ())
    ):
        if piece:
            catalog.first_pieces.setdefault(key[: -len(piece) - 1], number)
    return traits


def _trait_of(shared: SharedMetadata) -> _Trait:
    sizes = [
        (kind, math.prod(shape) * np.dtype(dtype).itemsize)
        for _, kind, dtype, shape in shared.signature
        if dtype != "string"
    ]
    observed = {each.kind: str(each.value) for each in shared.notes.observed}
    spacing = tuple(map(float, filter(None, observed.get("spacing", "").split(","))))
    if (codes := observed.get("orientation", "")) and len(spacing) == 3:
        # It was noted in the order of the world's axes.
        spacing = tuple(spacing["LRPAIS".index(code) // 2] for code in codes)
    return _Trait(
        {name: tuple(shape) for name, _, _, shape in shared.signature},
        Axes(spacing, codes) if codes or len(spacing) == 3 else Axes(),
        sum(size for _, size in sizes),
        sum(size for kind, size in sizes if kind == EncodedPicture.kind),
    )


def _decoded(records: Records, number: int, trait: _Trait, side: int) -> Record:
    ((chosen, offset, payload),) = records.payloads(np.array([number]))
    try:
        stored = read_example(payload)
        schema = chosen.member.manifest.schema
        values = {name: _value(name, feature, stored, side) for name, feature in schema.items()}
    except (ValueError, LookupError) as error:
        chosen.refuse(error, offset)
    axes = trait.axes
    is_placed = trait.shapes.get("affine") == (4, 4) and chosen.member.manifest.options.get(
        "geometry"
    )
    if is_placed and (grid := grid_of(values["affine"])):
        axes = Axes(tuple(grid.spacing.tolist()), grid.axis_codes())
    return Record(values, trait.shapes, axes)


def _value(name: str, feature: Feature, stored: Any, side: int) -> Any:
    """A JPEG is decoded at the least size that still has this longer side."""
    if not (isinstance(feature, EncodedPicture) and stored[name][:2] == b"\xff\xd8"):
        return feature.decode(name, stored)
    picture = JpegImageFile(io.BytesIO(stored_bytes(name, stored)))
    picture.draft(None, _shrunk(picture.size, side))
    pixels = with_channels(np.asarray(picture.convert("RGB")), feature.shape[-1] or 3)
    return upright(pixels, int(stored[orientation_name(name)]))


def _shrunk(size: Sequence[int], side: int) -> tuple[int, int]:
    width, height = (max(each * side // max(size), 1) for each in size)
    return width, height
