"""The index of a shard: where each record lies, and what it was made from."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import json
from collections import Counter
from typing import Any, NamedTuple

from isal import igzip

from .errors import SampleError
from .notes import FrozenNotes
from .schema import Form, Schema


class Entry(NamedTuple):
    """One record. `digest` covers its tensors and pictures; `notes` name what conversion did."""

    key: str
    fingerprint: str
    length: int
    digest: str
    classes: tuple[int, ...]
    form: Form
    notes: FrozenNotes


@dataclasses.dataclass
class Index:
    """Columns with one item per record, as stored. `shard` describes the indexed file.

    `class_list` is a digest of the class list that the ids in `classes` refer to.
    """

    shard: dict[str, Any]
    class_list: str
    keys: list[str]
    fingerprints: list[str]
    offsets: list[int]
    lengths: list[int]
    digests: list[str]
    classes: list[list[int]]
    traits: list[int]
    trait_table: list[Any]

    @classmethod
    def of(
        cls, shard: dict[str, Any], class_list: str, entries: list[Entry], first_offset: int
    ) -> Index:
        keys, fingerprints, lengths, digests, classes, forms, notes = map(
            list, zip(*entries, strict=True)
        )
        table: dict[Any, int] = {}
        traits = [table.setdefault(pair, len(table)) for pair in zip(forms, notes, strict=True)]
        offsets = list(itertools.accumulate(lengths[:-1], initial=first_offset))
        return cls(
            shard,
            class_list,
            keys,
            fingerprints,
            offsets,
            lengths,
            digests,
            classes,
            traits,
            [(form, list(map(_note_to_json, notes))) for form, notes in table],
        )

    def entries(self) -> list[Entry]:
        table = [
            (
                tuple((name, kind, dtype, tuple(shape)) for name, kind, dtype, shape in form),
                tuple(map(_note_from_json, notes)),
            )
            for form, notes in self.trait_table
        ]
        columns = (
            self.keys,
            self.fingerprints,
            self.lengths,
            self.digests,
            self.classes,
            self.traits,
        )
        return [
            Entry(key, fingerprint, length, digest, tuple(classes), *table[trait])
            for key, fingerprint, length, digest, classes, trait in zip(*columns, strict=True)
        ]

    def fits(self, schema: Schema) -> bool:
        try:
            for form, _ in self.trait_table:
                schema.check(form)
        except SampleError:
            return False
        return True

    def to_bytes(self) -> bytes:
        return bytes(
            igzip.compress(json.dumps(vars(self), separators=(",", ":")).encode(), mtime=0)
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> Index:
        fields = json.loads(igzip.decompress(data))
        return cls(**{field.name: fields[field.name] for field in dataclasses.fields(cls)})


def _note_to_json(note: tuple[str, int]) -> str:
    return note[0] if note[1] == 1 else f"{note[0]}={note[1]}"


def _note_from_json(stored: str) -> tuple[str, int]:
    text, _, times = stored.partition("=")
    return text, int(times or 1)


def schema_of_entries(entries: list[Entry]) -> Schema | None:
    schemas = [Schema.of(form) for form in {entry.form for entry in entries}]
    return functools.reduce(Schema.widened, schemas) if schemas else None


def class_counts_of(entries: list[Entry]) -> Counter[int]:
    """The number of records that hold each class id."""
    counts: Counter[int] = Counter()
    for classes, count in Counter(entry.classes for entry in entries).items():
        counts.update(dict.fromkeys(classes, count))
    return counts
