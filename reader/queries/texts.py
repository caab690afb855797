"""Counts any number of texts in bounded memory."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Sequence

import numpy as np
import xxhash

_MOST_COUNTED = 100_000
_MOST_HASHES = 1 << 20
_LONGEST = 256


class TextCounts:
    """Frequencies are exact for 100,000 different texts, or for `expected` ones if that is more.

    Beyond that, the rarest are forgotten now and then, so a frequency can be too low.
    """

    def __init__(self, expected: int = 0) -> None:
        self.count = self.size = 0
        self._most = max(expected, _MOST_COUNTED)
        self._counts: Counter[bytes] = Counter()
        self._hashes = [np.zeros(0, np.uint64)]

    def add(self, texts: Sequence[bytes]) -> None:
        self.count += len(texts)
        self.size += sum(map(len, texts))
        self._hashes.append(np.fromiter(map(xxhash.xxh3_64_intdigest, set(texts)), np.uint64))
        if sum(map(len, self._hashes)) > 2 * _MOST_HASHES:
            self._least_hashes()
        self._counts.update(each if len(each) <= _LONGEST else _shortened(each) for each in texts)
        if len(self._counts) > 2 * self._most:
            self._counts = Counter(dict(self._counts.most_common(self._most)))

    def unique(self) -> int:
        """Exact up to a million. The density of the least hashes tells more within about 0.3%."""
        hashes = self._least_hashes()
        if len(hashes) < _MOST_HASHES:
            return len(hashes)
        return min(round((len(hashes) - 1) * 2**64 / int(hashes[-1])), self.count)

    def commonest(self, most: int) -> list[tuple[bytes, int]]:
        return heapq.nsmallest(most, self._counts.items(), key=lambda each: (-each[1], each[0]))

    def _least_hashes(self) -> np.typing.NDArray[np.uint64]:
        rising = np.sort(np.concatenate(self._hashes))
        is_new = np.ones(len(rising), bool)
        is_new[1:] = rising[1:] != rising[:-1]
        self._hashes = [rising[is_new][:_MOST_HASHES].copy()]
        return self._hashes[0]


def _shortened(text: bytes) -> bytes:
    """Its hash keeps it apart from others that start alike."""
    start = text[:_LONGEST].decode(errors="ignore")
    return f"{start}... {xxhash.xxh3_64_hexdigest(text)}".encode()
