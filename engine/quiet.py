"""Sees from names, sizes and times alone that a run would find nothing to do.

Annotations, DICOM headers and archives then stay unopened. A run that leaves nothing open notes
one digest of its source and options, and one of the dataset's own files.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import marshal
import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import xxhash

from ..dataset.commit import Draft
from ..dataset.errors import DataError, StorageError
from ..dataset.findings import Findings
from ..dataset.folder import DatasetFolder
from ..dataset.manifest import Manifest, Rejected
from ..dataset.storage import in_threads, is_remote, parent
from ..options.folders import installed_folders
from ..sources.annotations.yolo import Yolo
from ..sources.archives.names import ARCHIVE_NAME
from ..sources.folders.source import FolderSource
from ..sources.listing import ListingFacts
from ..sources.tree import Folder, Tree, is_clutter
from .inputs import Inputs
from .job import Job
from .processes import Workers
from .summary import Summary

_NOTE = "runs/quiet"
# Findings about the step from one version to the next, which a further run does not repeat.
_OF_A_CHANGE = ("moved", "class-vanished", "classes-renumbered", "annotations-lost")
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
_FILES_WORTH_PROCESSES = 20_000


def source_digest(inputs: Inputs) -> str:
    """Empty where a listing would not show all that the run depends on."""
    job, source, companions = inputs
    options = job.settings
    if (
        not isinstance(source, FolderSource)
        or options.check_content
        or options.dry_run
        or options.rebuild
    ):
        return ""
    try:
        trees = _trees_read(source.tree, job)
        is_large = job.base is None or job.base.records >= _FILES_WORTH_PROCESSES
        listed = [
            _tree_digest(tree, Workers(job.reading), job.execution.local_cores * is_large)
            for tree in trees
        ]
    except (DataError, OSError, StorageError):
        return ""
    settled = [each.settled() for each in companions.values()]
    return _digest(
        [
            source.tree.root,
            source.tree.pattern,
            listed,
            repr((options, settled, job.recipe.missed)),
            _own_code(),
        ]
    )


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


def _tree_digest(tree: Tree, workers: Workers, cores: int) -> list[str]:
    digests, level = [], [Folder()]
    while level:
        if cores > 1 and len(level) > 1 and not is_remote(tree.root):
            size = min(-(-len(level) // (4 * cores)), 1000)
            batches = (level[start : start + size] for start in range(0, len(level), size))
            found = [
                each
                for batch in in_threads(
                    lambda batch: workers.call(partial(_folders_digests, tree), batch),
                    batches,
                    cores,
                )
                for each in batch
            ]
        else:
            found = _folders_digests(tree, level)
        digests += [digest for digest, _ in found]
        level = [folder for _, folders in found for folder in folders]
    return digests


def _folders_digests(tree: Tree, folders: Sequence[Folder]) -> list[tuple[str, list[Folder]]]:
    def one(folder: Folder) -> tuple[str, list[Folder]]:
        files, below, clutter = tree.contents(folder)
        return _digest((folder.path, clutter, [file[:3] for file in files])), below

    return list(tree.storage.map(one, folders, tree.root))


def _own_code() -> list[Any]:
    """Another release may read the same files otherwise."""
    return [
        (name, os.stat(os.path.join(folder, name)).st_mtime_ns)
        for root in installed_folders()
        for folder, _, names in sorted(os.walk(root))
        for name in sorted(names)
        if name.endswith(".py")
    ]


def _digest(value: Any) -> str:
    # This version of marshal writes equal values alike, whether or not they are the same object.
    return xxhash.xxh3_128_hexdigest(marshal.dumps(value, 2))


def _dataset_digest(folder: DatasetFolder) -> str:
    files = (
        file
        for name in folder.storage.names_in(folder.root)
        if name not in ("runs", ".runs")
        for file in folder.storage.walk(folder.path(name))
    )
    return _digest(sorted(file[:3] for file in files))


def note_if_settled(
    digest: str,
    draft: Draft,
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
                "dataset": _dataset_digest(draft.folder),
                "ignored": summary.ignored,
                "forgotten": summary.forgotten,
            }
            draft.folder.write_json(_NOTE, note)


def quiet_summary(digest: str, inputs: Inputs) -> Summary | None:
    """What the run would report, if all is as the last one left it."""
    job = inputs.job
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
            ignored=note["ignored"], forgotten=note["forgotten"], recipe=job.recipe.found or {}
        )
    except (OSError, ValueError, KeyError, TypeError):
        return None
    summary.describe(base)
    findings = Findings.from_json(
        {code: cases for code, cases in (base.findings or {}).items() if code not in _OF_A_CHANGE}
    )
    summary.report(findings, findings, job.settings.accept)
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
