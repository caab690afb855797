"""The hash by which a run sees that a sample is as it was.

Fingerprints are stored, so the text that is hashed must never change for the same sample.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import xxhash

from .sample import Boxes, Sample

_LENGTH = 16


def fingerprint_of(sample: Sample) -> str:
    """A hash of all that the record is made from, by file times.

    If contents were hashed, a second hash follows that uses them in place of the times.
    """
    rest = f"{sample.split!r}{sample.label!r}{sample.group!r}"
    if sample.boxes:
        rest += _boxes_text(sample.boxes)
    if sample.values:
        rest += repr([(name, _digest(value)) for name, value in sorted(sample.values.items())])
    by_time = by_content = rest
    for part in sample.parts:
        shared = f"|{part.size} {part.feature} {part.row} {part.named} "
        by_time += shared + part.stamp
        by_content += shared + part.content
    if sample.parts and sample.parts[0].content:
        return _hash(by_time) + _hash(by_content)
    return _hash(by_time)


def same_fingerprint(fingerprint: str, recorded: str) -> bool:
    """Compares by content if `fingerprint` has a content half, else by file times."""
    if len(fingerprint) > _LENGTH:
        return fingerprint[_LENGTH:] == recorded[_LENGTH:]
    return fingerprint == recorded[:_LENGTH]


def _boxes_text(boxes: Boxes) -> str:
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
    )


def _hash(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode("utf-8", "surrogatepass"))


def _digest(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, xxhash.xxh3_128_hexdigest(value.tobytes())
    return value
