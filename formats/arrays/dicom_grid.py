"""Where DICOM slices lie. Their headers speak in LPS."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..grid import Grid, grid_of

_LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])
UNEVEN_SPACING = 0.1


def plane_grid(header: Any) -> Grid | None:
    """For the rows and columns of one slice. The third axis is its normal."""
    try:
        across, down = np.array(header.ImageOrientationPatient, float).reshape(2, 3)
        between_rows, between_columns = map(float, header.PixelSpacing)
        normal = np.cross(across, down) * abs(float(header.get("SliceThickness") or 1))
        columns = np.stack(
            [
                down * between_rows,
                across * between_columns,
                normal,
                np.array(header.ImagePositionPatient, float),
            ],
            1,
        )
    except (AttributeError, TypeError, ValueError):
        return None
    return grid_of(_LPS_TO_RAS @ np.vstack([columns, [0, 0, 0, 1]]))


def stack_grid(planes: Sequence[Grid | None]) -> Grid | None:
    """For slices stacked along a new first axis."""
    affines = [plane.affine for plane in planes if plane]
    if len(affines) < len(planes):
        return None
    steps = (
        np.diff([each[:, 3] for each in affines], axis=0)
        if len(affines) > 1
        else affines[0][None, :, 2]
    )
    step = steps.mean(axis=0)
    grid = grid_of(np.stack([step, *affines[0].T[[0, 1, 3]]], 1))
    return grid and grid._replace(
        is_even=bool(np.abs(steps - step).max() <= UNEVEN_SPACING * np.linalg.norm(step))
    )
