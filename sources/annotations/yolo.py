"""YOLO text files, one for each picture."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator
from dataclasses import field

from ...dataset.errors import SampleError
from ...dataset.storage import FileInfo, Storage, parent
from ...formats.text import lines_of, read_text
from ..listing import ListingFacts
from ..sample import Boxes
from ..tree import Tree
from .base import NO_FILE_NOTE, AnnotationFiles
from .pairing import Annotation, Pairing
from .yolo_legend import MOST_CLASSES, Legend, find_legend, names_classes, read_legend

# Boxes may overhang the picture, but numbers beyond this are pixels.
_FURTHEST = 2.0


@dataclasses.dataclass(frozen=True)
class Yolo(AnnotationFiles):
    legend: Legend = field(default_factory=Legend)

    extension = "txt"
    # Any text file will do.
    signs = (b"",)
    pairing = Pairing("annotation", Boxes(relative=True, notes=(NO_FILE_NOTE,)))

    @classmethod
    def open(cls, tree: Tree, files: list[FileInfo], single_file: bool) -> Yolo:
        return cls(tree, single_file, find_legend(tree, files))

    @classmethod
    def described_by(cls, path: str, storage: Storage, skipped: tuple[str, ...]) -> Yolo | None:
        if not names_classes(path.rpartition("/")[2]):
            return None
        legend = read_legend(read_text(storage, path), path)
        return cls(Tree.of(parent(path), storage, skipped), legend=legend)

    def owns(self, name: str) -> bool:
        return super().owns(name) and not names_classes(name.rpartition("/")[2])

    def read(self, files: list[FileInfo], facts: ListingFacts) -> list[Annotation]:
        found = self.read_each(files, functools.partial(read_yolo, legend=self.legend))
        boxes = [each.payload for each in found if isinstance(each.payload, Boxes)]
        names = self.legend.classes or _numbers_up_to(label for b in boxes for label in b.labels)
        facts.class_orders[f"{len(names):09}"] = names
        return found


def _numbers_up_to(labels: Iterator[str]) -> list[str]:
    return [str(number) for number in range(max(map(int, labels), default=-1) + 1)]


def read_yolo(text: str, name: str, legend: Legend) -> Boxes | SampleError:
    classes = legend.classes
    corners, labels = [], []
    for number, line in enumerate(lines_of(text), 1):
        fields = line.partition("#")[0].split()
        if not fields:
            continue
        try:
            class_id, *values = (float(field.replace(",", ".")) for field in fields)
            count = len(classes) if classes else MOST_CLASSES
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
