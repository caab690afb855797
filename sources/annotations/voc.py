"""Pascal VOC XML, one file for each picture."""

from __future__ import annotations

import math
import re
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from ...dataset.errors import SampleError
from ...dataset.storage import FileInfo
from ..listing import ListingFacts
from ..sample import Boxes
from .base import NO_FILE_NOTE, AnnotationFiles
from .pairing import Annotation, Pairing

FLAG_NAME = "box_difficult"
_DECLARATION = re.compile(r"\s*<\?xml[^>]*\?>")


class Voc(AnnotationFiles):
    extension = "xml"
    signs = (b"<annotation",)
    first_bytes = (b"<",)
    pairing = Pairing("annotation", Boxes(flag_name=FLAG_NAME, notes=(NO_FILE_NOTE,)))

    def read(self, files: list[FileInfo], facts: ListingFacts) -> list[Annotation]:
        return self.read_each(files, read_voc)


def read_voc(text: str, name: str) -> Boxes | SampleError:
    try:
        # The text is decoded already, and files often declare an encoding that they do not have.
        root = ElementTree.fromstring(_DECLARATION.sub("", text, count=1))
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2].lower()
        if root.tag != "annotation":
            raise ValueError(f"its root is <{root.tag}>, not <annotation>")
        # Only direct children: a person's <part> has a name and a box of its own.
        objects = root.findall("object")
        size = (_number(root, "size/width", 0), _number(root, "size/height", 0))
        return Boxes(
            tuple(map(_corners, objects)),
            tuple(_text(item, "name") for item in objects),
            FLAG_NAME,
            tuple(
                (item.findtext("difficult") or "").strip().lower() in ("1", "true")
                for item in objects
            ),
            size if all(size) else None,
        )
    except DefusedXmlException:
        reason = f"{name} declares XML entities, which are not expanded"
        return SampleError("bad annotation", reason, "Write their values out.")
    except (ParseError, ValueError) as error:
        return SampleError("bad annotation", f"{name}: {error}", "Correct that file.")


def _corners(item: Element) -> tuple[float, float, float, float]:
    left, top, right, bottom = (
        _number(item, f"bndbox/{n}") for n in ("xmin", "ymin", "xmax", "ymax")
    )
    if right < left or bottom < top:
        raise ValueError(f"a box ends before it starts: {left:g}, {top:g}, {right:g}, {bottom:g}")
    return left, top, right, bottom


def _text(element: Element, path: str) -> str:
    text = " ".join((element.findtext(path) or "").split())
    if not text:
        raise ValueError(f"an object has no {path}")
    return text


def _number(element: Element, path: str, default: float | None = None) -> float:
    if default is not None and not (element.findtext(path) or "").strip():
        return default
    number = float(_text(element, path).replace(",", "."))
    if not math.isfinite(number):
        raise ValueError(f"{path} is {number}")
    return number
