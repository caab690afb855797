"""Checks the arguments that the loaders share. A wrong one is a UsageError."""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..dataset.errors import UsageError

Names = Iterable[str] | str | None


def whole_number(name: str, value: Any, least: int | None) -> int:
    if (
        not isinstance(value, numbers.Integral)
        or isinstance(value, bool)
        or (least is not None and int(value) < least)
    ):
        raise UsageError(
            f"{name} must be a whole "
            f"number{'' if least is None else f' of at least {least}'}, not {value!r}."
        )
    return int(value)


def switch(name: str, value: Any) -> bool:
    if not (value is None or (isinstance(value, (int, np.bool_)) and value in (0, 1))):
        raise UsageError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def worker_share(shard: Any) -> tuple[int, int] | None:
    if shard is None:
        return None
    is_pair = (
        isinstance(shard, (tuple, list))
        and len(shard) == 2
        and all(isinstance(each, numbers.Integral) for each in shard)
    )
    if not (is_pair and 0 <= shard[0] < shard[1]):
        raise UsageError(f"shard=(index, count) needs 0 <= index < count, not {shard!r}.")
    return int(shard[0]), int(shard[1])


def names_in(what: str, given: Any) -> list[str]:
    names = (
        [given]
        if isinstance(given, str)
        else list(given)
        if isinstance(given, Iterable)
        else [given]
    )
    if not names or not all(isinstance(name, str) for name in names):
        raise UsageError(f"Choose at least one {what}, by name, not {given!r:.80}.")
    return list(dict.fromkeys(names))


def select(available: Iterable[str], names: Names) -> list[str]:
    """The chosen feature names, or all."""
    present = list(available)
    chosen = present if names is None else names_in("feature", names)
    for name in chosen:
        if name not in present:
            raise UsageError(f"There is no feature {name!r}. There are: {', '.join(present)}.")
    return chosen
