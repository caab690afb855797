"""Finds the columns in which each row of a table gives one box."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...dataset.errors import UsageError
from ...options.values import BOX_FORMS
from .sheet import is_number
from .values import is_missing

# Names that leave no doubt, with their forms.
_PLAIN = {
    ("xmin", "ymin", "xmax", "ymax"): "xyxy",
    ("x_min", "y_min", "x_max", "y_max"): "xyxy",
    ("x1", "y1", "x2", "y2"): "xyxy",
    ("left", "top", "right", "bottom"): "xyxy",
    ("bbox_x", "bbox_y", "bbox_width", "bbox_height"): "xywh",
}
# These may also be where a picture was cut from, and its size.
_STARTS = {
    **dict.fromkeys(
        (("x", "y"), ("xmin", "ymin"), ("x_min", "y_min"), ("x1", "y1"), ("left", "top")), "xywh"
    ),
    **dict.fromkeys(
        (("x_center", "y_center"), ("center_x", "center_y"), ("cx", "cy"), ("xc", "yc")), "cxcywh"
    ),
}
_EXTENTS = (("w", "h"), ("box_width", "box_height"), ("width", "height"))
_ONE_CELL = ("bbox", "box", "bounding_box")
_SIZE_NAMES = (("width", "height"), ("image_width", "image_height"))


class BoxColumns(NamedTuple):
    """`names` are four columns, or one with four numbers. `size` are those of the picture."""

    names: tuple[str, ...]
    form: str
    size: tuple[str, ...]

    def cells_in(self, row: Mapping[str, Any]) -> list[Any]:
        cells = [row.get(name) for name in self.names]
        return _parts_of(cells[0]) if len(cells) == 1 else cells


def box_columns(free: set[str], uses: Mapping[str, str]) -> BoxColumns | None:
    """Those whose `uses` say so, or else those of the `free` ones whose names do."""
    size = next((names for names in _SIZE_NAMES if free.issuperset(names)), ())
    stated = sorted(
        (use, name)
        for name, use in uses.items()
        if use in BOX_FORMS or any(use in parts for parts in BOX_FORMS.values())
    )
    if not stated:
        names = next((names for names in _PLAIN if free.issuperset(names)), None)
        return BoxColumns(names, _PLAIN[names], size) if names else None
    for form, parts in BOX_FORMS.items():
        for wanted in (parts, (form,)):
            if [use for use, _ in stated] == sorted(wanted):
                return BoxColumns(tuple(map(dict(stated).__getitem__, wanted)), form, size)
    raise UsageError(
        f"--column: {', '.join(f'{name}={use}' for use, name in stated)} make no box. It takes "
        f"the four columns {' or '.join(map(' '.join, BOX_FORMS.values()))}; or one that holds "
        f"four numbers, as {' or '.join(BOX_FORMS)}."
    )


def likely_box_uses(cells: Mapping[str, Sequence[Any]]) -> tuple[dict[str, str], bool]:
    """The uses of columns that seem to give a box, and whether their form is clear."""
    for start, form in _STARTS.items():
        for extent in _EXTENTS:
            if cells.keys() >= {*start, *extent}:
                return dict(zip((*start, *extent), BOX_FORMS[form], strict=True)), True
    for name in _ONE_CELL:
        boxes = list(filter(None, map(_parts_of, cells.get(name, ())[:1000])))
        if boxes and all(len(box) == 4 and all(map(is_number, box)) for box in boxes):
            numbers = [list(map(number_in, box)) for box in boxes]
            return {name: "xywh"}, any(box[2] < box[0] or box[3] < box[1] for box in numbers)
    return {}, False


def number_in(cell: Any) -> float:
    if not is_number(cell):
        shown = "empty" if cell is None else repr(cell)
        raise ValueError(f"a corner of its box is {shown}, not a number")
    return float(str(cell).replace(",", "."))


def _parts_of(cell: Any) -> list[Any]:
    if isinstance(cell, list):
        return cell
    return [] if is_missing(cell) else re.findall(r"[^][()\s,;]+", str(cell))
