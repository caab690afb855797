"""The index of a shard: where each record lies, and what it was made from."""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
import xxhash
from isal import igzip
from msgspec.structs import astuple, replace

from .errors import SampleError
from .id_hashes import NO_ID_HASHES, IdHashes, joint_digest, sample_ids
from .measures import MEASURES, Measures, joint_measures
from .notes import FrozenNotes
from .old_formats import upgraded_index
from .provenance import Provenance
from .schema import Schema, Signature


class Entry(msgspec.Struct, frozen=True, gc=False):
    """One record. `digest` covers its tensors and pictures; `notes` name what conversion did.

    `crc` is that of the whole record. `content` is a hash of its sample's files, and `extras` of
    its masks and boxes or, for a row, of its other values. `sample_id` outlasts all of these.
    `values` repeats the scalars of a large record, as `index_values.py` packs them.
    `provenance`, and the `stamp` of a sample's first record, say what its values were made from.
    """

    key: str
    fingerprint: str
    length: int
    digest: str
    classes: tuple[int, ...]
    signature: Signature
    notes: FrozenNotes
    crc: int = 0
    content: str = ""
    extras: str = ""
    measures: Measures = {}
    id_hashes: IdHashes = NO_ID_HASHES
    sample_id: str = ""
    values: str = ""
    stamp: str = ""
    provenance: Provenance | None = None

    @property
    def sample_key(self) -> str:
        return self.key[: -len(self.id_hashes.piece) - 1] if self.id_hashes.piece else self.key


class SharedMetadata(NamedTuple):
    """What many records of a shard share, and so is stored once."""

    signature: Signature
    notes: FrozenNotes


class Index(msgspec.Struct, forbid_unknown_fields=True):
    """Columns with one item per record, as stored. `shard` describes the indexed file.

    `class_list` is a digest of the class list that the ids in `classes` refer to. A column
    that would hold nothing but blanks is empty. `provenances` point into `provenance_table`.
    """

    shard: dict[str, Any]
    class_list: str
    keys: list[str]
    fingerprints: list[str]
    offsets: list[int]
    lengths: list[int]
    digests: list[str]
    classes: list[tuple[int, ...]]
    traits: list[int]
    trait_table: list[SharedMetadata]
    ids: list[str]
    crcs: list[int] = []
    contents: list[str] = []
    extras: list[str] = []
    id_hashes: dict[str, list[str]] = msgspec.field(default={}, name="marks")
    measures: dict[str, list[Any]] = {}
    values: list[str] = []
    stamps: list[str] = []
    provenances: list[int] = []
    provenance_table: list[Provenance | None] = []

    @classmethod
    def of(
        cls,
        shard: dict[str, Any],
        class_list: str,
        entries: list[Entry],
        first_offset: int,
        version: int = 0,
    ) -> Index:
        """Samples that have no id get one, as having entered with this `version`."""

        def column(name: str, is_optional: bool = False) -> list[Any]:
            values = list(map(operator.attrgetter(name), entries))
            return values if not is_optional or any(values) else []

        ids, lengths, id_hashes = (
            column("sample_id"),
            column("length"),
            _id_hash_columns(column("id_hashes")),
        )
        if not all(ids):
            new_ids = sample_ids(version, column("sample_key" if "piece" in id_hashes else "key"))
            ids = [own or new for own, new in zip(ids, new_ids, strict=True)]
        table: dict[SharedMetadata, int] = {}
        traits: list[int] = []
        # Neighbours mostly share one signature, which is then hashed once.
        for pair, run in itertools.groupby(entries, operator.attrgetter("signature", "notes")):
            traits += [table.setdefault(SharedMetadata(*pair), len(table))] * len(list(run))
        known: dict[Provenance | None, int] = {}
        provenances: list[int] = []
        for each, same in itertools.groupby(column("provenance", is_optional=True)):
            provenances += [known.setdefault(each, len(known))] * len(list(same))
        measures = {name: [each.measures.get(name) for each in entries] for name in MEASURES}
        return cls(
            shard,
            class_list,
            column("key"),
            column("fingerprint"),
            list(itertools.accumulate(lengths[:-1], initial=first_offset)),
            lengths,
            column("digest"),
            column("classes"),
            traits,
            list(table),
            ids,
            column("crc", is_optional=True),
            column("content", is_optional=True),
            column("extras", is_optional=True),
            id_hashes,
            {n: each for n, each in measures.items() if each.count(None) < len(each)},
            column("values", is_optional=True),
            column("stamp", is_optional=True),
            provenances if len(known) > 1 else [],
            list(known),
        )

    def entries(self, positions: Iterable[int] | None = None) -> list[Entry]:
        crcs, id_hashes = self.crcs or [0] * len(self.keys), self.all_id_hashes()
        contents, extras, values = map(self.filled, (self.contents, self.extras, self.values))
        stamps, provenances = self.filled(self.stamps), self.all_provenances()
        return [
            Entry(
                self.keys[i],
                self.fingerprints[i],
                self.lengths[i],
                self.digests[i],
                self.classes[i],
                *self.trait_table[self.traits[i]],
                crcs[i],
                contents[i],
                extras[i],
                {name: each[i] for name, each in self.measures.items() if each[i] is not None},
                id_hashes[i],
                self.ids[i],
                values[i],
                stamps[i],
                provenances[i],
            )
            for i in (range(len(self.keys)) if positions is None else positions)
        ]

    def by_sample(self) -> Index:
        """With one entry for all the records of a sample, which follow each other in the shard.

        Its `piece` is their number.
        """
        if "piece" not in self.id_hashes:
            return self
        entries = entries_by_sample(self.entries())
        return Index.of(self.shard, self.class_list, entries, self.offsets[0])

    def filled(self, column: list[str] | None) -> list[str]:
        return column or [""] * len(self.keys)

    def all_provenances(self) -> list[Provenance | None]:
        table = self.provenance_table or [None]
        return [table[each] for each in self.provenances] or table[:1] * len(self.keys)

    def all_id_hashes(self) -> list[IdHashes]:
        if not self.id_hashes:
            return [NO_ID_HASHES] * len(self.keys)
        return list(
            map(IdHashes, *(self.filled(self.id_hashes.get(name)) for name in IdHashes._fields))
        )

    def fits(self, schema: Schema) -> bool:
        try:
            for trait in self.trait_table:
                schema.check(trait.signature)
        except SampleError:
            return False
        return True

    def to_bytes(self) -> bytes:
        named = zip(self.__struct_encode_fields__, astuple(self), strict=True)
        fields = {
            name: msgspec.Raw(_as_json(value, may_hold_floats=name in ("trait_table", "measures")))
            for name, value in named
            if value not in ([], {})
        }
        return bytes(igzip.compress(msgspec.json.encode(fields), mtime=0))

    @classmethod
    def from_bytes(cls, data: bytes) -> Index:
        """Raises ValueError for an unknown field, or a value of another type."""
        text = igzip.decompress(data)
        try:
            index = msgspec.json.decode(text, type=cls)
        except msgspec.DecodeError:
            # It may be of an old format, or hold NaN or a file name that is not UTF-8.
            index = msgspec.convert(upgraded_index(json.loads(text)), cls)
        if unknown := (index.id_hashes.keys() - IdHashes._fields) | (
            index.measures.keys() - MEASURES
        ):
            raise ValueError(f"the column {min(unknown)!r} is unknown")
        if not set(index.provenances) <= set(range(len(index.provenance_table))):
            raise ValueError("the column 'provenances' points past its table")
        for name, column in index.measures.items():
            if not set(map(type, column)) <= {MEASURES[name].kind, type(None)}:
                raise ValueError(f"the column {name!r} has values of another type")
        return index


def _as_json(value: Any, may_hold_floats: bool) -> bytes:
    """msgspec is several times faster, but has no NaN, and no file names that are not UTF-8."""
    with contextlib.suppress(UnicodeEncodeError):
        if not may_hold_floats and (text := msgspec.json.encode(value)).isascii():
            return text
    return json.dumps(value, separators=(",", ":")).encode()


def class_list_digest(classes: Sequence[str]) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(list(classes)).encode())


def _id_hash_columns(id_hashes: list[IdHashes]) -> dict[str, list[str]]:
    if id_hashes.count(NO_ID_HASHES) == len(id_hashes):
        return {}
    columns = zip(IdHashes._fields, zip(*id_hashes, strict=True), strict=True)
    return {name: list(column) for name, column in columns if any(column)}


def schema_of_entries(entries: list[Entry]) -> Schema | None:
    runs = itertools.groupby(map(operator.attrgetter("signature"), entries))
    schemas = [Schema.of(signature) for signature in {signature for signature, _ in runs}]
    return functools.reduce(Schema.widened, schemas) if schemas else None


def class_counts_of(entries: list[Entry]) -> Counter[int]:
    """The number of records that hold each class id."""
    counts: Counter[int] = Counter()
    for classes, count in Counter(entry.classes for entry in entries).items():
        counts.update(dict.fromkeys(classes, count))
    return counts


def entries_by_sample(entries: list[Entry]) -> list[Entry]:
    """One for all the records of each sample, which follow each other. `piece` is their number."""
    runs = itertools.groupby(entries, lambda entry: entry.sample_key)
    return [_as_one(list(run)) for _, run in runs]


def _as_one(run: list[Entry]) -> Entry:
    first = run[0]
    if not first.id_hashes.piece:
        return first
    return replace(
        first,
        key=first.sample_key,
        length=sum(each.length for each in run),
        digest=joint_digest([each.digest for each in run]),
        measures=joint_measures([each.measures for each in run]),
        classes=tuple(dict.fromkeys(number for each in run for number in each.classes)),
        id_hashes=first.id_hashes._replace(piece=str(len(run))),
    )
