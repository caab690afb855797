"""The value that stands for "no data" in a raster, from its file to the reader."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from .roles.role import Role

# In Hounsfield units, where 0 is water.
AIR = -1000
# Tags often round the largest float to six digits, and then miss it.
_EXTREME = 3.4028e38

# By feature. None if the records differ in it.
NoData = dict[str, float | None]


def is_gap(values: Any, no_data: float) -> Any:
    """For NumPy and TensorFlow alike."""
    if abs(no_data) >= _EXTREME:
        return values >= _EXTREME if no_data > 0 else values <= -_EXTREME
    return values == no_data


def as_stored(no_data: float | None, dtype: np.dtype[Any]) -> float | None:
    """None if no pixel of this dtype can hold it."""
    if no_data is None or dtype.kind not in "iuf":
        return None
    if dtype.kind != "f":
        return no_data if np.iinfo(dtype).min <= no_data <= np.iinfo(dtype).max else None
    largest = float(np.finfo(dtype).max)
    if _EXTREME <= abs(no_data) < math.inf:
        return math.copysign(largest, no_data)
    return None if largest < abs(no_data) < math.inf else float(dtype.type(no_data))


def fill_value(
    role: Role, dtype: str, no_data: float | None, unit: str = "", has_dimensions: bool = False
) -> float:
    """What stands where a value has no data: beyond its end, or outside what it covers."""
    if role.is_mask:
        return role.padding(dtype)
    stored = np.dtype(dtype)
    for fill in (no_data, AIR if unit == "HU" else None):
        if (fill := as_stored(fill, stored)) is not None:
            return fill
    # Zero would be a measurement like any other.
    return math.nan if stored.kind == "f" and (unit or has_dimensions) else role.padding(dtype)


def agreed(stated: Iterable[tuple[str, float | None]]) -> NoData:
    found: NoData = {}
    for feature, value in stated:
        if found.setdefault(feature, value) != value:
            found[feature] = None
    return found
