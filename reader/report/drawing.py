"""Draws a feature as a curve, a picture or three planes, unless its role has its own preview."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...dataset.pixels import Array
from ...dataset.roles import Role
from .arrays import as_floats, thinned, with_channels_last
from .catalog import Axes

Window = tuple[float, float]
_PLANE_NAMES = ("sagittal", "coronal", "axial")


class Subject(NamedTuple):
    """One feature of one record. `regions` is a mask, which may lie on another feature's grid.

    `shape` is as stored, where the `value` of a picture may be smaller. `window` has the values
    that are black and white in all records, if they share them. No panel needs more than `side`.
    """

    value: Array
    shape: tuple[int, ...]
    role: Role
    side: int
    regions: Array | None = None
    no_data: float | None = None
    window: Window | None = None
    axes: Axes = Axes()


class Plane(NamedTuple):
    """uint8 [H, W, C], shown `ratio` times as wide as high. Boxes lie on one that `is_whole`."""

    pixels: Array
    ratio: float
    caption: str = ""
    regions: Array | None = None
    is_whole: bool = False


class Curve(NamedTuple):
    values: Array
    no_data: float | None = None


Panel = Plane | Curve


def _curve(subject: Subject) -> list[Panel]:
    is_flat = subject.value.size == max(subject.value.shape) and not subject.role.is_picture
    return [Curve(subject.value.ravel(), subject.no_data)] if is_flat else []


def _picture(subject: Subject) -> list[Panel]:
    pixels = with_channels_last(subject.value, subject.role, subject.axes)
    if pixels.ndim != 3:
        return []
    size = subject.shape[:2] if subject.role.is_picture else pixels.shape[:2]
    regions = _regions_on(size, subject.regions)
    (shown,), caption = _in_bytes([thinned(pixels, 2 * subject.side)], subject)
    return [Plane(shown, size[1] / size[0], caption, regions, is_whole=True)]


def _volume(subject: Subject) -> list[Panel]:
    """Three planes, each where the mask is largest, or else through the middle."""
    voxels = with_channels_last(subject.value, subject.role, subject.axes)
    regions = _regions_on(voxels.shape[:-1], subject.regions)
    while voxels.ndim > 4:
        axis = 3 if any(subject.axes) else int(np.argmin(voxels.shape[:-1]))
        middle = (*[slice(None)] * axis, voxels.shape[axis] // 2)
        if regions is not None and regions.ndim == voxels.ndim - 1:
            regions = regions[middle]
        voxels = voxels[middle]
    regions = _regions_on(voxels.shape[:3], subject.regions if regions is None else regions)
    places = _places(voxels.shape[:3], regions)
    extent = np.multiply(voxels.shape[:3], subject.axes.spacing or 1)
    codes = subject.axes.codes
    worlds = ["LRPAIS".index(code) // 2 for code in codes]
    # A scan starts with its axial plane, and another volume with its largest.
    order = sorted(range(3), key=lambda axis: -worlds[axis] if codes else voxels.shape[axis])

    def cut(array: Array, axis: int) -> Array:
        plane: Array = np.moveaxis(array, axis, 0)[places[axis]]
        if not codes:
            return plane
        # As radiologists look at it: head and front up, and the patient's left on the right.
        down, across = _others(axis, worlds)
        plane = plane.swapaxes(0, 1) if down > across else plane
        return plane[:: -1 if codes[down] in "SA" else 1, :: -1 if codes[across] in "RA" else 1]

    planes, scale = _in_bytes([thinned(cut(voxels, a), 2 * subject.side) for a in order], subject)
    panels: list[Panel] = []
    for axis, pixels in zip(order, planes, strict=True):
        down, across = _others(axis, worlds)
        name = f"{_PLANE_NAMES[worlds[axis]]} " if codes else ""
        caption = f"{name}slice at index {places[axis]} of axis {axis}"
        if scale and not panels:
            caption += f"; {scale}"
        mask = None if regions is None else cut(regions, axis)
        panels.append(Plane(pixels, float(extent[across] / extent[down]), caption, mask))
    return panels


def _previews(subject: Subject) -> list[Panel]:
    return [
        Curve(array, subject.no_data)
        if array.ndim == 1
        else Plane(array, array.shape[1] / array.shape[0], caption)
        for caption, array in subject.role.previews(subject.value).items()
    ]


def panels_of(subject: Subject) -> list[Panel]:
    """The first way that gives any panel draws the feature."""
    return next(filter(None, (way(subject) for way in (_previews, _curve, _picture, _volume))), [])


def _others(axis: int, worlds: list[int]) -> tuple[int, int]:
    """The axes that run down and across the plane which cuts this one."""
    down, across = sorted({0, 1, 2} - {axis}, key=lambda each: -worlds[each] if worlds else each)
    return down, across


def _regions_on(size: tuple[int, ...], regions: Array | None) -> Array | None:
    if regions is None or regions.shape not in (size, (*size, 1)):
        return None
    return regions.reshape(size)


def _places(size: tuple[int, ...], regions: Array | None) -> list[int]:
    counts = [np.zeros(length, np.int64) for length in size]
    # Plane by plane, so that no second volume is needed.
    for number, plane in enumerate(() if regions is None else regions):
        if (marked := plane > 0).any():
            counts[0][number] = marked.sum()
            counts[1] += marked.sum(1)
            counts[2] += marked.sum(0)
    peaks = (np.flatnonzero(each == each.max()) for each in counts)
    return [int(each[len(each) // 2]) for each in peaks]


def _in_bytes(planes: list[Array], subject: Subject) -> tuple[list[Array], str]:
    """Grey or RGB on one scale, with alpha where there are gaps, and words for what was done."""
    bands = planes[0].shape[2]
    kept = 3 if bands >= 3 else 1
    planes = [each[..., :kept] for each in planes]
    first = "channels 0 to 2 as red, green and blue" if kept > 1 else "channel 0"
    remarks = [f"{first}, of {bands} channels"] * (bands > kept)
    # Bytes that are no picture may be small counts, which would all look black.
    is_bytes = planes[0].dtype == np.uint8 and subject.no_data is None
    if is_bytes and (subject.role.is_picture or max(each.max() for each in planes) > 63):
        return planes, "".join(remarks)
    planes = [as_floats(each, subject.no_data) for each in planes]
    low, high = subject.window or window_of(np.concatenate([each.ravel() for each in planes]))
    shown = []
    for plane in planes:
        gaps = np.isnan(plane).any(2, keepdims=True)
        with np.errstate(all="ignore"):
            shares = np.nan_to_num((plane - low) / (high - low or 1)).clip(0, 1)
        shares = np.concatenate([shares, ~gaps], 2) if gaps.any() else shares
        shown.append(np.round(255 * shares).astype(np.uint8))
    return shown, "; ".join([*remarks, f"{low:.4g} is shown as black and {high:.4g} as white"])


def window_of(values: Array) -> Window:
    """It leaves out the rarest values at each end, unless only those differ."""
    values = values[~np.isnan(values)]
    if not values.size:
        return 0, 1
    low, high = np.percentile(values[:: values.size // 50_000 | 1], (0.2, 99.8), method="nearest")
    return (float(low), float(high)) if low < high else (float(values.min()), float(values.max()))
