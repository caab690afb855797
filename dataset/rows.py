"""Rows travel as plain tuples, which pickle several times faster than named ones."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

T = TypeVar("T", bound=tuple[Any, ...])


def as_named(kind: type[T], rows: Iterable[tuple[Any, ...]]) -> list[T]:
    """`kind._make` of each, without a call in Python."""
    return list(map(tuple.__new__, itertools.repeat(kind), rows))


def columns_of(rows: Sequence[tuple[Any, ...]]) -> list[list[Any]]:
    """`zip(*rows)`, without an iterator for each row."""
    return [list(map(operator.itemgetter(n), rows)) for n in range(len(rows[0]) if rows else 0)]
