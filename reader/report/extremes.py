"""The darkest, brightest, most blurred, smallest and most oddly shaped pictures."""

from __future__ import annotations

import heapq
import math
import statistics
from collections.abc import Mapping
from typing import NamedTuple

from .arrays import channel_axis
from .catalog import Catalog, Json, Shapes
from .survey import Survey

_SHOWN = 16


class Sizes(NamedTuple):
    """The shape of each record's main feature, without its channels."""

    of: dict[int, tuple[int, ...]]
    coverage: str


def known_shapes(catalog: Catalog, survey: Survey) -> Mapping[int, Shapes]:
    return dict(enumerate(catalog.shapes)) or survey.shapes


def sizes_of(catalog: Catalog, survey: Survey) -> Sizes:
    shapes = known_shapes(catalog, survey)
    # Many records share one dict of shapes.
    sizes = {key: _size(catalog, each) for key, each in {id(e): e for e in shapes.values()}.items()}
    found = {number: size for number, each in shapes.items() if (size := sizes[id(each)])}
    return Sizes(found, catalog.coverage(len(catalog.shapes) or survey.count))


def _size(catalog: Catalog, shapes: Shapes) -> tuple[int, ...]:
    for name in catalog.contents(shapes):
        channels = channel_axis(shapes[name], catalog.roles[name])
        return tuple(length for axis, length in enumerate(shapes[name]) if axis != channels)
    return ()


def extremes_of(catalog: Catalog, survey: Survey, sizes: Sizes) -> list[Json]:
    """Each has `records`, and a figure for each of those in `notes`."""
    sampled, rows = catalog.coverage(survey.count), []
    for title, values, sign, words in (
        ("Darkest", survey.brightness, 1, "mean {:.4g}"),
        ("Brightest", survey.brightness, -1, "mean {:.4g}"),
        ("Most blurred", survey.sharpness, 1, "detail {:.2f}"),
    ):
        records = _least({number: sign * value for number, value in values.items()})
        rows.append((title, sampled, records, [words.format(values[n]) for n in records]))
    ratios = {n: math.log(size[1] / size[0]) for n, size in sizes.of.items() if len(size) > 1}
    usual = statistics.median_low(ratios.values() or [0])
    for title, values in (
        ("Smallest", {number: float(math.prod(size)) for number, size in sizes.of.items()}),
        ("Most oddly shaped", {n: -round(abs(ratio - usual), 2) for n, ratio in ratios.items()}),
    ):
        records = _least(values)
        notes = [" \xd7 ".join(map(str, sizes.of[number])) for number in records]
        rows.append((title, sizes.coverage, records, notes))
    fields = ("title", "coverage", "records", "notes")
    return [dict(zip(fields, row, strict=True)) for row in rows if row[2]]


def _least(values: Mapping[int, float]) -> list[int]:
    """Only those below the median, so that a picture like any other is never called extreme."""
    usual = statistics.median_high(values.values() or [0])
    return [n for n in heapq.nsmallest(_SHOWN, values, values.__getitem__) if values[n] < usual]
