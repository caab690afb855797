"""The one shape in which work moves through the engine."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import xxhash

# A stage is given all values that earlier stages gave under one key, and gives keyed values.
Keyed = tuple[int, Any]
Stage = Callable[[int, Iterable[Any]], Iterable[Keyed]]
# Samples are compared and paired in this many buckets; one bucket must fit a worker's memory.
BUCKETS = 256


def hash_text(text: str, seed: int = 0) -> int:
    return xxhash.xxh3_64_intdigest(text.encode("utf-8", "surrogatepass"), seed % 2**64)


def bucket_of(hashed: int) -> int:
    """Buckets are ranges of the hash, so their order is the records' order."""
    return hashed * BUCKETS >> 64
