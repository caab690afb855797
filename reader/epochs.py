"""The order of an epoch's records, and which of them each worker takes in each step."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

Positions = npt.NDArray[np.int64]


@dataclasses.dataclass(frozen=True)
class EpochOrder:
    """Each of the `strata`, if any, fills its share of the epoch, by repeating or leaving out."""

    records: int
    strata: Sequence[tuple[Positions, float]] = ()

    def positions(self, shuffle: bool, seed: int, epoch: int) -> Positions:
        if not (shuffle or self.strata):
            return np.arange(self.records)
        # Unlike NumPy's newer generators, this one gives the same numbers in every version.
        random = np.random.RandomState(
            [*divmod(seed % 2**64, 2**32), epoch % 2**32 if shuffle else 0]
        )
        if not self.strata:
            return random.permutation(self.records)
        shares = np.cumsum([0, *(share for _, share in self.strata)])
        counts = np.diff(np.rint(shares / shares[-1] * self.records).astype(np.int64))
        drawn = [
            np.resize(random.permutation(members), count)
            for (members, _), count in zip(self.strata, counts, strict=True)
        ]
        return random.permutation(np.concatenate(drawn))


def steps_of(
    records: int, start: int, batch_size: int, shard: tuple[int, int], drop_remainder: bool
) -> Positions:
    """This worker's first and last place in the order, for each step.

    Each step takes the next run of the order, so what all workers have consumed is always its
    start. The last step borrows from the one before, so that no worker's batch is empty.
    """
    index, workers = shard
    step, left = batch_size * workers, records - start
    ends = np.minimum(
        start + step * np.arange(1 + (left // step if drop_remainder else -(-left // step))),
        records,
    )
    if len(ends) > 2 and batch_size > 1:
        ends[-2] = min(ends[-2], ends[-1] - workers)
    sizes = np.diff(ends)
    return np.stack([ends[:-1] - (-sizes * each // workers) for each in (index, index + 1)], 1)
