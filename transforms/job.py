"""What every stage of one run needs to know. Its size does not depend on the data."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import json
import os
import pickle
import tempfile
from collections.abc import Mapping
from typing import Any

import xxhash

from ..dataset.errors import ConflictError, DataError, StorageError, TensorshardError, UsageError
from ..dataset.folder import DatasetFolder
from ..dataset.leases import Lease, new_run_id
from ..dataset.manifest import Manifest
from ..dataset.schema import Schema
from ..dataset.storage import Storage, is_remote, join, locate
from ..formats.source_file import Reading
from .settings import Settings


@dataclasses.dataclass(frozen=True)
class Execution:
    """How the runner is used. The default suits any runner that brings its own workers.

    `lanes` is the number of elements that start the graph, from which some runners take their
    parallelism. `pool_size` above 0 makes the write stage use that many local cores. `scratch`
    replaces the run's folder in the dataset as the place for passing files between stages.
    """

    lanes: int = 32
    pool_size: int = 0
    scratch: str | None = None
    launcher_waits: bool = False


@dataclasses.dataclass(frozen=True)
class Job:
    """One run against one dataset. `base_version` is the version that it builds on, or 0.

    A run that `publishes` no version cannot be overtaken by one that does.
    """

    folder: DatasetFolder
    settings: Settings
    execution: Execution
    run: str
    base_version: int = 0
    layout: str | None = None
    publishes: bool = True

    @classmethod
    def unopened(
        cls,
        destination: str | os.PathLike[str],
        settings: Settings | None = None,
        storage: Storage | None = None,
        execution: Execution | None = None,
    ) -> Job:
        """A first run on the destination, made without looking at it."""
        execution = execution or Execution()
        run = new_run_id(ends_with_process=execution.pool_size > 0)
        folder = DatasetFolder(locate(destination), storage or Storage())
        return cls(folder, settings or Settings(), execution, run)

    @classmethod
    def open(
        cls,
        destination: str | os.PathLike[str],
        settings: Settings | None = None,
        storage: Storage | None = None,
        execution: Execution | None = None,
    ) -> Job:
        """Reads the destination, and refuses options that would change its records."""
        job = cls.unopened(destination, settings, storage, execution)
        folder = job.folder
        folder.check_usable()
        job = dataclasses.replace(job, base_version=folder.latest_version())
        if (base := job.base) is None:
            return job
        settings = dataclasses.replace(job.settings, append=job.settings.append or base.append)
        if settings.rebuild:
            return dataclasses.replace(job, settings=settings)
        if "materialized" in base.options:
            raise UsageError(f"{folder.root} holds transformed records. Give a new folder as DST.")
        differences = settings.records.differences(base.options)
        differences += _schema_differences(settings.schema or Schema({}), base.schema)
        if differences:
            raise DataError(
                f"{folder.root} was built with other options: {'; '.join(differences)}. Repeat "
                "those options, or add --rebuild to make a new version from scratch."
            )
        return dataclasses.replace(job, settings=settings, layout=base.layout)

    @property
    def base(self) -> Manifest | None:
        if not self.base_version:
            return None
        try:
            return _manifest(self.folder, self.base_version, self.run)
        except DataError:
            self.check_not_overtaken()
            raise

    @property
    def contract(self) -> Manifest | None:
        """The version whose records, schema and class ids carry over."""
        return None if self.settings.rebuild else self.base

    @property
    def reading(self) -> Reading:
        return Reading(self.settings.records, self.folder.storage, self.settings.max_record_size)

    @property
    def lease(self) -> Lease:
        return Lease(self.folder, self.run)

    @property
    def spool_folder(self) -> str:
        """Where a shard is written first: for a local dataset, on its own file system."""
        if is_remote(self.folder.root):
            return self.execution.scratch or tempfile.gettempdir()
        return self.lease.path

    @property
    def index_folder(self) -> str:
        """Shared by every attempt at this version with these options, so each finds the last's."""
        recipe = [self.settings.records.to_json(), self.settings.rebuild]
        digest = xxhash.xxh3_64_hexdigest(json.dumps(recipe).encode())
        return f"index/{self.base_version + 1:06}-{digest}"

    def stash(self, value: Any) -> str:
        """Leaves a value for a later stage. Named by content, so a retry cannot change it."""
        data = pickle.dumps(value, 5)
        path = self._scratch_path(_stash_name(data))
        self._write_scratch(path, data)
        return path

    def fetch(self, path: str) -> Any:
        return _fetch(self.folder.storage, path)

    def fetch_shared(self, path: str) -> Any:
        """Like `fetch`, for a value that many tasks of a process read and none changes."""
        return _fetch_shared(self.folder.storage, path)

    def leave_outcome(self, outcome: Mapping[str, Any]) -> None:
        self._write_scratch(self._scratch_path("outcome.json"), json.dumps(dict(outcome)).encode())

    def read_outcome(self) -> dict[str, Any]:
        return dict(json.loads(self.folder.storage.read(self._scratch_path("outcome.json"))))

    def is_published(self) -> bool:
        """Whether the next version exists, and is this run's own."""
        try:
            return self.folder.manifest(self.base_version + 1).run == self.run
        except (DataError, OSError, StorageError):
            return False

    def check_not_overtaken(self) -> None:
        latest = self.folder.latest_version()
        if self.publishes and latest != self.base_version:
            raise ConflictError(
                f"Another run published version {latest} of {self.folder.root} first, so this "
                "one published nothing. Run it again to add what is still missing."
            )

    def _scratch_path(self, name: str) -> str:
        return join(self.execution.scratch or self.lease.path, name)

    def _write_scratch(self, path: str, data: bytes) -> None:
        if self.execution.scratch:
            # It is of no use once this process ends, so it need not be flushed to disk.
            with open(path, "wb") as file:
                file.write(data)
        else:
            self.folder.storage.write(path, data)


def _fetch(storage: Storage, path: str) -> Any:
    data = storage.read(path)
    # The name came through the graph, so only what this run stashed is ever unpickled.
    if not path.endswith(f"/{_stash_name(data)}"):
        raise TensorshardError(f"{path} changed during the run. Run the command again.")
    return pickle.loads(data)


_fetch_shared = functools.lru_cache(maxsize=2)(_fetch)


def _stash_name(data: bytes) -> str:
    return f"{hashlib.sha256(data).hexdigest()}.stash"


@functools.lru_cache(maxsize=2)
def _manifest(folder: DatasetFolder, version: int, _run: str) -> Manifest:
    return folder.manifest(version)


def _schema_differences(declared: Schema, published: Schema) -> list[str]:
    return [
        f"--schema makes {name} {feature}, where the dataset has {published.get(name, 'none')}"
        for name, feature in declared.items()
        if str(feature) != str(published.get(name))
    ]
