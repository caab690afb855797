"""The table of steps, in the order in which they run."""

from __future__ import annotations

from ..options.conversion import OPTIONS, Options
from . import background, bands, cast, channels, encode, geometry, resize, scans, upright

# Tiles are cut after the first of these, and the user's function runs before the last.
ON_THE_SAMPLE = (
    upright.UPRIGHT,
    background.BACKGROUND,
    bands.BANDS,
    channels.CHANNELS,
    scans.ORIENT,
    scans.SPACING,
    resize.RESIZE,
)
ON_EACH_TILE = (cast.CAST, geometry.GEOMETRY)
ON_EACH_RECORD = (encode.ENCODE,)


def flag_that_needs_pictures(options: Options) -> str | None:
    steps = (
        step for step in ON_THE_SAMPLE + ON_EACH_TILE + ON_EACH_RECORD if step.is_wanted(options)
    )
    return next(
        (
            OPTIONS[name].flag
            for step in steps
            for name in step.picture_options
            if getattr(options, name)
        ),
        None,
    )
