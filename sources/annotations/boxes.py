"""Turns annotated boxes into the features of a record."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...dataset.errors import SampleError
from ...dataset.features.texts import TextList
from ...dataset.notes import Notes
from ...formats.input_file import Reading
from ..sample import Boxes
from .outlines import draw_outline

# YOLO files round to a few digits, which alone puts a box a hair past the edge.
_ROUNDING = 1e-4


def box_features(
    boxes: Boxes,
    size: tuple[int, int] | None,
    class_ids: Mapping[str, int],
    reading: Reading,
    notes: Notes,
) -> dict[str, Any]:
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
    notes.update({**dict.fromkeys(boxes.notes, 1), **Counter(boxes.remarks)})
    if ((clipped[kept, 2:] - clipped[kept, :2]) * size < 1 - _ROUNDING).all(axis=1).any():
        notes.observe("tiny-boxes")
    for note, count in (
        ("boxes clipped", (past_edge & kept).sum()),
        ("zero-area boxes dropped", (~kept).sum()),
    ):
        if count:
            notes.add(note, int(count))
    features: dict[str, Any] = {
        "boxes": clipped[kept],
        "box_labels": np.array([class_ids[name] for name in boxes.labels], np.int64)[kept],
    }
    if boxes.flag_name:
        features[boxes.flag_name] = np.array(boxes.flags, bool)[kept]
    if not (details := boxes.details):
        return features
    features = features if details.has_boxes else {}
    return features | _detail_features(
        boxes.only(np.flatnonzero(kept).tolist()), size, reading, notes
    )


def _detail_features(
    boxes: Boxes, size: tuple[int, int], reading: Reading, notes: Notes
) -> dict[str, Any]:
    assert boxes.details
    (keypoints, point_count, outlines, captions, ids, has_boxes), (height, width) = (
        boxes.details,
        size,
    )
    scale = (width, height) if boxes.relative else (1, 1)
    features: dict[str, Any] = {}
    if keypoints is not None:
        points = np.zeros((len(keypoints), point_count, 3))
        for row, own in zip(points, keypoints, strict=True):
            row[: len(own) // 3] = np.reshape(own, (-1, 3))
        points[..., :2] = points[..., 1::-1] * scale[::-1] / size
        is_known = (points[..., 2] > 0) & (np.abs(points[..., :2] - 0.5) <= 0.5 + _ROUNDING).all(
            axis=2
        )
        points[..., :2] = points[..., :2].clip(0, 1)
        features["keypoints"] = np.where(is_known[..., None], points, 0).astype(np.float32)
    if outlines is not None:
        reading.check_size(len(outlines) * height * width, "its instances would have")
        features["instances"] = np.zeros((len(outlines), height, width), np.uint8)
        for plane, outline in zip(features["instances"], outlines, strict=True):
            draw_outline(plane, outline, scale)
        if not all(outlines):
            notes.observe("no-outline")
    if captions is not None:
        features["captions"] = TextList(captions)
    if ids is not None:
        features |= {"image_id": ids[0], "original_size": np.array(size, np.int64)}
    if ids is not None and has_boxes:
        extents = np.diff(np.reshape(boxes.corners, (-1, 2, 2)), axis=1)[:, 0] * scale
        features["box_area"] = np.where(np.array(ids[1]) < 0, extents.prod(axis=1), ids[1]).astype(
            np.float32
        )
    return features
