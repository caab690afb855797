"""Describes a dataset's features for the loaders, as they are stored or after a transform."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..dataset.manifest import Manifest
from ..dataset.no_data import NoData, fill_value
from ..dataset.roles import IDENTITY, Role, role_of
from ..dataset.schema import Schema
from ..options.stored import options_from
from .layout import Column, Columns
from .opened_version import OpenedVersion
from .records import ORIGIN
from .transform import Transform


def stored_columns(
    members: Sequence[OpenedVersion], schema: Schema, roles: Mapping[str, str], no_data: NoData
) -> dict[str, Column]:
    manifests, columns = [member.manifest for member in members], {}
    for name, each in schema.items():
        role, gap = role_of(name, roles), no_data.get(name)
        padding = _padding_of(name, role, each.dtype, gap, manifests)
        columns[name] = Column(
            each.dtype, each.shape, role, each.holds_classes, no_data=gap, padding=padding
        )
    if len(members) > 1:
        columns.setdefault(ORIGIN, Column("int64", (), IDENTITY))
    return columns


def _padding_of(
    name: str, role: Role, dtype: str, no_data: float | None, manifests: Sequence[Manifest]
) -> float | None:
    """What `convert` pads the feature with."""
    if dtype == "string":
        return None
    for each in manifests if role.is_mask else ():
        if (given := each.options.get("mask_padding")) is not None:
            return int(given)
        if each.options.get("mask_foreground") == 255 or each.foregrounds == ["255"]:
            return 0
    unit, *others = {each.units.get(name, "") for each in manifests}
    is_named = any(name in each.dimensions for each in manifests)
    return fill_value(role, dtype, no_data, "" if others else unit, is_named)


def with_alpha(columns: Columns, member: OpenedVersion) -> Columns:
    """Tells RGBA from four bands, which may take reading an index."""
    names = [
        name
        for name, each in columns.items()
        if (each.role.is_picture or each.role.has_frames) and each.shape[2:][-1:] == (4,)
    ]
    if names:
        options = options_from(member.manifest.options)
        names = [n for n in names if options.of(n).channels == 4 and not options.of(n).bands]
    if not names or _has_kept_bands(member):
        return columns
    return {**columns, **{name: columns[name]._replace(has_alpha=True) for name in names}}


def _has_kept_bands(member: OpenedVersion) -> bool:
    from ..steps.channels import KEPT_BANDS

    with member.explaining_loss():
        indexes = list(member.folder.indexes(member.manifest.shards[:1]))
    return any((KEPT_BANDS, 1) in t.notes.counts for each in indexes for t in each.trait_table)


def transformed_columns(
    fitted: Transform, before: Columns, roles: Mapping[str, str], has_origin: bool
) -> dict[str, Column]:
    """A transform gives gaps and classes other values, in all that it does not pass on."""
    columns = {}
    for name, each in fitted.schema.items():
        column = Column(each.dtype, each.shape, role_of(name, roles), each.holds_classes)
        stored = before.get(fitted.stored.passed.get(name, name))
        if stored and name in fitted.stored.passed:
            column = column._replace(no_data=stored.no_data, padding=stored.padding)
        elif stored and not stored.role.is_mask:
            column = column._replace(padding=fitted.padding(name, stored.padding or 0))
        columns[name] = column
    if has_origin:
        columns.setdefault(ORIGIN, before[ORIGIN])
    return columns
