"""Lets a large local run list, compare and check on all cores, as it decodes."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import os
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from ...dataset.errors import blaming
from ...dataset.storage import in_threads, is_remote
from ...dataset.storage.local import LocalBackend
from ...formats.input_file import ReadContext
from ..core.stage import Keyed, Packed, Stage, pack
from .processes import Workers

T = TypeVar("T")
R = TypeVar("R")

# With fewer files, the trip between processes costs more than it gains.
LARGE_FROM_FILES = 20_000
_CALLS_PER_CORE, _MOST_IN_A_CALL = 8, 1000
_LEFT_ASIDE_FROM = 1000


class Cores(NamedTuple):
    """With a `size` under 2, the caller's own process does the work.

    Large results wait in `scratch`, since Beam would copy them several times, on one core.
    """

    reading: ReadContext
    size: int = 0
    scratch: str | None = None

    def map(
        self,
        function: Callable[[T], R],
        items: Sequence[T],
        place: str = "",
        takes_part: bool = False,
    ) -> Iterator[R]:
        """In order. Work that waits on a bucket, as `place` tells, gets threads instead.

        A caller with nothing else to do `takes_part`, which spares the start of one worker.
        """
        if min(self.size, len(items)) < 2 or is_remote(place):
            return self.reading.storage.map(function, items, place)
        step = min(max(len(items) // (_CALLS_PER_CORE * self.size), 1), _MOST_IN_A_CALL)
        batches = (items[start : start + step] for start in range(0, len(items), step))
        workers, here = Workers(self.reading), threading.Lock()

        def call(batch: Sequence[T]) -> list[R]:
            if not (takes_part and here.acquire(blocking=False)):
                return workers.call(partial(_apply, function), batch)
            try:
                return _apply(function, batch)
            finally:
                here.release()

        return itertools.chain.from_iterable(in_threads(call, batches, self.size))

    def run_packed(
        self, function: Callable[[T], Iterable[Keyed]], items: Sequence[T]
    ) -> Iterator[Packed]:
        call = partial(_run_and_pack, function, self.scratch)
        return itertools.chain.from_iterable(self.map(call, items))


def _apply(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return list(map(function, items))


@dataclasses.dataclass(frozen=True)
class Shared:
    """A stage whose groups may go to several cores. Their values stay pickled on the way."""

    stage: Stage
    cores: Cores

    def __call__(self, key: int, values: Iterable[Any], /) -> Iterable[Keyed]:
        return self.stage(key, values)

    def run_packed(self, groups: Iterable[tuple[int, Iterable[bytes]]]) -> Iterator[Packed]:
        listed = [(key, list(values)) for key, values in groups]
        return self.cores.run_packed(partial(_run, self.stage), listed)


def shared(stage: Stage, cores: Cores) -> Stage:
    return Shared(stage, cores) if cores.size > 1 else stage


def fused(stages: Iterable[Stage], cores: Cores) -> Stage:
    """One stage that runs these in turn, and groups their values itself."""
    return partial(_run_in_turn, list(stages), cores._replace(size=0))


def _run_in_turn(
    stages: list[Stage], alone: Cores, key: int, values: Iterable[Any]
) -> Iterator[Keyed]:
    """While there is only one group, values are handed on as they are."""
    groups, are_pickled = {key: values}, False
    for stage in stages:
        results: Iterable[Keyed]
        if len(groups) > 1:
            own = stage if isinstance(stage, Shared) else Shared(stage, alone)
            results = own.run_packed(
                (key, each if are_pickled else map(pickle.dumps, each))
                for key, each in groups.items()
            )
        else:
            ((key, each),) = groups.items()
            results = stage(key, map(pickle.loads, each) if are_pickled else each)
        are_pickled, grouped = len(groups) > 1, collections.defaultdict(list)
        for key, value in results:
            grouped[key].append(value)
        groups = dict(grouped)
    for key, each in groups.items():
        yield from ((key, pickle.loads(value) if are_pickled else value) for value in each)


def _run(stage: Stage, group: tuple[int, list[bytes]]) -> Iterable[Keyed]:
    return stage(group[0], map(pickle.loads, group[1]))


def _run_and_pack(
    function: Callable[[T], Iterable[Keyed]], scratch: str | None, item: T
) -> list[Packed]:
    results = list(map(pack, function(item)))
    if not scratch or sum(len(data) for _, data in results) < _LEFT_ASIDE_FROM * (len(results) + 1):
        return results
    path = os.path.join(scratch, f"values-{os.urandom(8).hex()}")
    with blaming(path), open(path, "xb") as file:
        return [
            pack((key, _LeftAside(path, file.tell(), file.write(data)))) for key, data in results
        ]


class _LeftAside:
    """Unpickles as the value that is pickled at this place of a file."""

    def __init__(self, path: str, offset: int, length: int) -> None:
        self._place = path, offset, length

    def __reduce__(self) -> tuple[Any, ...]:
        return _fetch, self._place


def _fetch(path: str, offset: int, length: int) -> Any:
    return pickle.loads(LocalBackend().read_range(path, offset, length))
