"""Puts a colour behind transparent pixels."""

from __future__ import annotations

import numpy as np

from ..dataset.notes import Notes
from ..dataset.pixels import with_channels
from ..options.conversion import Options
from .step import Step, Value


def _flatten(values: dict[str, Value], options: Options, notes: Notes) -> None:
    assert options.background
    for value in values.values():
        if not value.picture or value.picture.bands or value.data.shape[2] % 2:
            continue
        pixels = with_channels(value.data, 4)
        full = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
        alpha = pixels[..., 3:] / full
        mixed = pixels[..., :3] * alpha + np.array(options.background) * (full / 255) * (1 - alpha)
        value.data = (mixed if full == 1 else np.rint(mixed)).astype(pixels.dtype)
        value.picture = value.picture._replace(encoded=None)
        notes.add("background filled in")


BACKGROUND = Step(lambda options: options.background, _flatten, ("background",))
