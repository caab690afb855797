"""Turns annotated boxes into the features of a record."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ...dataset.errors import SampleError
from ...dataset.notes import Notes
from ...dataset.pixels import Array
from ..sample import Boxes

# YOLO files round to a few digits, which alone puts a box a hair past the edge.
_ROUNDING = 1e-4


def box_features(
    boxes: Boxes, size: tuple[int, int] | None, class_ids: Mapping[str, int], notes: Notes
) -> dict[str, Array]:
    """`size` is the upright picture's height and width, which the corners must refer to."""
    if size is None:
        raise SampleError("no picture", "boxes need a picture, and it is none", "Move it out.")
    height, width = size
    if boxes.size and boxes.size != (width, height):
        turned = boxes.size == (height, width)
        raise SampleError(
            "size mismatch",
            f"its annotation states the size {boxes.size[0]:g}x{boxes.size[1]:g}, but the upright "
            f"picture is {width}x{height} (width x height)",
            "The boxes may have been drawn without the EXIF rotation: redraw them, or remove it."
            if turned
            else "Use the picture that was annotated, or correct the annotation.",
        )
    corners = np.array(boxes.corners, np.float64).reshape(-1, 4)[:, [1, 0, 3, 2]]
    if not boxes.relative:
        corners /= (height, width, height, width)
    clipped = np.clip(corners, 0, 1).astype(np.float32)
    kept = (clipped[:, 2:] > clipped[:, :2]).all(axis=1)
    past_edge = (np.abs(corners - 0.5) > 0.5 + _ROUNDING).any(axis=1)
    notes.update(dict.fromkeys(boxes.notes, 1))
    for note, count in (
        ("boxes clipped", (past_edge & kept).sum()),
        ("zero-area boxes dropped", (~kept).sum()),
    ):
        if count:
            notes.add(note, int(count))
    features: dict[str, Array] = {
        "boxes": clipped[kept],
        "box_labels": np.array([class_ids[name] for name in boxes.labels], np.int64)[kept],
    }
    if boxes.flag_name:
        features[boxes.flag_name] = np.array(boxes.flags, bool)[kept]
    return features
