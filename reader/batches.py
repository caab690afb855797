"""One worker's NumPy batches of one epoch. Nothing here imports TensorFlow."""

from __future__ import annotations

import itertools
import sys
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

import numpy as np

from ..dataset.pixels import Array
from ..dataset.storage import look_ahead
from .batch_shaping import BatchShaping
from .direct_batches import DirectBatches
from .epochs import Positions
from .records import Records

# With more, they would mostly wait for the GIL.
_MOST_THREADS = 16
_Batch = dict[str, Array]


class Batches:
    """One epoch of NumPy batches, as `Dataset.batches` returns it.

    `len()` gives the number of batches. Each loop over it gives the same batches again.

    >>> batches = data.batches("train", 6)
    >>> len(batches), [len(batch["label"]) for batch in batches]
    (3, [6, 6, 3])
    """

    def __init__(
        self, records: Records, order: Positions, steps: Positions, shaping: BatchShaping
    ) -> None:
        self._records, self._order, self._steps, self._shaping = records, order, steps, shaping
        self._running: Iterator[_Batch] | None = None

    def __len__(self) -> int:
        return len(self._steps)

    def __next__(self) -> _Batch:
        self._running = iter(self)
        return next(self._running)

    def __iter__(self) -> Iterator[_Batch]:
        """After `next`, it goes on from there."""
        running, self._running = self._running, None
        # The loop does not refer to this object, so its threads end as soon as both are dropped.
        return running or _Loop(self._records, self._order, self._shaping).run(self._steps.tolist())


class _Loop:
    """One thread reads the next batch while the caller trains, and the helpers decode it."""

    def __init__(self, records: Records, order: Positions, shaping: BatchShaping) -> None:
        self._records, self._order, self._shaping = records, order, shaping
        self._direct = DirectBatches.of(records, shaping.names) if shaping.is_as_stored else None
        # A group that cannot be read directly is not read ahead, so a cache starts without groups.
        self._is_direct = not records.cache
        self._decodes = bool(shaping.resizing) or any(
            not (each.is_plain or each.content_size)
            for chosen in records.shards[:1]
            for each in chosen.member.manifest.schema.values()
        )
        self._cores = own_cores()
        self._helpers = ThreadPoolExecutor(self._cores)
        self._is_over = threading.Event()

    def run(self, steps: list[list[int]]) -> Iterator[_Batch]:
        if not steps:
            return
        self._records.start_epoch(self._order[steps[0][0] :])
        count = self._direct.batches_at_once(steps[0][1] - steps[0][0]) if self._direct else 1
        left = iter(steps)
        groups = iter(lambda: list(itertools.islice(left, count if self._is_direct else 1)), [])
        with self._helpers, ThreadPoolExecutor(1) as ahead:
            try:
                for pending in look_ahead((ahead.submit(self._read, e) for e in groups), 2):
                    yield from pending.result()
            finally:
                self._is_over.set()

    def _read(self, steps: list[list[int]]) -> Iterable[_Batch]:
        each = [self._order[start:stop] for start, stop in steps]
        if self._direct and all(map(len, each)):
            ends = list(itertools.accumulate(map(len, each), initial=0))
            whole = self._direct.read(np.concatenate(each), self._helpers, self._cores)
            self._is_direct = bool(whole)
            if whole:
                return [
                    {name: values[start:stop] for name, values in whole.items()}
                    for start, stop in itertools.pairwise(ends)
                ]
        # The batches before a damaged one still arrive.
        return map(self._collated, each) if len(each) > 1 else [self._collated(each[0])]

    def _collated(self, positions: Positions) -> _Batch:
        shaping = self._shaping
        if shaping.from_graph:
            return shaping.padding.collate(shaping.from_graph(positions))
        payloads = self._records.payloads(positions)
        records: list[Any] = [None] * len(payloads)
        pictures = shaping.padding.empty_pictures(len(payloads))
        # Each helper takes the next record that is left, so all end together.
        rows = iter(range(len(payloads)))

        def decode() -> None:
            for row in rows:
                if self._is_over.is_set():
                    raise CancelledError
                records[row] = record = shaping.record(payloads[row])
                for name, batch in pictures.items():
                    batch[row] = record[name]
                    record[name] = batch[row]

        helpers = self._cores if self._decodes else 1
        for each in [self._helpers.submit(decode) for _ in range(helpers)]:
            each.result()
        return shaping.padding.collate(records, pictures)


def own_cores() -> int:
    """Those that the process may use. The workers of a PyTorch DataLoader divide them."""
    import loky

    loader = sys.modules.get("torch.utils.data")
    worker = loader and loader.get_worker_info()
    return min(int(loky.cpu_count() // (worker.num_workers if worker else 1)) or 1, _MOST_THREADS)
