"""Where DICOM slices lie. Their headers speak in LPS."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...dataset.pixels import Array
from ..grid import Grid, grid_of

_LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])
UNEVEN_SPACING = 0.1
_ACROSS_VOLUMES = ("TemporalPositionIndex", "DimensionIndexValues")


def in_groups(header: Any, keyword: str, frame: int = 0) -> Any:
    """A field's element, from the header or else an enhanced file's functional groups, or None."""
    if keyword in header and not header[keyword].is_empty:
        return header[keyword]
    own = header.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    groups = (*own, *header.get("SharedFunctionalGroupsSequence", []))
    items = (
        item for group in groups for macro in group if macro.VR == "SQ" for item in macro.value[:1]
    )
    return next(
        (item[keyword] for item in items if keyword in item and not item[keyword].is_empty), None
    )


def _numbers(header: Any, keyword: str, frame: int, default: Any = None) -> Array:
    element = in_groups(header, keyword, frame)
    return np.array(default if element is None else element.value, float)


def plane_grid(header: Any, frame: int = 0) -> Grid | None:
    """For the rows and columns of one slice. The third axis is its normal."""
    try:
        across, down = _numbers(header, "ImageOrientationPatient", frame).reshape(2, 3)
        between_rows, between_columns = _numbers(header, "PixelSpacing", frame)
        normal = np.cross(across, down) * abs(_numbers(header, "SliceThickness", frame, 1) or 1)
        columns = np.stack(
            [
                down * between_rows,
                across * between_columns,
                normal,
                _numbers(header, "ImagePositionPatient", frame),
            ],
            1,
        )
    except (TypeError, ValueError):
        return None
    return grid_of(_LPS_TO_RAS @ np.vstack([columns, [0, 0, 0, 1]]))


def frames_in_space(header: Any, count: int) -> tuple[list[int], Grid | None]:
    """The order of a file's frames along their normal, and their grid in that order.

    Where positions repeat, as in time, one whole volume follows another. Frames without
    positions, or that face different ways, stay as they are.
    """
    frames = list(range(count))
    if offsets := header.get("GridFrameOffsetVector"):
        # A dose grid's planes, as distances from the first.
        plane, steps = plane_grid(header), np.ravel(np.array(offsets, float))
        if plane is None or len(steps) != count:
            return frames, None
        return frames, stack_grid(
            [plane.shifted((0, 0, (step - steps[0]) / plane.spacing[2])) for step in steps]
        )
    if len(header.get("PerFrameFunctionalGroupsSequence", [])) != count:
        return frames, None
    try:
        axes = np.array(
            [_numbers(header, "ImageOrientationPatient", each) for each in frames]
        ).reshape(count, 2, 3)
        depths = np.array(
            [_numbers(header, "ImagePositionPatient", each) for each in frames]
        ).reshape(count, 3) @ np.cross(*axes[0])
    except ValueError:
        return frames, None
    if not np.allclose(axes, axes[0], atol=0.01):
        return frames, None
    seen: Counter[float] = Counter()
    places = {}
    for frame in sorted(
        frames,
        key=lambda each: [
            _numbers(header, name, each, 0).ravel().tolist() for name in _ACROSS_VOLUMES
        ],
    ):
        segment = _numbers(header, "ReferencedSegmentNumber", frame, 0).max()
        seen[depth := round(depths[frame], 3)] += 1
        places[frame] = (segment or seen[depth], depth)
    order = sorted(frames, key=places.__getitem__)
    return order, stack_grid([plane_grid(header, each) for each in order]) if len(
        seen
    ) == count else None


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
