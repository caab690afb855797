"""Hashes the contents of files, to know them under any name and time."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping

from ...dataset.errors import DataError, SampleError
from ...formats.input_file import ReadContext
from ...formats.part import Part
from ...formats.read import LARGEST_HASHED
from ...formats.stored import read_stored, values_hash
from .fingerprint import boxes_text, short_hash
from .sample import Sample

_UNREADABLE = "unreadable"


def with_content_hashes(samples: list[Sample], reading: ReadContext) -> list[Sample]:
    """For --check-content. Each file is read once, however many samples share it."""
    parts = {part.path: part for sample in samples for part in sample.parts if not part.content}
    place = next(iter(parts), "")
    digests = reading.storage.map(lambda part: _hash_file(part, reading), parts.values(), place)
    hashes = dict(zip(parts, digests, strict=True))
    return [
        sample._replace(
            parts=tuple(p._replace(content=p.content or hashes[p.path]) for p in sample.parts)
        )
        for sample in samples
    ]


def identity_of(sample: Sample, checksums: Mapping[str, str]) -> tuple[str, str]:
    """A hash of the sample's own files, and one of its masks and boxes. Names do not enter."""
    parts = sample.parts
    if stored := sample.stored:
        # Pieces are not read twice, so their checksums stand for their values.
        values = parts[0].file_version if stored.places[0].piece else checksums.get(parts[0].path)
        return stored.digest or values or "", values or ""
    if not parts or not all(part.path in checksums for part in parts):
        return "", ""
    if len(parts) == 1 and not parts[0].feature and not sample.boxes:
        return checksums[parts[0].path][:16], ""
    own = [
        (part.feature, checksums[part.path]) for part in parts if part.role not in ("mask", "blank")
    ]
    content = own[0][1][:16] if len(own) == 1 and not own[0][0] else short_hash(repr(own))
    return content, _extras(sample, checksums)


def identity_with_same_files(
    sample: Sample, content: str, extras: str, reading: ReadContext
) -> tuple[str, str]:
    """`identity_of`, given that of a record with the same files, whose boxes may have been others.

    Only a sample that has both masks and boxes needs its masks hashed again.
    """
    masks = [part for part in sample.parts if part.role == "mask"]
    if not content or sample.stored or (masks and not sample.boxes):
        return content, extras if content else ""
    checksums = {part.path: part.content or _hash_file(part, reading) for part in masks}
    return content, _extras(sample, checksums)


def _extras(sample: Sample, checksums: Mapping[str, str]) -> str:
    extras = [checksums[part.path] for part in sample.parts if part.role == "mask"]
    extras += [boxes_text(sample.boxes)] if sample.boxes else []
    return short_hash(repr(extras)) if extras else ""


def read_identity(sample: Sample, reading: ReadContext) -> tuple[str, str]:
    """`identity_of`, for a sample that is not being decoded. Rows of a file have none."""
    if stored := sample.stored:
        path, origin, hashes = sample.parts[0].path, reading.options.origin, {}
        # Decoding reports what is wrong with the record.
        with contextlib.suppress(SampleError, DataError, OSError):
            if not stored.places[0].piece:
                values = read_stored(path, stored.places[0], origin, reading.storage)
                hashes[path] = values_hash(values, stored, origin)
        return identity_of(sample, hashes)
    whole = (part for part in sample.parts if part.row is None and part.size <= LARGEST_HASHED)
    checksums = {part.path: part.content or _hash_file(part, reading) for part in whole}
    return ("", "") if _UNREADABLE in checksums.values() else identity_of(sample, checksums)


def _hash_file(part: Part, reading: ReadContext) -> str:
    try:
        return reading.storage.checksum_as_listed(*part[:3])
    except OSError:
        return _UNREADABLE
