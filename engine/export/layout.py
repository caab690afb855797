"""What each layout of `export` offers."""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import imagecodecs

from ...dataset.features import EncodedPicture, Feature
from ...dataset.features.picture import orientation_name
from ...dataset.index import Index
from ...dataset.manifest import Manifest, Shard
from ...dataset.protos.wire import StoredValue


@dataclasses.dataclass(frozen=True)
class ExportLayout:
    """`name` is the exported dataset's."""

    manifest: Manifest
    name: str


class ShardLayout(ExportLayout, abc.ABC):
    """A file of records for each shard. `descriptions` raises UsageError if they do not fit."""

    @abc.abstractmethod
    def shard_name(self, split: str, number: int, count: int) -> str: ...

    def can_link(self, index: Index, records: Iterable[Mapping[str, StoredValue]]) -> bool:
        """Whether this shard's records are right as they are. `records` are read on demand."""
        return False

    @abc.abstractmethod
    def lists_of(self, stored: Mapping[str, StoredValue]) -> dict[str, Sequence[Any]]:
        """One record's Example."""

    @abc.abstractmethod
    def descriptions(self, shards: Sequence[Shard]) -> dict[str, str]:
        """The files beside the shards. The last is the one that readers look for."""


def plain_picture(name: str, feature: Feature, stored: Mapping[str, StoredValue]) -> bytes:
    """Bytes that a reader without our turns and channel rules decodes to the right pixels."""
    if (
        isinstance(feature, EncodedPicture)
        and stored[orientation_name(name)] == 1
        and is_plain_rgb(feature)
    ):
        return bytes(stored[name])
    return as_png(name, feature, stored)


def as_png(name: str, feature: Feature, stored: Mapping[str, StoredValue]) -> bytes:
    pixels = feature.decode(name, stored)
    return bytes(imagecodecs.png_encode(pixels[..., 0] if pixels.shape[2] == 1 else pixels))


def is_plain_rgb(feature: Feature) -> bool:
    return feature.dtype == "uint8" and feature.shape[2:] == (3,)
