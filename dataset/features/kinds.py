"""Finds the feature for a value, or for its stored description."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .base import Feature
from .clip import ClipBytes, EncodedClip
from .packed import PackedArray, PackedTensor
from .picture import EncodedPicture, PictureBytes
from .scalars import Integer, Text
from .tensor import DTYPE_NAMES, Tensor
from .texts import TextList, Texts

# What one record holds under one name: the name, kind, dtype and exact shape.
FeatureSignature = tuple[str, str, str, tuple[int, ...]]

KINDS: dict[str, type[Feature]] = {
    kind.kind: kind
    for kind in (Tensor, PackedTensor, EncodedPicture, EncodedClip, Integer, Text, Texts)
}


def signature_of(name: str, value: Any) -> FeatureSignature:
    if isinstance(value, np.ndarray):
        return name, "tensor", DTYPE_NAMES[value.dtype], value.shape
    if isinstance(value, PictureBytes):
        return name, "picture", value.dtype, value.shape
    if isinstance(value, PackedArray):
        return name, "packed", DTYPE_NAMES[value.array.dtype], value.array.shape
    if isinstance(value, ClipBytes):
        return name, "clip", value.dtype, value.shape
    if isinstance(value, TextList):
        return name, "texts", "string", (len(value),)
    return (
        (name, "integer", "int64", ()) if isinstance(value, int) else (name, "text", "string", ())
    )


def feature_of(signature: FeatureSignature) -> Feature:
    _, kind, dtype, shape = signature
    return KINDS[kind](dtype, shape)


def feature_from_json(fields: Mapping[str, Any], strict: bool = False) -> Feature:
    """Raises ValueError with the reason if the description is not a valid one.

    A stored one is read `strict`ly. A user's own may carry remarks.
    """
    if not isinstance(fields, Mapping) or not {"dtype", "shape"} <= fields.keys():
        raise ValueError('it needs a "dtype" and a "shape"')
    dtype, shape = fields["dtype"], fields["shape"]
    if dtype not in (*DTYPE_NAMES.values(), "string"):
        raise ValueError(f"{dtype!r} is not one of {', '.join(sorted(DTYPE_NAMES.values()))}")
    if not isinstance(shape, list) or not all(
        size is None or (type(size) is int and size >= 0) for size in shape
    ):
        raise ValueError(f"the shape {shape!r} is not a list of sizes and nulls")
    kind = fields.get("kind", ("texts" if shape else "text") if dtype == "string" else "tensor")
    if kind not in KINDS:
        raise ValueError(f"the kind {kind!r} is not one of {', '.join(KINDS)}")
    if strict and (unknown := fields.keys() - {"kind", "dtype", "shape", "holds_classes"}):
        raise ValueError(f"it has the unknown field {min(unknown)!r}")
    return KINDS[kind](dtype, tuple(shape), bool(fields.get("holds_classes")))
