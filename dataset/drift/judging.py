"""Decides whether two samples of one figure differ by more than chance, and enough to matter."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..pixels import Array

# With fewer records on either side, nothing is said.
FEWEST = 20
# A new record must lie on one side of an old one this often, beyond half of the time. For a
# normal distribution, that is a shift of 0.55 standard deviations.
_LEAST_LEAD = 0.15
# Or this share of the new records must lie beyond nearly all of the old ones.
_LEAST_OUTLIERS, _TAIL = 0.1, 0.02
# A shift of so many standard deviations counts even if the new records are of one group.
# Fewer old groups tell less of the usual spread, and the shift must then be larger.
_FAR, _ENOUGH_GROUPS = 4, 10


class Side(NamedTuple):
    """`groups` has each record's. Those of one may be alike, as one patient's slices are."""

    values: Array
    groups: Array

    @classmethod
    def of(cls, values: Array, groups: Sequence[str]) -> Side:
        names = [group or f"#{position}" for position, group in enumerate(groups)]
        known = np.isfinite(values)
        return cls(values[known], np.unique(np.array(names)[known], return_inverse=True)[1])


class Verdict(NamedTuple):
    """The typical values. With a `share`, only that part of the new records has moved."""

    new: float
    old: float
    share: float | None = None


def verdict_on(new: Side, old: Side, least: float, chance: float) -> Verdict | None:
    """`least` is the smallest change that matters, and `chance` that of a false alarm."""
    if min(len(new.values), len(old.values)) < FEWEST:
        return None
    both = np.concatenate([new.values, old.values])
    if not np.ptp(both):
        return None
    _, inverse, counts = np.unique(both, return_inverse=True, return_counts=True)
    ranks = ((np.cumsum(counts) - counts / 2) / len(both))[inverse]
    new_ranks, old_ranks = ranks[: len(new.values)], ranks[len(new.values) :]
    likeness = _likeness(old_ranks, old.groups)
    sizes = [_independent_records(side.groups, likeness) for side in (new, old)]
    # The Mann-Whitney test, in its normal form.
    lead = abs(new_ranks.mean() - old_ranks.mean())
    score = lead / (ranks.std() * math.sqrt(1 / sizes[0] + 1 / sizes[1]))
    now, before = _typical(new.values), _typical(old.values)
    far = _FAR * max(1, _ENOUGH_GROUPS / sizes[1])
    is_far = abs(now - before) > far * old.values.std() > 0 and lead > 0.45
    is_sure = is_far or math.erfc(score / math.sqrt(2)) < chance / 2
    has_moved = is_sure and lead >= _LEAST_LEAD and abs(now - before) >= least
    outliers = _outliers(new.values, old.values, sizes, least, chance / 4)
    # A few dark pictures among usual ones are better described as such.
    return Verdict(now, before) if has_moved and not (outliers and lead < 0.25) else outliers


def _typical(values: Array) -> float:
    """The mean, in which a few wild values count no more than the least wild of them."""
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL])
    return float(values.clip(low, high).mean())


def _outliers(
    new: Array, old: Array, sizes: list[float], least: float, chance: float
) -> Verdict | None:
    for sign in (-1, 1):
        edge = np.quantile(sign * old, 1 - _TAIL) + least
        beyond = sign * new > edge
        shares = beyond.mean(), np.mean(sign * old > edge)
        if shares[0] >= _LEAST_OUTLIERS and _fisher(shares, sizes) < chance:
            return Verdict(float(np.median(new[beyond])), _typical(old), float(shares[0]))
    return None


def _fisher(shares: Sequence[float], sizes: list[float]) -> float:
    """How likely it is that so many of the marked records are new, by Fisher's exact test."""
    new, old = (max(round(size), 1) for size in sizes)
    found, marked = round(shares[0] * new), round(shares[0] * new) + round(shares[1] * old)
    ways = (math.comb(new, n) * math.comb(old, marked - n) for n in range(found, marked + 1))
    return sum(ways) / math.comb(new + old, marked)


def _likeness(values: Array, groups: Array) -> float:
    """The intraclass correlation: 0 if a group says nothing of a value, and 1 if it decides it."""
    counts = np.bincount(groups)
    if len(counts) in (1, len(values)) or not np.ptp(values):
        return 0
    residuals = values - (np.bincount(groups, values) / counts)[groups]
    within = residuals @ residuals / (len(values) - len(counts))
    return float(np.clip(1 - within / values.var(ddof=1), 0, 1))


def _independent_records(groups: Array, likeness: float) -> float:
    """So many unrelated records would tell as much as these do."""
    counts = np.bincount(groups)
    return float(len(groups) / (1 + (counts @ counts / len(groups) - 1) * likeness))
