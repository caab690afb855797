"""Makes the next version of a dataset exist. docs/architecture.md describes the protocol."""

from __future__ import annotations

import dataclasses
import datetime
import functools
import json
from typing import Any

import xxhash

from .errors import ConflictError, DataError, StorageError, TensorshardError
from .folder import DatasetFolder
from .leases import Lease
from .manifest import Manifest


@dataclasses.dataclass(frozen=True)
class Draft:
    """The version that one run prepares. `base_version` is the one that it builds on, or 0."""

    folder: DatasetFolder
    run: str
    base_version: int = 0

    @property
    def version(self) -> int:
        return self.base_version + 1

    @property
    def lease(self) -> Lease:
        return Lease(self.folder, self.run)

    def base(self) -> Manifest | None:
        if not self.base_version:
            return None
        try:
            return _cached_base(self)
        except DataError:
            self.check_not_overtaken()
            raise

    def index_folder(self, recipe: Any) -> str:
        """Shared by every attempt at this version with this recipe, so each finds the last's."""
        return f"index/{self.version:06}-{xxhash.xxh3_64_hexdigest(json.dumps(recipe).encode())}"

    def is_published(self) -> bool:
        """Whether the next version exists, and is this run's own."""
        try:
            return self.folder.manifest(self.version).run == self.run
        except (DataError, OSError, StorageError):
            return False

    def check_current(self) -> None:
        """For the start of a run, which may come long after its graph was built."""
        latest = self.folder.latest_version()
        if latest != self.base_version:
            raise ConflictError(
                f"{self.folder.root} reached version {latest} after this job was built, so the job "
                "published nothing. Start it anew. A built graph, such as a classic Dataflow "
                "template, can publish only once: schedule a Flex Template or the command."
            )

    def check_not_overtaken(self) -> None:
        latest = self.folder.latest_version()
        if latest != self.base_version:
            raise ConflictError(
                f"Another run published version {latest} of {self.folder.root} first, so this "
                "one published nothing. Run it again to add what is still missing."
            )

    def commit(self, manifest: Manifest) -> Manifest:
        """Creates the manifest if absent. A retry that finds its own has succeeded."""
        created = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        manifest = dataclasses.replace(
            manifest, version=self.version, run=self.run, created=created
        )
        path, base = self.folder.manifest_path(self.version), self.base()
        self.lease.hold()
        if self.is_published():
            return manifest
        self.check_not_overtaken()
        published = set(base.shards) if base else set()
        self.folder.check_shards([shard for shard in manifest.shards if shard not in published])
        self.folder.storage.create(path, manifest.to_bytes())
        if not self.is_published():
            self.check_not_overtaken()
            raise TensorshardError(f"{path} vanished when written.")
        return manifest


@functools.lru_cache(maxsize=2)
def _cached_base(draft: Draft) -> Manifest:
    return draft.folder.manifest(draft.base_version)
