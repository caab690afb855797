"""One class per way of storing a value. Each checks, encodes, parses and decodes it."""

from .base import Feature, Shape, shape_text
from .clip import ClipBytes, EncodedClip
from .kinds import KINDS, FeatureSignature, feature_from_json, feature_of, signature_of
from .packed import PackedArray
from .picture import EncodedPicture, PictureBytes
from .scalars import Integer, Text
from .tensor import Tensor, storable
from .texts import TextList

__all__ = [
    "KINDS",
    "ClipBytes",
    "EncodedClip",
    "EncodedPicture",
    "Feature",
    "FeatureSignature",
    "Integer",
    "PackedArray",
    "PictureBytes",
    "Shape",
    "Tensor",
    "Text",
    "TextList",
    "feature_from_json",
    "feature_of",
    "shape_text",
    "signature_of",
    "storable",
]
