"""Sums up any number of numbers in bounded memory."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...dataset.pixels import Array

# Up to this many different values are counted exactly, which covers all integers of 16 bits.
_MOST_EXACT = 1 << 16
# Where more are thinned out, a rank is off by at most 1 / _KEPT for each level of merging.
_KEPT = 1 << 14
_KEPT_IN_A_TAIL = 1 << 10
_AT_ONCE = 1 << 20


class Distribution(NamedTuple):
    """Rising values, each with the number of values that it stands for."""

    values: Array
    counts: Array

    def merged(self, other: Distribution) -> Distribution:
        values = np.concatenate([self.values, other.values])
        order = values.argsort(kind="stable")
        counts = np.concatenate([self.counts, other.counts])[order]
        values, firsts = values[order], _firsts(values[order])
        return Distribution(values[firsts], np.add.reduceat(counts, firsts))

    def thinned(self) -> Distribution:
        """The tails stay finer, so that outliers keep their places and their counts."""
        if len(self.values) <= _MOST_EXACT:
            return self
        ranks = self.counts.cumsum()
        tail = np.geomspace(1, ranks[-1] / 2, _KEPT_IN_A_TAIL).astype(np.int64)
        even = np.linspace(1, ranks[-1], _KEPT).astype(np.int64)
        kept = np.unique(ranks.searchsorted(np.r_[tail, even, ranks[-1] - tail, ranks[-1]]))
        return Distribution(self.values[kept], np.diff(ranks[kept], prepend=0))

    def quantiles(self, shares: Array) -> Array:
        """For each share, the least value that so many of all do not exceed."""
        ranks = self.counts.cumsum()
        # The factor keeps a share such as 0.1 + 0.2 from passing its rank.
        places: Array = ranks.searchsorted(shares * ranks[-1] * (1 - 1e-15))
        return self.values[places]


def _firsts(rising: Array) -> Array:
    return np.flatnonzero(np.r_[True, rising[1:] != rising[:-1]])


class Numbers:
    """`count`, `mean`, `deviation` and `distribution` are of the finite values."""

    def __init__(self) -> None:
        self.count = self.zeros = self.nan = self.minus_infinite = self.plus_infinite = 0
        self.mean = self._squares = 0.0
        # Only distributions of one level are merged, so errors grow with the logarithm.
        self._levels: dict[int, Distribution] = {}

    def add(self, values: Array) -> None:
        """Takes a flat array."""
        for start in range(0, len(values), _AT_ONCE):
            if len((part := self._counted(values[start : start + _AT_ONCE])).values):
                self._add_moments(part)
                level, part = 0, part.thinned()
                while level in self._levels:
                    level, part = level + 1, part.merged(self._levels.pop(level)).thinned()
                self._levels[level] = part

    @property
    def deviation(self) -> float:
        return math.sqrt(self._squares / self.count)

    def distribution(self) -> Distribution:
        whole, *others = self._levels.values()
        for each in others:
            whole = whole.merged(each)
        return whole

    def _counted(self, values: Array) -> Distribution:
        if values.dtype.kind == "b" or values.dtype == np.uint8:
            counts = np.bincount(values.view(np.uint8))
            return Distribution(np.flatnonzero(counts).astype(np.float64), counts[counts > 0])
        rising = np.sort(np.abs(values) if values.dtype.kind == "c" else values)
        if rising.dtype.kind == "f":
            edges = np.array([-np.inf, np.inf], rising.dtype)
            (low, end), high = rising.searchsorted(edges, "right"), rising.searchsorted(edges[1])
            self.minus_infinite += int(low)
            self.plus_infinite += int(end - high)
            self.nan += int(len(rising) - end)
            rising = rising[low:high]
        firsts = _firsts(rising)[: len(rising)]
        return Distribution(rising[firsts].astype(np.float64), np.diff(firsts, append=len(rising)))

    def _add_moments(self, part: Distribution) -> None:
        """Squares are summed about each part's own mean, so a large offset costs no precision."""
        count = int(part.counts.sum())
        with np.errstate(over="ignore", invalid="ignore"):
            mean = float((part.values * (part.counts / count)).sum())
            squares = float((np.square(part.values - mean) * part.counts).sum())
        shift, share = mean - self.mean, count / (self.count + count)
        self._squares += squares + shift * (shift * self.count * share)
        self.mean += shift * share
        self.count += count
        self.zeros += int(part.counts[part.values == 0].sum())
