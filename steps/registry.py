"""The table of steps, in the order in which they run."""

from __future__ import annotations

from ..options.conversion import Options
from . import background, cast, channels, encode, resize, upright
from .step import Step

STEPS = (
    upright.UPRIGHT,
    background.BACKGROUND,
    channels.CHANNELS,
    resize.RESIZE,
    cast.CAST,
    encode.ENCODE,
)


def steps_for(options: Options) -> list[Step]:
    return [step for step in STEPS if step.is_wanted(options)]
