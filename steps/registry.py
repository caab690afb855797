"""The table of steps, in the order in which they run."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..dataset.notes import Notes
from ..formats.pieces import Pieces
from ..options.conversion import Options
from . import background, bands, cast, channels, encode, geometry, resize, scans, upright
from .step import Step, Values
from .tiles import tiles_of

# Cuts a sample into pieces. The function that it is given runs the steps on the sample.
Cutter = Callable[[Values, Options, Notes, Callable[[Values], None]], Pieces[Values]]


class Steps(NamedTuple):
    """A sample is cut into pieces after the first, and the user's function runs before the last.

    Where only that function makes a picture, those `on_new_pictures` follow it.
    """

    on_the_sample: tuple[Step, ...]
    on_each_piece: tuple[Step, ...]
    on_new_pictures: tuple[Step, ...]
    on_each_record: tuple[Step, ...]


_ALL = Steps(
    (
        resize.SCALE_REDUCED,
        upright.UPRIGHT,
        background.BACKGROUND,
        bands.BANDS,
        channels.CHANNELS,
        cast.CAST_MASKS,
        scans.ORIENT,
        scans.SPACING,
        resize.RESIZE,
    ),
    (cast.CAST, geometry.GEOMETRY),
    (background.BACKGROUND, bands.BANDS, channels.CHANNELS, resize.RESIZE),
    (encode.ENCODE,),
)
_ALWAYS = {upright.UPRIGHT, channels.CHANNELS, geometry.GEOMETRY}
_RESIZING = (resize.SCALE_REDUCED, resize.RESIZE)
# Found by identity, since hashing the options would take longer than a small sample does.
_latest: tuple[Options | None, Steps] = (None, _ALL)


def wanted_cutter(options: Options) -> Cutter | None:
    return tiles_of if options.tile else None


def wanted_steps(options: Options) -> Steps:
    global _latest
    known, steps = _latest
    if known is not options:
        steps = _choose(options)
        _latest = options, steps
    return steps


def _choose(options: Options) -> Steps:
    def is_asked_for(step: Step) -> bool:
        return any(options.value_of(name) != getattr(Options, name) for name in step.options)

    steps = Steps(
        *(
            tuple(step for step in stage if step.is_wanted(options) or is_asked_for(step))
            for stage in _ALL
        )
    )
    return steps._replace(on_new_pictures=tuple(filter(is_asked_for, steps.on_new_pictures)))


def steps_for_bare_files(options: Options) -> tuple[Step, ...] | None:
    """Those that change a bare picture with the wanted channels, or an array.

    None if that takes more than giving every picture one size.
    """
    adds = (
        options.map or options.tile or options.geometry or options.dicom_fields or options.decoder
    )
    steps = {step for stage in wanted_steps(options) for step in stage} - _ALWAYS
    if adds or options.grid:
        return None
    if steps == set(_RESIZING) and options.resize and not options.named:
        return _RESIZING
    return None if steps else ()
