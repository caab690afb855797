"""The one way in which the engine's stages become Beam steps."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable
from typing import Any

import apache_beam as beam

from ..engine.route import Chain, Join
from ..engine.stage import Keyed, Stage
from ..engine.workspace import Execution
from ..sources.listing import Listing

# Keys are integers and values bytes, which every runner groups quickly and alike.
Packed = tuple[int, bytes]


def emit(function: Callable[..., Iterable[Any]], *arguments: Any, output: Any) -> beam.PTransform:
    """FlatMap with a stated output type, in place of the one that Beam would infer."""
    return beam.FlatMap(lambda element: function(element, *arguments)).with_output_types(output)


def emit_keyed(function: Callable[..., Iterable[Keyed]], *arguments: Any) -> beam.PTransform:
    return emit(lambda element: map(pack, function(element, *arguments)), output=Packed)


def pack(element: Keyed) -> Packed:
    return element[0], pickle.dumps(element[1], 5)


class Regroup(beam.PTransform):
    """Calls a stage on each group. With an `output` type, it gives the values without keys.

    GroupByKey stands where Reshuffle would, because Reshuffle does nothing on Dask.
    """

    def __init__(self, stage: Stage, output: Any = None) -> None:
        super().__init__()
        self._stage, self._output = stage, output

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        stage = self._stage

        def call(group: tuple[int, Iterable[bytes]]) -> Iterable[Keyed]:
            return stage(group[0], map(pickle.loads, group[1]))

        groups = elements | "Group" >> beam.GroupByKey()
        if self._output is None:
            return groups | "Process" >> emit_keyed(call)
        return groups | "Process" >> emit(
            lambda group: (value for _, value in call(group)), output=self._output
        )


def chain(elements: beam.PCollection, stages: Chain, output: Any = None) -> beam.PCollection:
    for number, (name, stage) in enumerate(stages.items(), 1):
        elements |= name >> Regroup(stage, output if number == len(stages) else None)
    return elements


def start(
    pipeline: beam.Pipeline, stages: Chain, execution: Execution, output: Any = None
) -> beam.PCollection:
    (name, first), *rest = stages.items()
    tasks = pipeline | "Start" >> beam.Create(
        range(execution.tasks), reshuffle=not (rest or execution.is_local)
    )
    return chain(tasks | name >> emit_keyed(first, ()), dict(rest), output)


class JoinListings(beam.PTransform):
    def __init__(self, stages: Join, execution: Execution, output: Any = None) -> None:
        super().__init__()
        self._stages, self._execution, self._output = stages, execution, output

    def expand(self, listings: beam.PCollection) -> beam.PCollection:
        beside = start(listings.pipeline, self._stages.beside, self._execution)
        keyed = listings | "Key" >> emit_keyed(self._stages.key)
        return chain((keyed, beside) | "Merge" >> beam.Flatten(), self._stages.then, self._output)


class _ListingCoder(beam.coders.Coder):
    """Beam measures elements between fused steps, by default by pickling them."""

    def encode(self, value: Listing) -> bytes:
        return pickle.dumps(value, 5)

    def decode(self, encoded: bytes) -> Any:
        return pickle.loads(encoded)

    def estimate_size(self, value: Listing) -> int:
        return 200 * len(value.samples)


beam.coders.registry.register_coder(Listing, _ListingCoder)
