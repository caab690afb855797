"""What a shard's task tells the publishing step."""

from __future__ import annotations

import collections
import dataclasses
from dataclasses import field

from ..dataset.changes import Cases, Changes
from ..dataset.errors import TensorshardError
from ..dataset.index import Entry, class_counts_of, schema_of_entries
from ..dataset.manifest import Rejected, Shard
from ..dataset.notes import FrozenNotes
from ..dataset.schema import Schema
from .compare import ToWrite


@dataclasses.dataclass
class Receipt:
    """`class_counts` is the change in records per class id. `schema` has the sizes found."""

    plan_path: str
    number: int
    shard: Shard | None = None
    schema: Schema | None = None
    rejects: list[Rejected] = dataclasses.field(default_factory=list)
    attempted: int = 0
    written: int = 0
    changes: Changes = field(default_factory=Changes)
    reused_names: Cases = field(default_factory=Cases)
    notes: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    class_counts: collections.Counter[int] = dataclasses.field(default_factory=collections.Counter)
    refusal: TensorshardError | None = None

    def record(
        self,
        shard: Shard | None,
        entries: list[Entry],
        items: list[ToWrite],
        rejects: list[Rejected],
        decoded: set[str],
        guards_names: bool,
    ) -> None:
        """`entries` are all the shard's records; `items` the samples that this run attempted."""
        self.shard, self.rejects = shard, rejects
        self.schema = schema_of_entries(entries)
        self.class_counts.update(class_counts_of(entries))
        by_key = {entry.key: entry for entry in entries}
        notes: collections.Counter[FrozenNotes] = collections.Counter()
        self.attempted = len(items)
        for item in items:
            entry = by_key.get(item.key)
            if item.replaces and guards_names and (entry is None or entry.digest != item.replaces):
                self.reused_names.add(item.key)
            if entry:
                (self.changes.changed if item.replaces else self.changes.added).add(item.key)
                notes[entry.notes] += 1
            elif item.replaces:
                self.changes.removed.add(item.key)
        self.written = len(decoded & by_key.keys())
        for together, records in notes.items():
            for text, times in together:
                self.notes[text] += records * times
