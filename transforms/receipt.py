"""What a shard's task tells the publishing step."""

from __future__ import annotations

import collections
import dataclasses
import functools

from ..dataset.errors import TensorshardError
from ..dataset.index import Entry
from ..dataset.manifest import Rejected, Shard
from ..dataset.schema import Schema
from .changes import Item, Tally
from .job import Job


@dataclasses.dataclass
class Receipt:
    """`class_counts` is the change in records per class id. `schema` has the sizes found."""

    plan_path: str
    target: int
    shard: Shard | None = None
    schema: Schema | None = None
    rejects: list[Rejected] = dataclasses.field(default_factory=list)
    tally: Tally = dataclasses.field(default_factory=Tally)
    notes: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    class_counts: collections.Counter[int] = dataclasses.field(default_factory=collections.Counter)
    refusal: TensorshardError | None = None

    def record(
        self,
        shard: Shard | None,
        entries: list[Entry],
        items: list[Item],
        rejects: list[Rejected],
        decoded: set[str],
        job: Job,
    ) -> None:
        """`entries` are all the shard's records; `items` the samples that this run attempted."""
        self.shard, self.rejects = shard, rejects
        self.schema = schema_of_entries(entries)
        for classes, count in collections.Counter(entry.classes for entry in entries).items():
            self.class_counts.update(dict.fromkeys(classes, count))
        by_key = {entry.key: entry for entry in entries}
        guarded = job.settings.append and not job.settings.rebuild
        notes: collections.Counter[tuple[str, ...]] = collections.Counter()
        self.tally.counts["attempted"] = len(items)
        for item in items:
            entry = by_key.get(item.key)
            if item.replaces and guarded and (entry is None or entry.digest != item.replaces):
                self.tally.count("reused names", item.key)
            if entry:
                self.tally.count("changed" if item.replaces else "added", item.key)
                notes[entry.notes] += 1
            elif item.replaces:
                self.tally.count("removed", item.key)
        self.tally.counts["written"] = len(decoded & by_key.keys())
        for together, records in notes.items():
            for text, _, times in (note.partition("=") for note in together):
                self.notes[text] += records * int(times or 1)


def schema_of_entries(entries: list[Entry]) -> Schema | None:
    schemas = [Schema.of(form) for form in {entry.form for entry in entries}]
    return functools.reduce(Schema.widened, schemas) if schemas else None
