"""Files of one folder that are each a whole sample, and differ only in name, size and time.

Most large datasets are like that. They are listed as columns, and no object is made for a file.
"""

from __future__ import annotations

import functools
import pickle
from collections.abc import Sequence
from typing import NamedTuple

from ..formats.part import Part
from .listing import Listing
from .sample import Sample


class PlainFiles(NamedTuple):
    """`model` is the sample of any one of them. The columns stay pickled until they are used."""

    model: Sample
    size: int
    pickled: bytes

    @classmethod
    def of(
        cls, model: Sample, names: Sequence[str], sizes: Sequence[int], stamps: Sequence[str]
    ) -> PlainFiles:
        return cls(model, len(names), pickle.dumps(("/".join(names), sizes, "/".join(stamps)), 5))

    def columns(self) -> tuple[list[str], Sequence[int], list[str]]:
        """Keys, sizes and stamps."""
        names, sizes, stamps = pickle.loads(self.pickled)
        folder = "".join(self.model.key.rpartition("/")[:2])
        return [folder + name for name in names.split("/")], sizes, stamps.split("/")


def can_be_model(sample: Sample) -> bool:
    """Whether it is one file, with no more than a split and a class."""
    (part, *others), label = sample.parts, sample.label
    bare = Sample(sample.key, (Part(*part[:3]),), sample.split, label)
    return not others and sample == bare and not isinstance(label, tuple)


class PlainListing(Listing):
    """Its `samples` are made when they are first asked for."""

    folders: Sequence[PlainFiles] = ()

    @classmethod
    def of(cls, folders: Sequence[PlainFiles]) -> PlainListing:
        listing = cls()
        del listing.samples
        listing.folders = folders
        return listing

    @functools.cached_property
    def samples(self) -> list[Sample]:  # type: ignore[override]
        return [
            files.model.like(*each)
            for files in self.folders
            for each in zip(*files.columns(), strict=True)
        ]

    @property
    def size(self) -> int:
        return sum(files.size for files in plain_files_in(self)) or len(self.samples)


def plain_files_in(listing: Listing) -> Sequence[PlainFiles]:
    """None once anyone has seen its samples, and so may have changed them."""
    if isinstance(listing, PlainListing) and "samples" not in vars(listing):
        return listing.folders
    return ()
