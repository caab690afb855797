"""How the records of two versions differ. It reads indexes only."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .changes import Changes
from .folder import DatasetFolder
from .index import Entry
from .manifest import Manifest
from .records import NO_DIGEST
from .stored_records import RecordReader, StoredRecord, records_in


class Difference(NamedTuple):
    """One record, before and after. A side on which it does not exist is None."""

    old: StoredRecord | None
    new: StoredRecord | None
    relabelled: bool = False

    @property
    def key(self) -> str:
        return next(filter(None, (self.new, self.old))).entry.key

    @property
    def is_new_data(self) -> bool:
        """Whether the record was added or has other values, and was not only moved or renamed.

        Nor does it count that a record has gained or lost a column.
        """
        if not (self.old and self.new):
            return bool(self.new)
        old, new = self.old.entry, self.new.entry
        is_edited = old.key == new.key and 0 != old.crc != new.crc
        is_edited = is_edited and len(old.signature) == len(new.signature)
        return self.relabelled or is_edited or old.digest != new.digest

    def count_in(self, changes: Changes) -> None:
        for kind in self.kinds():
            getattr(changes, kind).add(self.key)

    def kinds(self) -> list[str]:
        """The fields of `Changes` under which it counts."""
        if not (self.old and self.new):
            return ["added" if self.new else "removed"]
        holds = {
            "changed": True,
            "relabelled": self.relabelled,
            "moved": self.old.split != self.new.split,
            "renamed": self.old.entry.key != self.new.entry.key,
        }
        return [kind for kind, is_so in holds.items() if is_so]


def changes_in(differences: Iterable[Difference]) -> Changes:
    changes = Changes()
    for difference in differences:
        difference.count_in(changes)
    return changes


def class_names_of(entry: Entry, classes: Sequence[str]) -> list[str]:
    return sorted({classes[number] for number in entry.classes})


def differences(folder: DatasetFolder, old: Manifest, new: Manifest) -> list[Difference]:
    """By key. A record that went and one of the same content that came are one, renamed."""
    common = min(len(old.classes), len(new.classes))
    shared = {shard.path for shard in old.shards} & {shard.path for shard in new.shards}
    if old.classes[:common] != new.classes[:common]:
        shared = set()
    before, after = (
        {
            record.entry.key: record
            for index in folder.indexes(s for s in manifest.shards if s.path not in shared)
            for record in records_in(index)
        }
        for manifest in (old, new)
    )
    found = []
    with RecordReader(folder, old.gzip) as was, RecordReader(folder, new.gzip) as now:
        for pair in _pairs(before, after):
            first, second = pair
            if not (first and second):
                found.append(Difference(*pair))
                continue
            relabelled = class_names_of(first.entry, old.classes) != class_names_of(
                second.entry, new.classes
            )
            if (
                relabelled
                or first.split != second.split
                or first.entry.digest != second.entry.digest
                or was.crc(first) != now.crc(second)
            ):
                found.append(Difference(first, second, relabelled))
    return sorted(found, key=lambda difference: difference.key)


def _pairs(
    before: dict[str, StoredRecord], after: dict[str, StoredRecord]
) -> Iterator[tuple[StoredRecord | None, StoredRecord | None]]:
    for key in before.keys() & after.keys():
        if before[key].entry.digest == after[key].entry.digest:
            yield before.pop(key), after.pop(key)
    by_digest = collections.defaultdict(list)
    for key in sorted(before, reverse=True):
        if before[key].entry.digest != NO_DIGEST:
            by_digest[before[key].entry.digest].append(key)
    for key in sorted(after):
        if twins := by_digest[after[key].entry.digest]:
            yield before.pop(twins.pop()), after.pop(key)
    for key in before.keys() | after.keys():
        yield before.get(key), after.get(key)
