"""COCO detection JSON."""

from __future__ import annotations

import collections
import json
import math
import re
from typing import Any

from ...dataset.errors import DataError, SampleError
from ...dataset.storage import FileInfo
from ...formats.text import read_text
from ..listing import ListingFacts
from ..sample import Boxes
from ..tree import Tree
from .base import AnnotationFiles
from .pairing import Annotation, Pairing

FLAG_NAME = "box_crowd"


class Coco(AnnotationFiles):
    extension = "json"
    signs = (b'"images"', b'"categories"', b'"annotations"')
    first_bytes = (b"{", b"[")
    files_in_batch = 1
    pairing = Pairing(
        "annotation",
        SampleError(
            "not annotated",
            "the COCO file does not list it under images",
            "Add it there, even with no boxes, or leave it out of SRC.",
        ),
    )

    @classmethod
    def found_among(cls, tree: Tree, files: list[FileInfo]) -> bool:
        # Label Studio puts a notes.json with only categories beside YOLO files.
        return super().found_among(tree, [f for f in files if not f.name.endswith("notes.json")])

    def read(self, files: list[FileInfo], facts: ListingFacts) -> list[Annotation]:
        (file,) = files
        path = self.path_of(file)
        try:
            document = json.loads(read_text(self.tree.storage, path, file.size))
        except (ValueError, RecursionError) as error:
            raise DataError(f"{path} is not valid JSON: {error}. Export it again.") from error
        if isinstance(document, dict) and {"images", "categories"} <= document.keys():
            return read_coco(document, file.name, facts)
        if self.single_file:
            raise DataError(f"{path} is not COCO: it lacks `images` or `categories`.")
        facts.warn("not-coco", file.name)
        return []


def read_coco(document: Any, name: str, facts: ListingFacts) -> list[Annotation]:
    """`name` is the file's path below --annotations; its folders help to tell pictures apart."""
    try:
        classes = _classes(document["categories"], name)
        images = {_id(image["id"]): image for image in document["images"]}
        if len(images) < len(document["images"]):
            raise DataError(f"{name} gives two images the same id. Give each its own.")
        by_image = collections.defaultdict(list)
        for annotation in document.get("annotations") or []:
            by_image[_id(annotation["image_id"])].append(annotation)
        folders = name.split("/")[:-1]
        folders += re.findall(r"(?<![a-z])(train|val|test)", name.rpartition("/")[2].lower())[:1]
        annotations = [
            Annotation(
                "/".join([*folders, image["file_name"].strip().replace("\\", "/")]),
                _boxes(image, by_image.get(image_id, []), classes, name),
            )
            for image_id, image in images.items()
        ]
    except (KeyError, TypeError, AttributeError) as error:
        fault = f"an entry lacks {error}" if isinstance(error, KeyError) else error
        raise DataError(f"{name} is not valid COCO: {fault}. Export it again.") from error
    for image_id in by_image.keys() - images.keys():
        facts.warn("boxes-without-image", f"{image_id} in {name}")
    facts.class_orders[name] = list(classes.values())
    facts.source_class_ids.update(
        {label: int(own) for own, label in classes.items() if own.lstrip("-").isdigit()}
    )
    return annotations


def _id(value: Any) -> str:
    """Tools write the same id as 7, 7.0 or "7"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _classes(categories: list[dict[str, Any]], name: str) -> dict[str, str]:
    classes = {_id(category["id"]): str(category["name"]).strip() for category in categories}
    if any(category["name"] is None for category in categories) or not all(classes.values()):
        raise DataError(f"{name} has a category with an empty name. Give it one.")
    if len(classes) < len(categories):
        raise DataError(f"{name} gives two categories the same id. Give each its own.")
    return classes


def _boxes(
    image: dict[str, Any], annotations: list[dict[str, Any]], classes: dict[str, str], name: str
) -> Boxes | SampleError:
    corners, labels, flags = [], [], []
    where = f"image {image['id']}"
    try:
        size = (float(image.get("width") or 0), float(image.get("height") or 0))
        for annotation in annotations:
            where = f"annotation {annotation.get('id', '')}".strip()
            box = annotation.get("bbox")
            if not isinstance(box, list) or len(box) != 4:
                raise ValueError("its bbox is not four numbers")
            x, y, width, height = map(float, box)
            if not math.isfinite(x + y + width + height) or width < 0 or height < 0:
                raise ValueError(f"its bbox {box} has no valid width and height")
            if (category := _id(annotation.get("category_id"))) not in classes:
                raise ValueError(f"its category_id {category} is not among the categories")
            corners.append((x, y, x + width, y + height))
            labels.append(classes[category])
            flags.append(annotation.get("iscrowd") in (1, "1", "true"))
    except (ValueError, TypeError) as error:
        return SampleError("bad annotation", f"{name}, {where}: {error}", "Correct that entry.")
    return Boxes(
        tuple(corners), tuple(labels), FLAG_NAME, tuple(flags), size if all(size) else None
    )
