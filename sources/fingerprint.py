"""The hash by which a run sees that a sample is as it was.

Fingerprints are stored, so the text that is hashed must never change for the same sample.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import xxhash

from .sample import Boxes, Sample

_LENGTH = 16
_COLUMNS_LENGTH = 6


def fingerprint_of(sample: Sample) -> str:
    """A hash of all that the record is made from, by file times.

    If contents were hashed, a second hash follows that uses them in place of the times.
    """
    by_time = by_content = _described(sample, sample.boxes)
    for part in sample.parts:
        shared = f"|{part.size} {part.feature} {part.row} {part.named} "
        by_time += shared + part.stamp
        by_content += shared + part.content
    if sample.parts and sample.parts[0].content:
        return short_hash(by_time) + short_hash(by_content)
    return short_hash(by_time)


def plain_fingerprints(model: Sample, sizes: Sequence[int], stamps: Sequence[str]) -> list[str]:
    """`fingerprint_of` each plain file like the model."""
    start, digest = f"{_described(model, None)}|".encode(), xxhash.xxh3_64_hexdigest
    return [
        digest(start + f"{size}  None  {stamp}".encode())
        for size, stamp in zip(sizes, stamps, strict=True)
    ]


def same_fingerprint(fingerprint: str, recorded: str) -> bool:
    """Compares by content if `fingerprint` has a content half, else by file times."""
    if len(fingerprint) > _LENGTH:
        return fingerprint[_LENGTH:] == recorded[_LENGTH:]
    return fingerprint == recorded[:_LENGTH]


def row_mark(sample: Sample) -> str:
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
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, xxhash.xxh3_128_hexdigest(value.tobytes())
    return value
