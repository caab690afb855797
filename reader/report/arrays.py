"""How an array is read as a picture or a volume, and which of its cells are gaps."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...dataset.no_data import is_gap
from ...dataset.pixels import Array
from ...dataset.roles import Role
from .catalog import Axes

_COLOURS = (1, 3, 4)


def is_numeric(value: Any) -> bool:
    return isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biufc"


def channel_axis(shape: tuple[int, ...], role: Role, axes: Axes = Axes()) -> int | None:  # noqa: B008
    """Only a picture says that it has one. In another array, a short first or last axis is."""
    if len(shape) < 3 or (len(shape) == 3 and any(axes) and not role.is_picture):
        return None
    if role.is_picture or shape[-1] in _COLOURS:
        return len(shape) - 1
    return 0 if shape[0] in _COLOURS and not any(axes) else None


def with_channels_last(array: Array, role: Role, axes: Axes) -> Array:
    """A view that always ends in an axis of channels."""
    axis = channel_axis(array.shape, role, axes)
    return array[..., None] if axis is None else np.moveaxis(array, axis, -1)


def as_floats(array: Array, no_data: float | None) -> Array:
    """With NaN for each gap and infinity. A complex number gives its magnitude."""
    with np.errstate(all="ignore"):
        values = np.array(np.abs(array) if array.dtype.kind == "c" else array, np.float64)
        values[np.isinf(values)] = np.nan
        if no_data is not None:
            values[is_gap(array, no_data)] = np.nan
    return values


def thinned(plane: Array, side: int) -> Array:
    """Every so many rows and columns, so that neither count is much above `side`."""
    down, across = (max(length // side, 1) for length in plane.shape[:2])
    return plane[::down, ::across]
