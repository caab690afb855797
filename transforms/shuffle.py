"""The one way in which the stages move work between workers."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
import xxhash

from ..formats.sample import Listing

# Keys are integers and values bytes, which every runner groups quickly and alike.
Keyed = tuple[int, bytes]

# Samples are compared and paired in this many buckets; one bucket must fit a worker's memory.
BUCKETS = 256


def keyed(key: int, value: Any) -> Keyed:
    return key, pickle.dumps(value, 5)


def hash_text(text: str, seed: int = 0) -> int:
    return xxhash.xxh3_64_intdigest(text.encode("utf-8", "surrogatepass"), seed % 2**64)


def bucket_of(hashed: int) -> int:
    """Buckets are ranges of the hash, so their order is the records' order."""
    return hashed * BUCKETS >> 64


def emit(
    function: Callable[..., Iterable[Any]], *arguments: Any, output: Any = Keyed
) -> beam.PTransform:
    """FlatMap with a stated output type, in place of the one that Beam would infer."""
    return beam.FlatMap(lambda element: function(element, *arguments)).with_output_types(output)


class Regroup(beam.PTransform):
    """Calls `function(key, values, *arguments)` on each group of `keyed` elements.

    GroupByKey stands where Reshuffle would, because Reshuffle does nothing on Dask.
    """

    def __init__(
        self, function: Callable[..., Iterable[Any]], *arguments: Any, output: Any = Keyed
    ):
        super().__init__()
        self._step = emit(_call_on_group, function, arguments, output=output)

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        return elements | "Group" >> beam.GroupByKey() | "Process" >> self._step


def _call_on_group(
    group: tuple[int, Iterable[bytes]],
    function: Callable[..., Iterable[Any]],
    arguments: tuple[Any, ...],
) -> Iterator[Any]:
    key, values = group
    yield from function(key, map(pickle.loads, values), *arguments)


class _ListingCoder(beam.coders.Coder):
    """Beam measures elements between fused steps, by default by pickling them."""

    def encode(self, value: Listing) -> bytes:
        return pickle.dumps(value, 5)

    def decode(self, encoded: bytes) -> Any:
        return pickle.loads(encoded)

    def estimate_size(self, value: Listing) -> int:
        return 200 * len(value.samples)


beam.coders.registry.register_coder(Listing, _ListingCoder)
