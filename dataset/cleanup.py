"""Removes old versions, and the files that no kept version needs."""

from __future__ import annotations

import dataclasses
import re

from .errors import UsageError
from .folder import DatasetFolder
from .leases import Lease, new_run_id, survey_runs
from .stored_transforms import stored_transforms

# Only names that tensorshard itself makes are ever removed.
_OWN_FILE = re.compile(
    r"shards/[^/]+/[0-9a-f]{32}\.tfrecord(\.gz)?"
    r"|index/\d{6,}-[0-9a-f]{16}/[0-9a-f]{32}\.json\.gz"
    r"|rejects/[0-9a-f]{32}\.jsonl"
    r"|transforms/[^/]+/fit-[0-9a-f]{16}/.+"
    r"|(.+/)?\.partial-[0-9a-f]{16}"
)


@dataclasses.dataclass
class Cleanup:
    """What was removed. If `waiting_for` names runs under way, nothing was."""

    versions: list[int] = dataclasses.field(default_factory=list)
    files: int = 0
    size: int = 0
    waiting_for: list[str] = dataclasses.field(default_factory=list)


def collect_garbage(folder: DatasetFolder, keep: int, own_run: str = "") -> Cleanup:
    if keep < 1:
        raise UsageError("--keep must be at least 1: the latest version is never removed.")
    if not folder.exists():
        folder.manifest()
    if not any(_garbage(folder, keep)) and not survey_runs(folder)[1]:
        return Cleanup()
    lease = Lease(folder, new_run_id("gc", ends_with_process=True))
    try:
        lease.hold()
        lease.remove_dead_runs()
        others = [run for run in survey_runs(folder)[0] if run not in (lease.run, own_run)]
        if others:
            return Cleanup(waiting_for=others)
        versions, files = _garbage(folder, keep)
        # Manifests go first, so that no version is ever visible without its files.
        for path in [*map(folder.manifest_path, versions), *map(folder.path, files)]:
            lease.hold()
            folder.storage.delete(path)
        for fit in {"/".join(name.split("/")[:3]) for name in files if "/fit-" in name}:
            folder.storage.delete_tree(folder.path(fit))
        return Cleanup(versions, len(files), sum(files.values()))
    finally:
        lease.release()


def _garbage(folder: DatasetFolder, keep: int) -> tuple[list[int], dict[str, int]]:
    """The versions to drop, and the size of each file that the others do not need."""
    versions = folder.versions()
    needed = {file for version in versions[-keep:] for file in folder.manifest(version).files()}
    fits = tuple(f"{transform.path}/" for transform in stored_transforms(folder).values())
    files = {
        file.name: file.size
        for file in folder.storage.walk(folder.root)
        if _OWN_FILE.fullmatch(file.name)
        and file.name not in needed
        and not file.name.startswith((*fits, ".runs/"))
    }
    return versions[:-keep], dict(sorted(files.items()))
