"""Takes the same window out of every value that lies on a sample's grid."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from ..dataset.features import storable
from ..dataset.no_data import fill_value
from ..dataset.notes import Notes
from ..dataset.roles.role import Window
from ..formats.quantity import HOUNSFIELD
from ..options.conversion import Options
from .step import Value, Values

PADDED_AS_UNKNOWN = "padded as unknown"
# Its value is "any" or "HU": the units in which the padding would have been another.
PADDED_WITHOUT_UNIT = "padded without unit"


def cut(
    values: Values,
    size: Sequence[int],
    origin: Sequence[int],
    extent: Sequence[int],
    options: Options,
    notes: Notes,
) -> Values:
    """`size` is the grid's."""
    window, kept, result = Window(size, origin, extent), None, {}
    for name, value in values.items():
        if lies_on_grid(value, size):
            result[name] = cut_cells(name, value, window, options.of(name), notes)
            continue
        data, objects = value.role.cut(value.data, window, 0)
        result[name] = dataclasses.replace(value, data=data)
        kept = kept if objects is None else objects
    if kept is not None and not kept.all():
        notes.add("boxes that left the picture", int((~kept).sum()))
        for value in result.values():
            if value.beside_boxes or value.role.follows_boxes:
                value.data = storable(value.data[kept])
    return result


def lies_on_grid(value: Value, size: Sequence[int]) -> bool:
    return value.role.lies_on_grid(value.data, size)


def cut_cells(name: str, value: Value, window: Window, options: Options, notes: Notes) -> Value:
    """The window spans the value's first axes."""
    fill = value.fill(options)
    if any(at + length > end for end, at, length in zip(*window, strict=True)):
        observe_padding(name, value, fill, options, notes)
    quantity = value.quantity._replace(grid=value.grid and value.grid.shifted(window.origin[:3]))
    return dataclasses.replace(value, data=window.cells(value.data, fill), quantity=quantity)


def observe_padding(name: str, value: Value, fill: float, options: Options, notes: Notes) -> None:
    """Only the whole dataset can show that some paddings were wrong."""
    if value.role.is_mask:
        if fill and options.mask_padding is None:
            notes.observe(PADDED_AS_UNKNOWN)
    elif fill == 0 and not value.quantity.unit and value.no_data is options.pad_value is None:
        is_scan = value.grid and value.grid.is_scan
        in_some_unit = dataclasses.replace(value, quantity=value.quantity._replace(unit="1"))
        if in_some_unit.fill(options) != 0:
            notes.observe(PADDED_WITHOUT_UNIT, "any", name)
        elif is_scan and fill_value(value.role, value.data.dtype.name, None, HOUNSFIELD):
            notes.observe(PADDED_WITHOUT_UNIT, HOUNSFIELD, name)
