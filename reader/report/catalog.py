"""What the report knows of every record without decoding any, and how it reads a few."""

from __future__ import annotations

import dataclasses
import functools
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...dataset.manifest import Rejected
from ...dataset.no_data import NoData
from ...dataset.pixels import Array
from ...dataset.roles import Role
from ...dataset.storage.overlap import in_threads

T = TypeVar("T")
Json = dict[str, Any]
Shapes = Mapping[str, tuple[int, ...]]

# One pass over records may do this much work, which takes a core about ten seconds.
WORK = 6_000_000_000
_FEWEST_RECORDS = 6
_MEMORY = 1_000_000_000
_MOST_CORES, _REMOTE_THREADS = 8, 16


class Axes(NamedTuple):
    """A scan's voxel size along each axis, and codes such as RAS. Either may be unknown."""

    spacing: tuple[float, ...] = ()
    codes: str = ""


class Record(NamedTuple):
    """`shapes` are as stored. A picture among the `values` may have been decoded smaller."""

    values: Mapping[str, Any]
    shapes: Shapes
    axes: Axes = Axes()


# Decodes a record, with pictures of no less than this side. None if it cannot be decoded.
Decoder = Callable[[int], Record | None]


@dataclasses.dataclass
class Catalog:
    """A record is known by its number, which indexes the lists from `keys` to `shapes`.

    A digest is blank where records can be equal by chance. `work` counts about one for each byte
    of a plain tensor. `shapes` is empty if only decoding tells them. `decoders` takes ascending
    numbers, and `largest` is the memory of the largest decoded record.
    """

    title: str
    about: str
    code: str
    features: dict[str, str]
    roles: Mapping[str, Role]
    decoders: Callable[[Sequence[int]], Iterable[Decoder]]
    is_remote: bool
    largest: int = 0
    classes: list[str] = field(default_factory=list)
    box_classes: Sequence[str] = ()
    mask_classes: Sequence[str] = ()
    no_data: NoData = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)

    keys: list[str] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    labels: list[tuple[int, ...]] = field(default_factory=list)
    digests: list[str] = field(default_factory=list)
    work: list[int] = field(default_factory=list)
    shapes: list[Shapes] = field(default_factory=list)

    # The first tile or piece of each sample that has such, by the sample's key.
    first_pieces: dict[str, int] = field(default_factory=dict)
    blank: list[int] = field(default_factory=list)
    # As `Dataset.findings`, each with all its `cases`.
    findings: list[Json] = field(default_factory=list)
    rejects: list[Rejected] = field(default_factory=list)
    # As `Dataset.alike`. None if they were not looked for.
    alike: list[list[str]] | None = None
    # The keys of the records that this version brought, if they have drifted.
    drifted: list[str] = field(default_factory=list)
    history: Json | None = None

    def __len__(self) -> int:
        return len(self.keys)

    @functools.cached_property
    def numbers(self) -> dict[str, int]:
        return self.first_pieces | dict(zip(self.keys, range(len(self)), strict=True))

    def affordable(self, numbers: Sequence[int] | Array, share: float = 1) -> list[int]:
        """The first of these that this share of one pass can read."""
        spent = np.cumsum([self.work[number] for number in numbers])
        count = max(int(spent.searchsorted(WORK * share, "right")), _FEWEST_RECORDS)
        return list(map(int, numbers[:count]))

    def look_at(
        self, numbers: Iterable[int], look: Callable[[int, Decoder], T]
    ) -> Iterable[tuple[int, T]]:
        """Runs `look` on threads, so few that their records fit in memory together."""
        ordered = sorted(numbers)
        threads = _REMOTE_THREADS if self.is_remote else min(os.cpu_count() or 1, _MOST_CORES)
        threads = min(threads, _MEMORY // (3 * self.largest + 1))
        tasks = zip(ordered, self.decoders(ordered), strict=True)
        return in_threads(lambda task: (task[0], look(*task)), tasks, threads)

    def coverage(self, count: int) -> str:
        """What a figure says of itself, if it comes from this many records."""
        if count >= len(self):
            return "every record"
        return f"a sample of {count:,} of {len(self):,} records"

    def contents(self, shapes: Shapes) -> list[str]:
        """The features that are no annotations, and hold several numbers: the main one first."""
        names = [
            name
            for name, shape in shapes.items()
            if math.prod(shape) > 1
            and not self.roles[name].is_annotation
            and not self.features[name].startswith("string")
        ]
        return sorted(names, key=lambda n: (not self.roles[n].is_picture, -math.prod(shapes[n])))


def work_of(stored: int, decoded: int, is_encoded: bool, is_remote: bool) -> int:
    """A byte takes longer to download or to decompress than to copy."""
    return stored * (1 + 4 * is_encoded + 7 * is_remote) + decoded
