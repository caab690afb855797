"""The figures of the records that each of the last versions brought."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..diff import differences
from ..errors import DataError
from ..folder import DatasetFolder
from ..manifest import Manifest
from .comparing import affordable
from .drawing import Draw
from .figures import Figure, profile_of

_MOST_RECORDS, _FEWEST_RECORDS = 100, 8


class Night(NamedTuple):
    """`means` are those of `sampled` of the `new` records, which a version added or changed.

    All records of the oldest version that is kept count as new.
    """

    manifest: Manifest
    new: int
    sampled: int
    means: dict[Figure, float]

    @property
    def drift(self) -> list[str]:
        """The cases of the note that the version was published with."""
        return list((self.manifest.findings or {}).get("drift", {}).get("examples", []))


def timeline(folder: DatasetFolder, last: Manifest, most: int = 14) -> list[Night]:
    """Up to `most` versions that end with `last`, the oldest first. Damaged ones are left out."""
    earlier = [number for number in folder.versions() if number < last.version][-most:]
    return list(_nights(folder, [*_manifests(folder, earlier), last], len(earlier) == most))


def _manifests(folder: DatasetFolder, numbers: list[int]) -> Iterator[Manifest]:
    for number in numbers:
        with contextlib.suppress(DataError):
            yield folder.manifest(number)


def _nights(folder: DatasetFolder, manifests: list[Manifest], skip_first: bool) -> Iterator[Night]:
    for position in range(skip_first and len(manifests) > 1, len(manifests)):
        manifest = manifests[position]
        with contextlib.suppress(DataError):
            if position:
                found = differences(folder, manifests[position - 1], manifest)
                draw = Draw.of([each.new for each in found if each.new and each.is_new_data])
            else:
                draw = Draw.in_shards(folder, manifest.shards)
            records = affordable(draw, manifest, _FEWEST_RECORDS)[:_MOST_RECORDS]
            profile = profile_of(folder, manifest, records)
            columns = {figure: profile.column(figure) for figure in profile.columns}
            known = {f: each[np.isfinite(each)] for f, each in columns.items() if each is not None}
            means = {figure: float(each.mean()) for figure, each in known.items() if len(each)}
            yield Night(manifest, draw.count, len(records), means)
