"""Settles what follows the class on a dataset's YOLO lines: a box, a pose or a polygon."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

Line = Sequence[float]


def line_form(lines: Iterable[Line]) -> tuple[str | None, bool]:
    """The value for --yolo-lines, and whether it is sure. None if all are plain boxes."""
    longer = [line for line in lines if len(line) > 5]
    if not longer:
        return None, True
    if len({len(line) for line in longer}) > 1:
        return "polygon", True
    # A tracker adds a confidence and an id.
    if len(longer[0]) == 6 and all(line[5].is_integer() for line in longer):
        return "box", any(line[5] > 1 for line in longer)
    if all(map(has_visibility, longer)):
        return "pose3", True
    if all(map(_is_turned_box, longer)) or not all(map(_may_be_pose, longer)):
        return "polygon", True
    is_pose = len(longer) >= 20 or any(_area(line) < 1e-9 for line in longer)
    return "pose2" if is_pose else "polygon", False


def has_visibility(line: Line) -> bool:
    return len(line) > 5 and len(line) % 3 == 1 and set(line[6::3]) <= {0, 1, 2}


def _is_turned_box(line: Line) -> bool:
    """Its diagonals halve each other. A ninth number is a confidence."""
    return (
        len(line) in (8, 9)
        and _area(line[:8]) > 1e-9
        and all(abs(line[i] + line[i + 4] - line[i + 2] - line[i + 6]) < 2e-3 for i in (0, 1))
    )


def _may_be_pose(line: Line) -> bool:
    """Whether the points after the first four numbers lie in the box that those would give."""
    x, y, width, height = line[:4]
    return len(line) % 2 == 0 and all(
        (across, down) == (0, 0)
        or (abs(across - x) <= 0.6 * width and abs(down - y) <= 0.6 * height)
        for across, down in zip(line[4::2], line[5::2], strict=True)
    )


def _area(line: Line) -> float:
    xs, ys = line[::2], line[1::2]
    return abs(sum(xs[i - 1] * ys[i] - xs[i] * ys[i - 1] for i in range(len(ys)))) / 2
