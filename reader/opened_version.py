"""One version of one dataset, as part of what `open_dataset` opens."""

from __future__ import annotations

from typing import NamedTuple

from ..dataset.folder import DatasetFolder
from ..dataset.manifest import Manifest, Shard
from ..dataset.splits import usual_split


class OpenedVersion(NamedTuple):
    """`class_ids` gives, for each stored class id, the id under which it is read."""

    folder: DatasetFolder
    manifest: Manifest
    class_ids: tuple[int, ...]

    @property
    def compression(self) -> str:
        return "GZIP" if self.manifest.gzip else ""

    def shards(self, split: str) -> list[Shard]:
        if split not in self.manifest.splits:
            spellings = (
                n for n in self.manifest.splits if (usual_split(n) or n) == usual_split(split)
            )
            split = next(spellings, split)
        return [shard for shard in self.manifest.shards if shard.split == split]
