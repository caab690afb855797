"""A set of millions of names, in eight bytes each."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import xxhash

_HASH = np.dtype("<u8")


def hashes_of(names: Iterable[str]) -> bytes:
    """Those of several lists can be joined."""
    return np.fromiter(map(_hash, names), _HASH).tobytes()


class NameSet:
    def __init__(self, hashes: bytes) -> None:
        self._hashes = np.sort(np.frombuffer(hashes, _HASH, len(hashes) // _HASH.itemsize))

    def __contains__(self, name: str) -> bool:
        at = self._hashes.searchsorted(wanted := np.uint64(_hash(name)))
        return bool(at < len(self._hashes) and self._hashes[at] == wanted)

    def repeated(self) -> NameSet:
        return NameSet(self._hashes[1:][self._hashes[1:] == self._hashes[:-1]].tobytes())

    def among(self, hashes: bytes) -> bytes:
        """Those of the hashes that it holds."""
        asked = np.frombuffer(hashes, _HASH)
        if not len(self._hashes):
            return b""
        nearest = self._hashes.take(self._hashes.searchsorted(asked), mode="clip")
        return bytes(asked[nearest == asked].tobytes())

    def to_bytes(self) -> bytes:
        return self._hashes.tobytes()


def _hash(name: str) -> int:
    return xxhash.xxh3_64_intdigest(name.encode("utf-8", "surrogatepass"))
