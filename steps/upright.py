"""Turns pictures as their EXIF orientation says."""

from __future__ import annotations

from ..dataset.notes import Notes
from ..dataset.pixels import upright
from ..options.conversion import Options
from .step import Step, Value

TURNED = "turned upright"


def _turn(values: dict[str, Value], _options: Options, notes: Notes) -> None:
    for value in values.values():
        if value.picture and value.picture.orientation != 1:
            value.grid = value.grid and value.grid.turned(
                value.picture.orientation, value.data.shape
            )
            value.data = upright(value.data, value.picture.orientation)
            notes.add(TURNED)


UPRIGHT = Step(lambda _: True, _turn)
