"""The values of a file that `export` wrote, which need no guess at what they mean."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..dataset.features import storable
from ..dataset.notes import Notes
from ..dataset.pixels import upright
from ..dataset.roles import MASK, ROLES_BY_NAME, SOUND
from ..formats.drawn.regions import BACKGROUND
from ..formats.format import Decoded
from ..formats.part import Meaning, Part
from ..formats.pictures.picture import Picture
from ..formats.quantity import Quantity, Volume
from ..formats.windowed import Windowed
from ..options.conversion import Options
from .sound import conform_sound
from .step import Value


def is_as_exported(part: Part, options: Options) -> bool:
    """A mask whose values the user states is read like any other."""
    is_stated = options.mask_values or options.legend or options.mask_foreground
    return bool(part.meaning) and not (part.role == "mask" and (is_stated or options.mask_colours))


def as_exported(
    decoded: Decoded, part: Part, class_ids: Mapping[str, int], options: Options, notes: Notes
) -> Value:
    assert part.meaning
    value = _value(decoded, part.meaning)
    if value.role is SOUND:
        conform_sound(part.feature, value, options, notes)
    if part.meaning.classes:
        value.data = _renumbered(value.data, part.meaning.classes, class_ids, options)
    return value


def _renumbered(
    mask: Any, classes: tuple[str, ...], class_ids: Mapping[str, int], options: Options
) -> Any:
    """The dataset may order, merge or drop the classes. Any other value stays what it is."""
    renames, unknown = dict(options.rename_class), MASK.padding(mask.dtype.name)
    dropped = 0 if classes[0] == BACKGROUND else unknown
    names = (renames.get(name, name) for name in classes)
    ids = [class_ids[name] if name else dropped for name in names]
    if ids == list(range(len(ids))):
        return mask
    table = np.array(ids, mask.dtype)

    def renumber(values: Any) -> Any:
        is_class = (values >= 0) & (values < len(table))
        return storable(np.where(is_class, table.take(values.astype(np.intp), mode="clip"), values))

    return mask.then(renumber, mask.ndim) if isinstance(mask, Windowed) else renumber(mask)


def _value(decoded: Decoded, meaning: Meaning) -> Value:
    role = ROLES_BY_NAME[meaning.role]
    quantity = Quantity(
        unit=meaning.unit,
        no_data=meaning.no_data,
        dimensions=meaning.dimensions,
        sample_rate=meaning.sample_rate,
    )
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
