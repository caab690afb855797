"""YOLO text files, one for each picture, and the files that name their classes."""

from __future__ import annotations

import re
from typing import NamedTuple

import yaml

from ...dataset.errors import DataError, SampleError
from ...dataset.text import lines_of
from ..sample import Boxes

_MOST_CLASSES = 100_000
# Boxes may overhang the picture, but numbers beyond this are pixels.
_FURTHEST = 2.0


class Legend(NamedTuple):
    """Without `classes`, the ids serve as names. With `pose`, key points follow each box."""

    classes: list[str] | None = None
    pose: bool = False


def read_legend(text: str, name: str) -> Legend:
    return Legend(_class_names(text, name), bool(re.search(r"^kpt_shape\s*:", text, re.MULTILINE)))


def names_classes(file_name: str) -> bool:
    lower = file_name.lower()
    plain_list = lower in ("classes.txt", "labels.txt", "_classes.txt")
    return plain_list or lower.endswith((".names", ".labels", ".yaml", ".yml"))


def _class_names(text: str, name: str) -> list[str] | None:
    """None for a YAML file that is about something else."""
    if not name.lower().endswith((".yaml", ".yml")):
        names = [line.strip() for line in lines_of(text.strip())]
    else:
        try:
            # BaseLoader builds no objects, and keeps a class called `no` or `007` as text.
            document = yaml.load(text.replace("\t", " "), yaml.BaseLoader)
            found = document.get("names") if isinstance(document, dict) else None
            if isinstance(found, dict):
                by_id = {int(number): label for number, label in found.items()}
                if not 0 <= min(by_id) <= max(by_id) < _MOST_CLASSES:
                    raise ValueError("a class id is out of range")
                found = [by_id.get(number, str(number)) for number in range(max(by_id) + 1)]
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            said = " ".join(str(error).split())
            raise DataError(f"{name} is not valid YAML for YOLO: {said}. Correct it.") from error
        if found is None:
            return None
        if not isinstance(found, list) or not all(isinstance(item, str) for item in found):
            raise DataError(f"In {name}, `names` is not a list of class names. Correct it.")
        names = [item.strip() for item in found]
    if not all(names) or len(set(names)) < len(names):
        raise DataError(f"{name} has an empty or repeated class name. Give each id its own name.")
    return names


def read_yolo(text: str, name: str, legend: Legend) -> Boxes | SampleError:
    classes = legend.classes
    corners, labels = [], []
    for number, line in enumerate(lines_of(text), 1):
        fields = line.partition("#")[0].split()
        if not fields:
            continue
        try:
            class_id, *values = (float(field.replace(",", ".")) for field in fields)
            count = len(classes) if classes else _MOST_CLASSES
            if not class_id.is_integer() or not 0 <= class_id < count:
                raise ValueError(f"the class id {fields[0]} is not one of 0 to {count - 1}")
            corners.append(
                _corners(values[:4] if legend.pose or _has_key_points(values) else values)
            )
        except ValueError as error:
            remedy = "Each line needs: class id, centre x, centre y, width, height, in 0..1."
            return SampleError("bad annotation", f"{name}, line {number}: {error}", remedy)
        labels.append(classes[int(class_id)] if classes else str(int(class_id)))
    return Boxes(tuple(corners), tuple(labels), relative=True)


def _has_key_points(values: list[float]) -> bool:
    """Each point's third number is its visibility. No polygon has a 2 there."""
    flags = set(values[6::3])
    return len(values) % 3 == 1 and 2 in flags and flags <= {0, 1, 2}


def _corners(values: list[float]) -> tuple[float, float, float, float]:
    if not all(abs(value) <= _FURTHEST for value in values):
        raise ValueError("its numbers are not fractions of the picture's size")
    # A fifth number is a detector's confidence.
    if len(values) in (4, 5):
        x, y, width, height = values[:4]
        if width < 0 or height < 0:
            raise ValueError("its width or height is negative")
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2
    if len(values) < 6 or len(values) % 2:
        raise ValueError(f"{len(values)} numbers make neither a box nor a polygon")
    xs, ys = values[::2], values[1::2]
    return min(xs), min(ys), max(xs), max(ys)
