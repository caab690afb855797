"""Sees from names, sizes and times alone that a run would find nothing to do.

Annotations, DICOM headers and archives then stay unopened. A run that leaves nothing open notes
one digest of its source and options, and one of the dataset's own files.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
from functools import partial
from typing import Any

import xxhash

from ...dataset.commit import PendingVersion
from ...dataset.errors import DataError, StorageError
from ...dataset.findings import Findings
from ...dataset.findings.runs import ABOUT_A_CHANGE
from ...dataset.folder import DatasetFolder
from ...dataset.manifest import Manifest, Rejected
from ...dataset.storage import is_remote, parent
from ...options.folders import installed_folders
from ...sources.annotations.yolo import Yolo
from ...sources.archives.names import ARCHIVE_NAME
from ...sources.listers.dataset import DatasetSource
from ...sources.listers.folder import FolderSource
from ...sources.model.listing import ListingFacts
from ...sources.walking.digest import digest_of, folder_digest
from ...sources.walking.remembered_tree import RememberedTree
from ...sources.walking.tree import Folder, Tree, is_clutter
from ..core.summary import Summary
from ..workers.cores import LARGE_FROM_FILES, Cores
from .inputs import Inputs
from .job import Job

_NOTE = "runs/quiet"
# Rejects that follow from names and from files that were read whole. Others may pass by themselves.
_LASTING = frozenset(
    {
        "misplaced",
        "no mask",
        "not annotated",
        "duplicate",
        "empty cell",
        "bad cell",
        "bad row",
        "ambiguous name",
        "repeated slices",
        "missing part",
        "no group",
    }
)


def surveyed(inputs: Inputs) -> Inputs:
    """For a local run. Its job learns the source's digest, and whether the source is large.

    There is no digest where a listing would not show all that the run depends on.
    """
    job, source, joined_inputs = inputs
    options, files, digest = job.settings, job.base.records if job.base else 0, ""
    is_comparable = options.policy.keeps_records and not (options.check_content or options.dry_run)
    if isinstance(source, FolderSource) and (is_comparable or not is_remote(source.tree.root)):
        if source.lists_plain_files and job.execution.scratch:
            tree = RememberedTree(**vars(source.tree), scratch=job.execution.scratch)
            source = dataclasses.replace(source, tree=tree)
        cores = _sized(job, LARGE_FROM_FILES).cores
        with contextlib.suppress(DataError, OSError, StorageError):
            listed = [_folder_digests(tree, cores, files) for tree in _trees_read(source.tree, job)]
            files = max(files, sum(count for _, count in listed[0]))
            settled = [each.settled() for each in joined_inputs.values()]
            stated = repr((options, job.to_remember, settled, job.recipe.missed))
            digest = digest_of([source.tree.root, source.tree.pattern, listed, stated, _own_code()])
    elif isinstance(source, DatasetSource):
        # Shards and indexes are named by their content.
        files = max(files, source.manifest.records)
        stated = repr((job.given_settings, job.to_remember))
        state = repr((source.manifest, source.forgotten.digest, stated))
        digest = digest_of([source.folder.root, state, _own_code()])
    if job.base and not options.policy.keeps_records:
        # A rebuild matches every sample with its record, which takes several times as long.
        files *= 4
    job = dataclasses.replace(_sized(job, files), source_digest=digest * is_comparable)
    return Inputs(job, source, joined_inputs)


def _sized(job: Job, files: int) -> Job:
    if files < LARGE_FROM_FILES:
        return job
    execution = dataclasses.replace(job.execution, is_large=True, tasks=job.execution.local_cores)
    return dataclasses.replace(job, execution=execution)


def _trees_read(source: Tree, job: Job) -> list[Tree]:
    """With each archive as the one file that it is."""
    options, storage = job.settings, job.folder.storage
    own = (
        Tree.of_file(source.root, storage)
        if storage.is_archive(source.root)
        else dataclasses.replace(source, storage=storage, pattern=_outside_archives(source))
    )
    trees = [own]
    for place in filter(
        None, (options.annotations, options.masks, *(path for _, path in options.table))
    ):
        is_hidden = any(map(is_clutter, filter(None, place.removeprefix(source.root).split("/"))))
        is_inside = (
            f"{place}/".startswith(f"{source.root}/")
            and source.pattern == ("**",)
            and place != options.masks
            and not is_hidden
        )
        if not is_inside:
            is_file = storage.size(place) is not None
            # data.yaml stands for the annotations in its folder.
            trees.append(
                Tree.of_file(place, storage)
                if is_file and not Yolo.is_legend(place)
                else Tree.of(parent(place) if is_file else place, storage, (job.folder.root,))
            )
    if options.containers:
        trees += [Tree(each, storage, ("*.pbtxt",)) for each in (own.root, parent(own.root))]
    return trees


def _outside_archives(tree: Tree) -> tuple[str, ...]:
    """A glob that names archives was made to reach into them."""
    return (
        tree.pattern[:-1]
        if len(tree.pattern) > 1
        and tree.pattern[-1] == "**"
        and ARCHIVE_NAME.search(tree.pattern[-2])
        else tree.pattern
    )


def _folder_digests(tree: Tree, cores: Cores, expected: int) -> list[tuple[str, int]]:
    """With the number of files in each. Other cores help once the tree is known to be large."""
    digests, level, look, seen = [], [Folder()], partial(folder_digest, tree), 0
    while level:
        is_small = max(expected, seen) < LARGE_FROM_FILES and not is_remote(tree.root)
        taken = 1 if is_small else len(level)
        folders, level[:taken] = level[:taken], []
        for digest, below in cores.map(look, folders, tree.root, takes_part=True):
            digests.append(digest)
            level += below
            seen += digest[1]
    return digests


def _own_code() -> list[Any]:
    """Another release may read the same files otherwise."""
    return [
        (name, os.stat(os.path.join(folder, name)).st_mtime_ns)
        for root in installed_folders()
        for folder, _, names in sorted(os.walk(root))
        for name in sorted(names)
        if name.endswith(".py")
    ]


def _dataset_digest(folder: DatasetFolder) -> str:
    files = (
        file
        for name in folder.storage.names_in(folder.root)
        if name not in ("runs", ".runs")
        for file in folder.storage.walk(folder.path(name))
    )
    return digest_of(sorted(file[:3] for file in files))


def note_if_unchanged(
    digest: str,
    pending: PendingVersion,
    summary: Summary,
    facts: ListingFacts,
    rejects: list[Rejected],
) -> None:
    """For the end of a run that succeeded."""
    is_open = any(
        each.retry or not each.fingerprint for each in rejects if each.cause not in _LASTING
    )
    is_untidy = any(each["code"] == "not-cleaned" for each in summary.findings)
    if digest and not (is_open or is_untidy or summary.waiting or facts.names_files):
        with contextlib.suppress(OSError, StorageError):
            note = {
                "source": digest,
                "version": summary.version,
                "dataset": _dataset_digest(pending.folder),
                "ignored": summary.ignored,
                "forgotten": summary.forgotten,
            }
            pending.folder.write_json(_NOTE, note)


def quiet_summary(inputs: Inputs) -> Summary | None:
    """What the run would report, if all is as the last one left it."""
    job, digest = inputs.job, inputs.job.source_digest
    if not digest or (base := job.base) is None:
        return None
    try:
        note = json.loads(job.folder.storage.read(job.folder.path(_NOTE)))
        if (
            (note["source"], note["version"]) != (digest, base.version)
            or note["dataset"] != _dataset_digest(job.folder)
            or not _are_indexes_whole(job.folder, base)
        ):
            return None
        summary = Summary(
            ignored=note["ignored"], forgotten=note["forgotten"], recipe=job.recipe.found
        )
    except (OSError, ValueError, KeyError, TypeError):
        return None
    summary.describe(base)
    findings = Findings.from_json(
        {code: cases for code, cases in (base.findings or {}).items() if code not in ABOUT_A_CHANGE}
    )
    summary.report(findings, findings, job.settings.accepted)
    return summary


def _are_indexes_whole(folder: DatasetFolder, manifest: Manifest) -> bool:
    """Each is named by its checksum."""
    paths = [shard.index_path for shard in manifest.shards]
    checksums = folder.storage.map(
        lambda path: xxhash.xxh3_128_hexdigest(folder.storage.read(folder.path(path))),
        paths,
        folder.root,
    )
    return all(
        path.endswith(f"/{checksum}.json.gz")
        for path, checksum in zip(paths, checksums, strict=True)
    )
