"""What --dtype does: it rescales pictures and casts arrays."""

from __future__ import annotations

import numpy as np

from ..dataset.errors import SampleError
from ..dataset.pixels import Array


def cast_values(array: Array, dtype: str, notes: set[str]) -> Array:
    """The same numbers in another dtype. Rejects any that do not fit."""
    target = np.dtype(dtype)
    if array.dtype == target or not array.size:
        return array if array.dtype == target else np.empty(array.shape, target)
    if array.dtype.kind == "c" and target.kind != "c":
        if array.imag.any():
            raise _overflow("it holds complex numbers", dtype)
        array = array.real
    if target.kind in "iub":
        low, high = array.min().item(), array.max().item()
        limits = (0, 1) if target.kind == "b" else (np.iinfo(target).min, np.iinfo(target).max)
        # Python compares integers with floats exactly, and NaN fails both comparisons.
        if not (limits[0] <= low and high <= limits[1]):
            raise _overflow(f"its values span {low} to {high}", dtype)
        result = array.astype(target)
        if array.dtype.kind == "f" and (result != array).any():
            notes.add("fractions dropped by --dtype")
        return result
    with np.errstate(over="ignore"):
        result = array.astype(target)
    if (np.isinf(result) & ~np.isinf(array)).any():
        raise _overflow("some of its values are too large", dtype)
    if array.dtype.kind in "iu" and (result.real.astype(np.longdouble) != array).any():
        notes.add("integers rounded by --dtype")
    return result


def rescale_range(pixels: Array, dtype: str, notes: set[str]) -> Array:
    """Maps one dtype's full range onto another's. A float's range is 0..1."""
    source, target = pixels.dtype, np.dtype(dtype)
    if source == target:
        return pixels
    if target.kind not in "iuf" or (target.kind != "f" and target.itemsize > 4):
        raise SampleError(
            "wrong dtype",
            f"a picture cannot be rescaled to {dtype}",
            "Give --dtype a float, or an integer of at most 32 bits.",
        )
    if source.kind == target.kind == "f":
        return cast_values(pixels, dtype, notes)
    unit = pixels.astype(np.float64)
    if source.kind != "f":
        low, high = np.iinfo(source).min, np.iinfo(source).max
        unit = (unit - low) / (high - low)
    elif not (unit.min() >= 0 and unit.max() <= 1):
        raise _overflow(f"its values span {unit.min()} to {unit.max()}, beyond 0..1", dtype)
    if target.kind != "f":
        low, high = np.iinfo(target).min, np.iinfo(target).max
        unit = np.rint(unit * (high - low) + low)
    return unit.astype(target)


def _overflow(reason: str, dtype: str) -> SampleError:
    return SampleError(
        "overflow", f"{reason}, which would overflow {dtype}", "Give a wider --dtype."
    )
