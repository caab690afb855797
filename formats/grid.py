"""Where a scan's voxels or a raster's pixels lie in the world."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..dataset.pixels import TURNS, Array

_AXIS_CODES = ("LR", "PA", "IS")


class Grid(NamedTuple):
    """`affine` is 4x4, and takes the first three indices of the array to the centre of that cell.

    A scan's world is RAS, in millimetres. A raster has a `crs`, which may be empty. A grid
    that is not `even` only approximates slices with gaps between them. One that is not `placed` has
    only its spacing from its file.
    """

    affine: Array
    crs: str | None = None
    is_even: bool = True
    is_placed: bool = True

    @property
    def is_scan(self) -> bool:
        return self.crs is None

    @property
    def spacing(self) -> Array:
        return np.asarray(np.linalg.norm(self.affine[:3, :3], axis=0))

    def world_axes(self) -> list[int]:
        """The axis of the world that is nearest to each axis of the array."""
        nearness = np.abs(self.affine[:3, :3]) / self.spacing
        return list(
            max(itertools.permutations(range(3)), key=lambda axes: nearness[axes, (0, 1, 2)].sum())
        )

    def axis_codes(self) -> str:
        return "".join(
            _AXIS_CODES[world][int(self.affine[world, axis] > 0)]
            for axis, world in enumerate(self.world_axes())
        )

    def stepped(self, steps: Sequence[float]) -> Grid:
        """For cells that are so many times as large, from the same outer corner."""
        change = np.diag([*steps, *[1.0] * (4 - len(steps))])
        change[:3, 3] = (np.diag(change)[:3] - 1) / 2
        return self._replace(affine=self.affine @ change)

    def shifted(self, origin: Sequence[float]) -> Grid:
        change = np.eye(4)
        change[: len(origin), 3] = origin
        return self._replace(affine=self.affine @ change)

    def turned(self, orientation: int, size: Sequence[int]) -> Grid:
        """As `upright` turns pixels of this stored size."""
        swap, *reversals = TURNS[orientation]
        affine, size = (
            (self.affine[:, [1, 0, 2, 3]], size[1::-1]) if swap else (self.affine.copy(), size)
        )
        for axis in np.flatnonzero(reversals).tolist():
            affine[:, 3] += affine[:, axis] * (size[axis] - 1)
            affine[:, axis] *= -1
        return self._replace(affine=affine)

    @classmethod
    def from_stored(cls, stored: Array, crs: str | None) -> Grid:
        if stored.shape == (4, 4):
            return cls(stored)
        affine = np.eye(4)
        affine[np.ix_((0, 1, 3), (1, 0, 3))] = stored
        return cls(affine, crs or "").shifted((0.5, 0.5))

    def stored(self) -> Array:
        """A raster's is GDAL's 3x3, from the column and row of a pixel's corner."""
        return (
            self.affine
            if self.is_scan
            else self.shifted((-0.5, -0.5)).affine[np.ix_((0, 1, 3), (1, 0, 3))]
        )


def grid_of(affine: Any, crs: str | None = None) -> Grid | None:
    affine = np.asarray(affine, np.float64)
    return (
        Grid(affine, crs) if np.isfinite(affine).all() and np.linalg.det(affine[:3, :3]) else None
    )
