"""Finds the records that `forget` was asked for, in every version and under every name."""

from __future__ import annotations

import collections
import dataclasses
import fnmatch
from collections.abc import Callable, Iterable, Iterator
from dataclasses import field

from ..errors import DamageError
from ..folder import DatasetFolder
from ..forgotten import Forgotten
from ..index import Entry
from ..manifest import Manifest
from ..marks import group_in_key, group_mark
from ..records import NO_DIGEST
from ..stored_records import StoredRecord, records_in


@dataclasses.dataclass(frozen=True)
class Request:
    """A pattern is a key, a glob, a folder, or a file whose rows are records."""

    patterns: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()

    def matching(self, key: str) -> list[str]:
        return [
            pattern
            for pattern in self.patterns
            if key == pattern
            or key.startswith((f"{pattern.rstrip('/')}/", f"{pattern}#"))
            or fnmatch.fnmatchcase(key, pattern)
        ]


@dataclasses.dataclass
class Selection:
    """`records` are those to erase, as the path of a shard and a key.

    `digests` has, for each pattern or group that matched, the digests of its records. `ungrouped`
    counts the records of which it is unknown whether they belong to a group that was asked for.
    """

    records: set[tuple[str, str]] = field(default_factory=set)
    entries: list[Entry] = field(default_factory=list)
    digests: dict[str, set[str]] = field(default_factory=lambda: collections.defaultdict(set))
    ungrouped: int = 0

    @property
    def keys(self) -> set[str]:
        return {key for _, key in self.records}


def every_record(
    folder: DatasetFolder, manifests: Iterable[Manifest]
) -> Iterator[tuple[Manifest, StoredRecord]]:
    """A shard that several versions share is read once, for the first of them."""
    seen = set()
    for manifest in manifests:
        shards = [shard for shard in manifest.shards if shard.index_path not in seen]
        seen |= {shard.index_path for shard in shards}
        try:
            for index in folder.indexes(shards):
                yield from ((manifest, record) for record in records_in(index))
        except DamageError as error:
            raise DamageError(
                f"Version {manifest.version} cannot be searched. {error} If it is not the latest, "
                "remove it with gc."
            ) from error


def select(
    folder: DatasetFolder, manifests: list[Manifest], request: Request, forgotten: Forgotten
) -> Selection:
    """`manifests` come newest first."""
    found, keys, grouped, ungrouped = Selection(), set(), set[str](), set[str]()
    # A row's number means another row in each version, so the newest version that has it decides.
    first_version: dict[str, int] = {}
    for manifest, record in every_record(folder, manifests):
        entry = record.entry
        asked = [
            each
            for name in {entry.key, entry.sample_key, entry.marks.sample} - {""}
            for each in request.matching(name)
        ]
        if by_position := manifest.options.get("rows"):
            asked = [
                pattern
                for pattern in asked
                if "#" not in pattern
                or (
                    first_version.setdefault(pattern, manifest.version) == manifest.version
                    and (
                        manifest is manifests[0]
                        or forgotten.mark("request", pattern) not in forgotten.requests
                    )
                )
            ]
        if request.groups:
            marks = _group_marks(entry, manifest)
            (grouped if marks else ungrouped).add(entry.key)
            asked += [
                group for group in request.groups if group_mark(group, manifest.salt) in marks
            ]
        for each in asked:
            found.digests[each].add(entry.digest)
        if not by_position and (asked or forgotten.has("key", entry.key)):
            keys |= {entry.key, entry.sample_key}
            found.digests[""] |= {entry.digest, entry.content or entry.digest}
    found.ungrouped = len(ungrouped - grouped - keys)

    digests = set().union(*found.digests.values()) - {NO_DIGEST}
    found.digests.pop("", None)
    keys |= _earlier_names(folder, manifests, keys, digests)

    def is_meant(entry: Entry, manifest: Manifest) -> bool:
        if manifest.options.get("rows"):
            return entry.digest in digests or forgotten.has("digest", entry.digest)
        return entry.key in keys or entry.sample_key in keys

    selected = select_where(folder, manifests, is_meant)
    return dataclasses.replace(found, records=selected.records, entries=selected.entries)


def select_where(
    folder: DatasetFolder, manifests: list[Manifest], is_meant: Callable[[Entry, Manifest], bool]
) -> Selection:
    found = [r for manifest, r in every_record(folder, manifests) if is_meant(r.entry, manifest)]
    return Selection({(r.path, r.entry.key) for r in found}, [r.entry for r in found])


def _group_marks(entry: Entry, manifest: Manifest) -> set[str]:
    in_key = group_in_key(entry.key, manifest.options.get("group_by"))
    return {entry.marks.group or group_mark(in_key, manifest.salt), entry.marks.patient} - {""}


def _earlier_names(
    folder: DatasetFolder, manifests: list[Manifest], keys: set[str], digests: set[str]
) -> set[str]:
    """The other keys of the same content, but for copies that stood beside it in one version."""
    holders: dict[str, list[tuple[str, str]]] = {}
    names, copies = set(), set()
    for manifest in manifests if keys else ():
        for shard in manifest.shards:
            if shard.path not in holders:
                index = folder.index(shard.index_path)
                # Blank tiles are alike in samples that have nothing to do with each other.
                pairs = zip(
                    index.keys,
                    index.contents if "piece" in index.marks and index.contents else index.digests,
                    strict=True,
                )
                holders[shard.path] = [pair for pair in pairs if pair[1] in digests]
        present = [pair for shard in manifest.shards for pair in holders[shard.path]]
        asked = {digest for key, digest in present if key in keys}
        names |= {key for key, _ in present}
        copies |= {key for key, digest in present if digest in asked}
    return names - copies
