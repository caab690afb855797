"""What the features of other people's records mean, by their usual names."""

from __future__ import annotations

import re

from ...dataset.roles import (
    ARRAY,
    BOX_FLAGS,
    BOXES,
    IDENTITY,
    INSTANCES,
    LABEL,
    MASK,
    PICTURE,
    Role,
    role_of,
)
from ..layout import Column
from .schema import ForeignFeature, ForeignSchema

_LABELS = ("class", "target", "image/class/label")
_FLAGS = ("image/object/is_crowd", "image/object/difficult")
_MASK = re.compile(
    r"(?<![a-z])(masks?|seg|segmentation|annotation|labels?|gt)(?![a-z])", re.IGNORECASE
)
_PICTURE = re.compile("image|img", re.IGNORECASE)
_OTHER_OBJECT_LIST = Role("object list", is_annotation=True, per_object=True, side=None)


def foreign_columns(schema: ForeignSchema) -> dict[str, Column]:
    has_boxes = "boxes" in schema and "image/encoded" in schema
    return {
        name: Column(
            each.dtype,
            each.shape or (),
            _role(name, each, schema, has_boxes),
            "label" in name.lower() or name in _LABELS,
            each.is_picture and len(each.shape or ()) > 3,
        )
        for name, each in schema.items()
    }


def _role(name: str, feature: ForeignFeature, schema: ForeignSchema, has_boxes: bool) -> Role:
    rank = len(feature.shape or ())
    if has_boxes and name.startswith("image/object/"):
        # Only a list that every record has is sure to have an entry for each box.
        is_whole = not any(raw.is_uneven for raw in feature.raw)
        return (
            (BOX_FLAGS if name in _FLAGS else INSTANCES if rank > 2 else _OTHER_OBJECT_LIST)
            if is_whole
            else IDENTITY
        )
    is_picture = feature.is_picture or (
        rank == 3 and bool(_PICTURE.search(name)) and (feature.shape or ())[2] in (1, 3, 4)
    )
    has_others = any(other != name and len(each.shape or ()) > 1 for other, each in schema.items())
    if (
        _MASK.search(name)
        and has_others
        and (
            feature.is_picture
            or (rank > 1 and role_of(name) is not BOXES and "label" not in name)
            or name == "mask"
        )
    ):
        return MASK
    if is_picture:
        return PICTURE
    if name in _LABELS and feature.dtype != "string" and "label" not in schema:
        return LABEL
    # Sizes, formats and file names.
    if name.startswith("image/") and "image/encoded" in schema:
        return IDENTITY
    return ARRAY if (role := role_of(name)) is PICTURE else role
