"""One version of one dataset, as part of what `open_dataset` opens."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..dataset.errors import DamageError, DataError
from ..dataset.folder import DatasetFolder
from ..dataset.manifest import Manifest, Shard
from ..dataset.pixels import Array
from ..dataset.splits import usual_split

COLLECTED = (
    "was removed by gc since it was opened. Open a kept version; `tensorshard tag` holds one "
    "against gc."
)


class OpenedVersion(NamedTuple):
    """`class_ids` gives, for each stored class id, the id under which it is read."""

    folder: DatasetFolder
    manifest: Manifest
    class_ids: tuple[int, ...]

    @property
    def compression(self) -> str:
        return "GZIP" if self.manifest.gzip else ""

    @contextlib.contextmanager
    def explaining_loss(self) -> Iterator[None]:
        """A file of a version that is no longer kept is not damaged."""
        try:
            yield
        except DamageError as error:
            folder, version = self.folder, self.manifest.version
            if version not in folder.versions():
                raise DataError(f"Version {version} of {folder.root} {COLLECTED}") from error
            if folder.manifest(version).shards != self.manifest.shards:
                raise DataError(
                    f"`forget` has erased records from version {version} of {folder.root} since "
                    "it was opened. Open it again."
                ) from error
            raise

    def shards(self, split: str) -> list[Shard]:
        if split not in self.manifest.splits:
            spellings = (
                n for n in self.manifest.splits if (usual_split(n) or n) == usual_split(split)
            )
            split = next(spellings, split)
        return [shard for shard in self.manifest.shards if shard.split == split]

    def renumbered(self, stored: Any) -> Any:
        """Stored class ids as they are read. -1 stays."""
        return _lookup(self.class_ids)[stored]


@functools.lru_cache(maxsize=16)
def _lookup(class_ids: tuple[int, ...]) -> Array:
    return np.array([*class_ids, -1], np.int64)
