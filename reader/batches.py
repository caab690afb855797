"""One worker's NumPy batches of one epoch. Nothing here imports TensorFlow."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..dataset.pixels import Array
from ..dataset.storage import look_ahead
from .direct_batches import DirectBatches
from .epochs import Positions
from .padding import Padding
from .records import Records

_MOST_THREADS = 8


class Batches:
    """It has a length. Each loop over it gives the same batches again."""

    def __init__(
        self,
        records: Records,
        order: Positions,
        steps: Positions,
        names: Sequence[str],
        padding: Padding,
    ) -> None:
        self._records, self._order, self._steps = records, order, steps
        self._names, self._padding = names, padding
        self._running: Iterator[dict[str, Array]] | None = None

    def __len__(self) -> int:
        return len(self._steps)

    def __next__(self) -> dict[str, Array]:
        self._running = self._running or self._read()
        return next(self._running)

    def __iter__(self) -> Iterator[dict[str, Array]]:
        """After `next`, it goes on from there."""
        running, self._running = self._running, None
        return running or self._read()

    def _read(self) -> Iterator[dict[str, Array]]:
        direct = None if self._padding.sizes else DirectBatches.of(self._records, self._names)
        cores = min(os.cpu_count() or 1, _MOST_THREADS)
        decodes = any(
            not (each.is_plain or each.content_size)
            for chosen in self._records.shards[:1]
            for each in chosen.member.manifest.schema.values()
        )

        def read(start: int, stop: int) -> dict[str, Array]:
            positions = self._order[start:stop]
            if direct and len(positions) and (batch := direct.read(positions, helpers, cores)):
                return batch
            parts = np.array_split(positions, cores if decodes else 1)
            return self._padding.collate(
                [
                    each
                    for part in helpers.map(
                        lambda part: self._records.decoded(part, self._names), parts
                    )
                    for each in part
                ]
            )

        # The next batch is read while the caller trains on this one.
        with ThreadPoolExecutor(cores) as helpers, ThreadPoolExecutor(1) as ahead:
            for pending in look_ahead(
                (ahead.submit(read, *step) for step in self._steps.tolist()), 2
            ):
                yield pending.result()
