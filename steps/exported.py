"""The values of a file that `export` wrote, which need no guess at what they mean."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..dataset.features import storable
from ..dataset.pixels import upright
from ..dataset.roles import ROLES_BY_NAME
from ..formats.format import Decoded
from ..formats.part import Meaning
from ..formats.pictures.picture import Picture
from ..formats.quantity import Quantity, Volume
from .step import Value


def as_exported(decoded: Decoded, meaning: Meaning) -> Value:
    role = ROLES_BY_NAME[meaning.role]
    quantity = Quantity(unit=meaning.unit, no_data=meaning.no_data, dimensions=meaning.dimensions)
    content: Any = decoded
    if isinstance(content, dict):
        (content,) = content.values()
    if isinstance(content, Picture):
        if role.is_picture:
            return Value(role, content.pixels, content, quantity)
        pixels = upright(content.pixels, content.orientation)
        # An editor may have saved a mask in grey RGB. One in colours then has the wrong shape.
        content = pixels if np.ptp(pixels[..., :3], axis=2).any() else pixels[..., 0]
    data = content.voxels if isinstance(content, Volume) else content
    data = storable(data) if isinstance(data, np.ndarray) else data
    picture = Picture(data, bands=not meaning.has_colours) if role.is_picture else None
    return Value(role, data, picture, quantity)
