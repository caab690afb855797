"""KITTI's object labels, one text file for each picture."""

from __future__ import annotations

import re

from ...dataset.storage import FileInfo
from ...formats.text import lines_of
from ..companion import Annotation
from ..listing import ListingFacts
from ..sample import Boxes
from .base import AnnotationFiles
from .shapes import Drawn, checked

# A class, three numbers, the box, seven numbers in space, and perhaps a score.
_FIELD_COUNTS = (15, 16)
# These hold text files of the same names, about the cameras and the road.
_OTHER_FOLDERS = frozenset({"calib", "planes", "oxts"})


class Kitti(AnnotationFiles):
    extension = "txt"
    sign = re.compile(rb"^\s*[a-z][\w-]*([ \t]+-?\d[\d.e+-]*){14,15}[ \t]*(\r|\n|$)")

    def owns(self, name: str) -> bool:
        return super().owns(name) and _OTHER_FOLDERS.isdisjoint(name.split("/")[:-1])

    def read(self, files: list[FileInfo], facts: ListingFacts) -> list[Annotation]:
        return self.read_each(files, facts, self._parse)

    def _parse(self, file: FileInfo, facts: ListingFacts) -> Boxes:
        shapes = []
        for number, line in enumerate(lines_of(self.text_of(file, facts)), 1):
            if fields := line.split():
                if len(fields) not in _FIELD_COUNTS:
                    raise ValueError(f"line {number} has {len(fields)} values, not KITTI's 15")
                shapes.append(Drawn(fields[0], checked(list(map(float, fields[4:8])))))
        objects = [each for each in shapes if each.label.lower() != "dontcare"]
        return self.boxes(
            objects, remarks=["DontCare regions left out"] * (len(shapes) - len(objects))
        )
