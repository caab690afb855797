"""Makes one sample of the rows that each give one box of the same picture."""

from __future__ import annotations

import collections
from typing import Any

from ...options.conversion import Options
from ..annotations.shapes import Corners, Drawn, around, boxes_of, checked
from ..sample import Sample
from .box_columns import BoxColumns, number_in
from .sheet import Row, is_number
from .values import is_missing

# The class of every box, where the table has no column of classes.
_ONLY_CLASS = "object"


def with_boxes(
    samples: list[Sample], rows: list[Row], columns: BoxColumns, options: Options
) -> list[Sample]:
    by_key = collections.defaultdict(list)
    for sample, row in zip(samples, rows, strict=True):
        by_key[sample.key].append((sample, row))
    cells = [cell for row in rows for cell in columns.cells_in(row.cells)]
    numbers = [number_in(cell) for cell in cells if is_number(cell)]
    # Open Images and others give fractions of the picture.
    relative = bool(numbers) and max(numbers) <= 1 and any(0 < number < 1 for number in numbers)
    return [_joined(members, columns, relative, options) for members in by_key.values()]


def _joined(
    members: list[tuple[Sample, Row]], columns: BoxColumns, relative: bool, options: Options
) -> Sample:
    shapes, size = [], (0.0, 0.0)
    for sample, row in members:
        cells = columns.cells_in(row.cells)
        if sample.problem:
            return sample
        # A row without a box lists a picture that has none.
        if all(map(is_missing, cells)):
            continue
        try:
            if sample.lacks:
                raise ValueError("its box has no class")
            shapes.append(Drawn(str(sample.label or _ONLY_CLASS), _corners(cells, columns.form)))
            if columns.size and all(is_number(row.cells.get(name)) for name in columns.size):
                size = (
                    number_in(row.cells[columns.size[0]]),
                    number_in(row.cells[columns.size[1]]),
                )
        except ValueError as error:
            return sample.with_problem("bad annotation", str(error), "Correct that row.")
    first = members[0][0]
    if any((sample.split, sample.group) != (first.split, first.group) for sample, _ in members):
        return first.with_problem(
            "bad row", "its rows differ in their split or group", "Correct them."
        )
    if any(repr(sample.values) != repr(first.values) for sample, _ in members):
        return first.with_problem(
            "bad row",
            f"its rows differ in {' or '.join(first.values or ())}, of which a picture has one",
            "Leave out a column that describes each box, with --column NAME=drop.",
        )
    return first._replace(
        label=None,
        lacks=None,
        boxes=boxes_of(shapes, options.annotation_fields, size=size, relative=relative),
    )


def _corners(cells: list[Any], form: str) -> Corners:
    if len(cells) != 4:
        raise ValueError(f"its box has {len(cells)} numbers, not 4")
    x, y, third, fourth = map(number_in, cells)
    if form == "cxcywh":
        return around(x, y, third, fourth)
    return checked((x, y, third, fourth) if form == "xyxy" else (x, y, x + third, y + fourth))
