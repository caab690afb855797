"""The columns of an index that say what its records hold. They load several times faster."""

from __future__ import annotations

from typing import Any

import msgspec
from isal import igzip

from .index import Index
from .schema import Signature

_KNOWN_FIELDS = frozenset(Index.__struct_encode_fields__)


class _Marks(msgspec.Struct):
    piece: list[str] = []


class BriefIndex(msgspec.Struct):
    """The fields are those of `Index`. The notes in `trait_table` are left as they are stored."""

    keys: list[str]
    offsets: list[int]
    lengths: list[int]
    classes: list[tuple[int, ...]]
    traits: list[int]
    trait_table: list[tuple[Signature, Any]]
    values: list[str] = []
    marks: _Marks = msgspec.field(default_factory=_Marks)

    @classmethod
    def from_bytes(cls, data: bytes) -> BriefIndex:
        """Raises ValueError for an unknown field, or a value of another type."""
        text = igzip.decompress(data)
        try:
            if msgspec.json.decode(text, type=dict[str, msgspec.Raw]).keys() <= _KNOWN_FIELDS:
                return msgspec.json.decode(text, type=cls)
        except msgspec.DecodeError:
            # msgspec refuses a key whose file name is not UTF-8.
            pass
        whole = Index.from_bytes(data)
        columns = {name: getattr(whole, name) for name in cls.__struct_fields__ if name != "marks"}
        return cls(**columns, marks=_Marks(whole.id_hashes.get("piece", [])))

    def sample_keys(self) -> list[str]:
        """For a tile or a yielded record, the key of its sample."""
        if not self.marks.piece:
            return self.keys
        pairs = zip(self.keys, self.marks.piece, strict=True)
        return [key[: -len(piece) - 1] if piece else key for key, piece in pairs]
