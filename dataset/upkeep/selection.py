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
from .lineage import Held, Lineage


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
            if manifest.version == folder.latest_version():
                raise
            raise DamageError(
                f"Version {manifest.version} has a damaged or missing index, so it cannot be "
                f"searched. Remove it with gc --keep {folder.latest_version() - manifest.version}, "
                f"after any tag on it."
            ) from error


def select(
    folder: DatasetFolder, manifests: list[Manifest], request: Request, forgotten: Forgotten
) -> Selection:
    """`manifests` come newest first."""
    found, grouped, ungrouped = Selection(), set[str](), set[str]()
    given: set[Held] = set()
    # A key may mean another sample in each version, so the newest version that has it decides.
    first_version: dict[str, int] = {}

    def decides(pattern: str, manifest: Manifest) -> bool:
        is_repeated = forgotten.mark("request", pattern) in forgotten.requests
        return first_version.setdefault(pattern, manifest.version) == manifest.version and (
            manifest is manifests[0] or not is_repeated
        )

    for manifest, record in every_record(folder, manifests):
        entry, by_position = record.entry, manifest.options.get("rows")
        names = {entry.key, entry.sample_key, entry.marks.sample} - {""}
        asked = [
            pattern
            for name in names
            for pattern in request.matching(name)
            if not (pattern in names or (by_position and "#" in pattern))
            or decides(pattern, manifest)
        ]
        if request.groups:
            marks = _group_marks(entry, manifest)
            (grouped if marks else ungrouped).add(entry.key)
            asked += [
                group for group in request.groups if group_mark(group, manifest.salt) in marks
            ]
        for each in asked:
            found.digests[each].add(entry.digest)
        if not by_position and (asked or forgotten.has_record(entry.key, entry.digest)):
            given.add((record.path, entry.sample_key))

    digests = set().union(*found.digests.values()) - {NO_DIGEST}
    held = Lineage(folder, manifests).of(given)

    def is_meant(record: StoredRecord, manifest: Manifest) -> bool:
        entry = record.entry
        if manifest.options.get("rows"):
            return entry.digest in digests or forgotten.has("digest", entry.digest)
        return (record.path, entry.sample_key) in held

    selected = select_where(folder, manifests, is_meant)
    for entry in selected.entries:
        for pattern in request.matching(entry.key):
            found.digests[pattern].add(entry.digest)
    selected.digests, selected.ungrouped = found.digests, len(ungrouped - grouped - selected.keys)
    return selected


def select_where(
    folder: DatasetFolder,
    manifests: list[Manifest],
    is_meant: Callable[[StoredRecord, Manifest], bool],
) -> Selection:
    found = [r for manifest, r in every_record(folder, manifests) if is_meant(r, manifest)]
    return Selection({(r.path, r.entry.key) for r in found}, [r.entry for r in found])


def _group_marks(entry: Entry, manifest: Manifest) -> set[str]:
    in_key = group_in_key(entry.key, manifest.options.get("group_by"))
    return {entry.marks.group or group_mark(in_key, manifest.salt), entry.marks.patient} - {""}
