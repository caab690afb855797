"""Hashes by which a dataset knows a group, a patient or a key again without storing its name."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import xxhash

_WHOLE_NUMBER = re.compile(r"0*([0-9]+?)(?:[.,]0*)?")


class IdHashes(NamedTuple):
    """What an index keeps of the sample behind a record. Each is empty where it does not apply.

    `sample` is the name under which the source lists it, if that is not the record's key.
    `series` tells a DICOM series from its neighbours. `row` covers the cells of a table's row.
    `piece` follows # in the key of a tile or a yielded record. `origin` is the sample's id in the
    dataset that is this one's source.
    """

    sample: str = ""
    group: str = ""
    patient: str = ""
    series: str = ""
    row: str = ""
    piece: str = ""
    origin: str = ""


NO_ID_HASHES = IdHashes()


class Hashed(str):
    """A group or patient of which only its hash is known, under the dataset's own salt."""


def id_hash(text: str, salt: str) -> str:
    return hashlib.blake2b(
        f"{salt}:{text}".encode("utf-8", "surrogatepass"), digest_size=8
    ).hexdigest()


def group_hash(group: str | None, salt: str) -> str:
    """007, 7 and 7.0 are one group, since a spreadsheet turns each into the others."""
    if not group:
        return ""
    if isinstance(group, Hashed):
        return str(group)
    number = _WHOLE_NUMBER.fullmatch(group := group.strip())
    return id_hash(number[1] if number else group, salt)


def group_in_key(key: str, pattern: str | None) -> str | None:
    """What --group-by, taken as a regular expression, finds in a key."""
    match = re.search(pattern, key) if pattern else None
    return "/".join(filter(None, match.groups())) or match[0] if match else None


def sample_ids(origin: str | int, keys: Iterable[str]) -> list[str]:
    """New ids for samples. No other sample of the `origin`, such as a version, has their keys."""
    digest, start = xxhash.xxh3_64_hexdigest, f"{origin} "
    return [digest((start + key).encode("utf-8", "surrogatepass")) for key in keys]


def joint_digest(digests: Sequence[str]) -> str:
    """That of a sample, from those of its records."""
    return digests[0] if len(digests) == 1 else xxhash.xxh3_64_hexdigest("".join(digests).encode())


def is_numbered(key: str) -> bool:
    """Whether a sample is named by its position in a file, which another may take."""
    return "#" in key and key.rpartition("#")[2].isdecimal()


def piece_key(sample_key: str, piece: str) -> str:
    return f"{sample_key}#{piece}" if piece else sample_key
