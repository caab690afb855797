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


def leaves_as_decoded(options: Options) -> bool:
    """Whether no step changes a bare picture with the wanted channels, or an array."""
    wanted = {
        step for step in ON_THE_SAMPLE + ON_EACH_TILE + ON_EACH_RECORD if step.is_wanted(options)
    }
    adds = (
        options.map or options.tile or options.geometry or options.dicom_fields or options.decoder
    )
    return not adds and wanted == {upright.UPRIGHT, channels.CHANNELS, geometry.GEOMETRY}
