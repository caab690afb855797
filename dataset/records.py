"""Turns values into the bytes that a shard stores for one record, and back."""

from __future__ import annotations

import dataclasses
import functools
import math
import pickle
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import xxhash
from isal import isal_zlib
from msgspec.structs import replace

from . import framing
from .features import KINDS, Feature, feature_of, signature_of
from .id_hashes import NO_ID_HASHES, IdHashes
from .index import Entry
from .index_values import indexed_names, packed_values
from .measures import Measures
from .notes import NO_NOTES, FrozenNotes
from .protos import wire
from .protos.wire import Buffer
from .provenance import Provenance
from .roles import DETAILS, role_of
from .schema import Schema, Signature
from .tensor_headers import Headers, TensorType

# Below this, copying a record into one piece is cheaper than handling its parts.
_JOIN_BELOW = 16 * 1024
_MANY = 16
# A last, stored deflate block. It gives its text back only where a block can begin.
_PROBE_TEXT = b"edge"
_PROBE = b"\x01\x04\x00\xfb\xff" + _PROBE_TEXT
# The digest of a record without tensors, which says nothing of its content.
NO_DIGEST = xxhash.xxh3_64_hexdigest(b"")


class Record(msgspec.Struct, frozen=True, gc=False):
    """A checked sample's values, `key` among them, ready to encode.

    `roles` are those of the features that went through the steps. `digest` is given where known.
    """

    values: Mapping[str, Any]
    signature: Signature
    fingerprint: str = ""
    classes: tuple[int, ...] = ()
    content: str = ""
    measures: Measures = {}
    extras: str = ""
    notes: FrozenNotes = NO_NOTES
    roles: tuple[tuple[str, str], ...] = ()
    piece: str = ""
    # The options that found something to act on.
    applied: Collection[str] = ()
    stamp: str = ""
    provenance: Provenance | None = None
    digest: str = ""

    @property
    def tensor_types(self) -> tuple[TensorType, ...]:
        return tensor_types_of(self.signature)


def signature_of_values(values: Mapping[str, Any]) -> Signature:
    return tuple([signature_of(name, values[name]) for name in sorted(values)])


@dataclasses.dataclass
class Block:
    """Consecutive records as a shard stores them.

    With gzip, each record is deflated on its own and ends on a byte boundary. The pieces then
    join into one ordinary gzip stream, yet any record can be read or copied alone.
    """

    gzip: bool
    pieces: list[Buffer] = dataclasses.field(default_factory=list)
    entries: list[Entry] = dataclasses.field(default_factory=list)
    plain_crc32: int = 0
    plain_size: int = 0

    def add(self, records: Sequence[Record], headers: Headers) -> None:
        """Encodes records that have one signature, feature by feature."""
        first = records[0]
        everything: list[Sequence[Buffer]] = []
        content: list[Sequence[Buffer]] = []
        others: list[Sequence[Buffer]] = []
        for name, feature, is_content in _writing_order(first.signature):
            encoded = [feature.encode(name, each.values[name], headers) for each in records]
            everything += (columns := list(zip(*encoded, strict=True)))
            if is_content:
                content += columns
            elif name != "key" and not (first.classes and role_of(name).holds_classes):
                others += columns
        indexed = indexed_names(first.signature)
        digests: Iterable[str] = [each.digest for each in records]
        digests = digests if all(digests) else _digests(content, len(records))
        features = list(zip(*everything, strict=True))
        for position, (record, pieces, (length, crc), digest) in enumerate(
            zip(records, features, self._put_all(features), digests, strict=True)
        ):
            # Rows of equal content are told apart by their other values.
            is_row = not (record.content or record.extras)
            # A lone label is among the entry's classes.
            has_values = indexed and not (indexed == ("label",) and record.classes)
            self.entries.append(
                Entry(
                    record.values["key"],
                    record.fingerprint,
                    length,
                    digest,
                    record.classes,
                    first.signature,
                    record.notes,
                    crc,
                    record.content,
                    _digest([each[position] for each in others]) if is_row else record.extras,
                    record.measures,
                    IdHashes(piece=record.piece) if record.piece else NO_ID_HASHES,
                    "",
                    packed_values(record.values, indexed, sum(map(len, pieces)))
                    if has_values
                    else "",
                    record.stamp,
                    record.provenance,
                )
            )

    def _put_all(self, records: Sequence[Sequence[Buffer]]) -> Iterable[tuple[int, int]]:
        """Like `_put` for each. Many small records are framed together."""
        if self.gzip or len(records) < _MANY or sum(map(len, records[0])) >= _JOIN_BELOW:
            return map(self._put, records)
        joined = map(b"".join, records)
        payloads = [wire.example_prefix(len(each)) + each for each in joined]
        framed, crcs = framing.frame_all(payloads)
        self.pieces.append(framed)
        return zip([len(each) + framing.HEAD_SIZE + 4 for each in payloads], crcs, strict=True)

    def _put(self, features: Sequence[Buffer]) -> tuple[int, int]:
        """Returns the record's stored length and its checksum."""
        length = sum(map(len, features))
        prefix = wire.example_prefix(length)
        pieces = [prefix, *features]
        pieces = [b"".join(pieces)] if length < _JOIN_BELOW else pieces
        pieces = framing.frame(pieces, length := length + len(prefix))
        length, crc = length + framing.HEAD_SIZE + 4, crc_of(pieces[-1])
        if self.gzip:
            self._count_plain(plain := b"".join(pieces))
            deflater = isal_zlib.compressobj(1, isal_zlib.DEFLATED, -15)
            pieces = [deflater.compress(plain), deflater.flush(isal_zlib.Z_SYNC_FLUSH)]
            length = sum(map(len, pieces))
        self.pieces += pieces
        return length, crc

    def add_stored(self, stored: bytes, entry: Entry) -> None:
        """Copies a record from another shard. Raises ValueError if it is damaged."""
        plain = _inflate_strictly(stored) if self.gzip else stored
        framing.unframe(plain)
        if entry.crc and entry.crc != crc_of(plain):
            raise ValueError("it is not the record that the index describes")
        if self.gzip:
            self._count_plain(plain)
        self.pieces.append(stored)
        self.entries.append(entry if entry.crc else replace(entry, crc=crc_of(plain)))

    def joined_pieces(self) -> list[Buffer]:
        """As one, if they are so small that a copy is cheaper than handling each."""
        are_small = sum(map(len, self.pieces)) < _JOIN_BELOW * len(self.pieces)
        return [b"".join(self.pieces)] if are_small else self.pieces

    def __reduce__(self) -> tuple[Any, ...]:
        """Large pieces are pickled without a copy."""
        pieces = [
            pickle.PickleBuffer(memoryview(each).toreadonly()) for each in self.joined_pieces()
        ]
        return Block, (self.gzip, pieces, self.entries, self.plain_crc32, self.plain_size)

    def _count_plain(self, plain: bytes) -> None:
        self.plain_crc32 = isal_zlib.crc32(plain, self.plain_crc32)
        self.plain_size += len(plain)


def _digests(columns: list[Sequence[Buffer]], count: int) -> Iterable[str]:
    if not columns:
        return [NO_DIGEST] * count
    records = zip(*columns, strict=True)
    if sum(len(column[0]) for column in columns) < _JOIN_BELOW:
        return map(xxhash.xxh3_64_hexdigest, map(b"".join, records))
    return map(_digest, records)


def _digest(pieces: Sequence[Buffer]) -> str:
    digest = xxhash.xxh3_64()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


def crc_of(framed: Buffer) -> int:
    return int.from_bytes(framed[-4:], "little")


def entry_of(record: Record, headers: Headers) -> Entry:
    block = Block(gzip=False)
    block.add([record], headers)
    return block.entries[0]


def restored_values(payload: Buffer, schema: Schema, signature: Signature = ()) -> dict[str, Any]:
    """Values that encode to this very record. Its `signature` spares decoding a stored picture."""
    stored, shapes = wire.read_example(payload), {name: shape for name, _, _, shape in signature}
    values = {name: each.restore(name, stored, shapes.get(name)) for name, each in schema.items()}
    return {**values, "key": values["key"].decode("utf-8", "surrogateescape")}


def class_ids_in(values: Mapping[str, Any], schema: Schema) -> tuple[int, ...]:
    """Labels of the whole sample come before those of its boxes."""
    names = sorted((n for n in values if n in schema and schema[n].holds_classes), reverse=True)
    return tuple(int(label) for name in names for label in np.ravel(values[name]) if label >= 0)


def payload_of(stored: Buffer, gzip: bool) -> memoryview:
    """The serialized Example in a stored record. Raises ValueError if it is damaged."""
    return framing.unframe(_inflate(stored) if gzip else stored)


def intact_payload(stored: Buffer, gzip: bool, crc: int) -> memoryview:
    """`payload_of`, for a record that must also have its index's `crc`, unless that is 0."""
    plain = _inflate(stored) if gzip else stored
    payload = framing.unframe(plain)
    if crc and crc != crc_of(plain):
        raise ValueError("it is not the record that the index describes")
    return payload


def decode_record(payload: Buffer, features: Mapping[str, Feature]) -> dict[str, Any]:
    stored = wire.read_example(payload)
    try:
        return {name: feature.decode(name, stored) for name, feature in features.items()}
    except KeyError as error:
        raise ValueError(f"the feature {error} is missing") from error


def _inflate(stored: Buffer) -> bytes:
    try:
        return bytes(isal_zlib.decompressobj(-15).decompress(stored))
    except isal_zlib.error as error:
        raise ValueError("a record's compressed bytes are corrupt") from error


def _inflate_strictly(stored: bytes) -> bytes:
    """Bytes that give the right record can still break the gzip stream around them.

    They must leave it open, at a block's edge. zlib is the judge, since TensorFlow reads with it,
    and it refuses code tables that isal takes.
    """
    inflater = zlib.decompressobj(-15)
    try:
        plain = inflater.decompress(stored)
        is_at_edge = not inflater.eof and inflater.decompress(_PROBE) == _PROBE_TEXT
    except zlib.error as error:
        raise ValueError("a record's compressed bytes are corrupt") from error
    if not (is_at_edge and inflater.eof) or inflater.unused_data:
        raise ValueError("a record's compressed bytes do not end where they should")
    return plain


@functools.lru_cache(maxsize=1024)
def tensor_types_of(signature: Signature) -> tuple[TensorType, ...]:
    return tuple((dtype, shape) for _, kind, dtype, shape in signature if KINDS[kind].has_header)


@functools.lru_cache(maxsize=1024)
def digested_names(signature: Signature) -> tuple[str, ...]:
    """The features that a record's digest covers, in their order."""
    return tuple(name for name, _, is_content in _writing_order(signature) if is_content)


@functools.lru_cache(maxsize=1024)
def _writing_order(signature: Signature) -> list[tuple[str, Feature, bool]]:
    """Each feature, and whether it counts as content when looking for duplicates.

    The feature with the most values goes last, where a reader can slice it off the record.
    """
    bulky = {name for name, _, _, shape in signature if shape and not role_of(name).is_annotation}
    if not {"boxes", "captions", "original_size"}.isdisjoint(entry[0] for entry in signature):
        bulky -= {name for role in DETAILS for name in role.names}
    content = bulky or {name for name, kind, _, _ in signature if KINDS[kind].has_header}
    ordered = sorted(signature, key=lambda entry: (KINDS[entry[1]].has_header, math.prod(entry[3])))
    return [(entry[0], feature_of(entry), entry[0] in content) for entry in ordered]
