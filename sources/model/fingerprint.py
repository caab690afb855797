"""The hash by which a run sees that a sample is as it was.

Fingerprints are stored, so the text that is hashed must never change for the same sample.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import xxhash

from ...dataset.storage.base import is_remote, without_change_time, without_place
from ...formats.part import Part
from .sample import Boxes, Sample, WithRole

_LENGTH = 16
_COLUMNS_LENGTH = 6


def fingerprints_of(
    model: Sample, sizes: Sequence[int], file_versions: Sequence[str], since: int = 0
) -> list[str]:
    """For each size and version of the model's first file, a hash of all that its record is from.

    It goes by file times, and takes in change times from `since` on. If contents were hashed, a
    second hash follows that uses them in place of the times.
    """
    start = _described(model, model.boxes)
    if not model.parts:
        return [short_hash(start)]
    first, *others = model.parts
    file_versions = [*file_versions, *(each.file_version for each in others)]
    if any(is_remote(each.path) for each in model.parts):
        file_versions = list(map(without_place, file_versions))
    if since:
        file_versions = [without_change_time(each, since) for each in file_versions]
    middle, end = _about(first), ""
    for part, file_version in zip(others, file_versions[len(sizes) :], strict=True):
        end += f"|{part.size}{_about(part)}{file_version}"
    by_content = first.content and short_hash(
        start + "".join(f"|{each.size}{_about(each)}{each.content}" for each in model.parts)
    )
    digest = xxhash.xxh3_64_hexdigest
    return [
        digest(f"{start}|{size}{middle}{file_version}{end}".encode("utf-8", "surrogatepass"))
        + by_content
        for size, file_version in zip(sizes, file_versions, strict=False)
    ]


def _about(part: Part) -> str:
    return f" {part.feature} {part.row} {part.named} "


def same_fingerprint(fingerprint: str, recorded: str) -> bool:
    """Compares by content if `fingerprint` has a content half, else by file times."""
    if len(fingerprint) > _LENGTH:
        return fingerprint[_LENGTH:] == recorded[_LENGTH:]
    return fingerprint == recorded[:_LENGTH]


def row_hash(sample: Sample) -> str:
    """A hash of a table's columns, and one of this row's cells. It outlasts the row's files."""
    columns = repr((sample.label is None, sorted(sample.values or ())))
    return short_hash(columns)[:_COLUMNS_LENGTH] + short_hash(_described(sample, None))


def same_columns(row: str, recorded: str) -> bool:
    return row[:_COLUMNS_LENGTH] == recorded[:_COLUMNS_LENGTH]


def _described(sample: Sample, boxes: Boxes | None) -> str:
    text = f"{sample.split!r}{sample.label!r}{sample.group!r}"
    if boxes:
        text += boxes_text(boxes)
    if sample.values:
        text += repr([(name, _digest(value)) for name, value in sorted(sample.values.items())])
    return text


def boxes_text(boxes: Boxes) -> str:
    return repr(
        (
            boxes.corners,
            boxes.labels,
            boxes.flag_name,
            boxes.flags,
            boxes.size,
            boxes.relative,
            boxes.notes,
        )
    ) + (repr(tuple(boxes.details)) if boxes.details else "")


def short_hash(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode("utf-8", "surrogatepass"))


def _digest(value: Any) -> Any:
    if isinstance(value, WithRole):
        return _digest(value.data)
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, xxhash.xxh3_128_hexdigest(value.tobytes())
    return value
