"""Traces a mask along the edges of its pixels, so that drawing the polygon gives it back."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...dataset.pixels import Array


def polygon_around(mask: Array) -> Array:
    """Corners as [N, 2] of x and y. Holes and further parts are joined on by lines of no width."""
    first, *others = sorted(_loops(mask), key=len, reverse=True)
    # Each hangs on the nearest corner of the longest loop.
    hung: dict[int, list[Array]] = {}
    for loop in others:
        at = int(np.abs(first - loop[0]).sum(axis=1).argmin())
        loop = np.roll(loop, -int(np.abs(loop - first[at]).sum(axis=1).argmin()), axis=0)
        hung.setdefault(at, []).extend([loop, loop[:1], first[at : at + 1]])
    return np.concatenate(
        [each for at in range(len(first)) for each in (first[at : at + 1], *hung.get(at, ()))]
    )


def _loops(mask: Array) -> Iterator[Array]:
    """A corner has an odd number of set pixels around it.

    In each row and each column of corners, an edge joins the first two, the next two, and so on.
    """
    cells = np.pad(mask.astype(bool), 1)
    ys, xs = np.nonzero(cells[1:, 1:] ^ cells[:-1, 1:] ^ cells[1:, :-1] ^ cells[:-1, :-1])
    by_column, along_column = np.lexsort((ys, xs)), np.empty(len(xs), int)
    along_column[by_column] = by_column[np.arange(len(xs)) ^ 1]
    corners, is_seen = np.stack([xs, ys], axis=1), np.zeros(len(xs), bool)
    for at in range(len(xs)):
        loop = []
        while not is_seen[at]:
            loop += [at, at ^ 1]
            is_seen[at] = is_seen[at ^ 1] = True
            at = along_column[at ^ 1]
        if loop:
            yield corners[loop]
