"""Takes the same window out of every value that lies on a sample's grid."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from ..dataset.features import storable
from ..dataset.notes import Notes
from ..dataset.pixels import Array
from ..dataset.roles import MASK
from ..dataset.roles.array import ARRAY
from ..dataset.roles.boxes import BOXES
from ..dataset.roles.instances import INSTANCES
from ..dataset.roles.keypoints import KEYPOINTS
from ..dataset.roles.label import LABELS, RESPONSE
from ..dataset.roles.picture import PICTURE
from .step import Value, Values

# Less of a box than this, in pixels, is only rounding.
_SLIVER = 1e-3


def cut(
    values: Values, size: Sequence[int], origin: Sequence[int], extent: Sequence[int], notes: Notes
) -> Values:
    """`size` is the grid's.

    Where the window passes its end, zeros fill in, or the no-data value.
    """
    window = tuple(
        slice(start, min(start + length, whole))
        for start, length, whole in zip(origin, extent, size, strict=True)
    )
    kept = None
    result = {}
    for name, value in values.items():
        result[name] = value = dataclasses.replace(value)
        if value.role is BOXES:
            corners = (value.data.reshape(-1, 2, 2).astype(np.float64) * size - origin).clip(
                0, extent
            )
            kept = (corners[:, 1] - corners[:, 0] > _SLIVER).all(axis=1)
            value.data = (corners / extent).reshape(-1, 4).astype(np.float32)
        elif value.role is KEYPOINTS:
            points = np.concatenate(
                [
                    (value.data[..., :2].astype(np.float64) * size - origin) / extent,
                    value.data[..., 2:],
                ],
                2,
            )
            is_seen = (points[..., 2] > 0) & (np.abs(points[..., :2] - 0.5) <= 0.5).all(axis=2)
            value.data = np.where(is_seen[..., None], points, 0).astype(np.float32)
        elif value.role is INSTANCES:
            value.data = _padded(value.data[:, *window], (len(value.data), *extent), 0)
        elif lies_on_grid(value, size):
            value.data = _padded(value.data[window], extent, value.no_data or 0)
            value.grid = value.grid and value.grid.shifted(origin)
    if kept is not None and not kept.all():
        notes.add("boxes that left the picture", int((~kept).sum()))
        for value in result.values():
            if value.role.per_object and value.role is not LABELS:
                value.data = storable(value.data[kept])
    return result


def lies_on_grid(value: Value, size: Sequence[int]) -> bool:
    return value.role in (PICTURE, MASK, ARRAY, RESPONSE) and getattr(value.data, "shape", ())[
        : len(size)
    ] == tuple(size)


def _padded(array: Array, extent: Sequence[int], fill: float) -> Array:
    missing = [(0, wanted - have) for wanted, have in zip(extent, array.shape, strict=False)]
    if any(after for _, after in missing):
        array = np.pad(
            array, missing + [(0, 0)] * (array.ndim - len(missing)), constant_values=fill
        )
    return storable(array)
