"""A scan's grid as something to draw on, and the named regions that are drawn on it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...dataset.manifest import Manifest
from ...dataset.pixels import Array
from ..grid import Grid
from ..windowed import Window

BACKGROUND = "background"
LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])
# In slices. Headers round positions.
ON_SLICE = 0.1

# Some of a region's voxels: those of the window that are True.
Patch = tuple[Window, Array]


class Region(NamedTuple):
    """One segment or structure. It has no `patches` if it covers no voxel's centre."""

    name: str
    patches: list[Patch]


class Canvas(NamedTuple):
    """`shape` has three axes. `depths` are the true positions along the first, if they are known.

    `is_referenced` says that the labels were drawn on this very series.
    """

    grid: Grid | None
    shape: tuple[int, ...]
    depths: tuple[float, ...] = ()
    is_referenced: bool = False

    def levels(self, axis: int) -> Array:
        """Where each slice lies, as an index of the grid. With a gap, these are not whole."""
        count = self.shape[axis]
        if axis or count < 2 or len(self.depths) != count:
            return np.arange(count, dtype=float)
        distances = np.array(self.depths) - self.depths[0]
        return np.asarray(distances * (count - 1) / distances[-1])


def class_name(text: object) -> str:
    name = str(text).strip()
    return BACKGROUND if name.lower() == BACKGROUND else name


def masks_hold_classes(manifest: Manifest) -> bool:
    """Whether the values of its masks, if it has any, are ids in its list of classes."""
    has_labels = any(each.holds_classes for each in manifest.schema.values())
    has_legend = manifest.options.get("palette") or manifest.classes[:1] == [BACKGROUND]
    return bool(has_legend or (manifest.classes and not has_labels))
