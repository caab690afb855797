"""Gives stored sound the rate and channels that the decoder would have given its file."""

from __future__ import annotations

import numpy as np

from ..dataset.errors import import_extra
from ..dataset.features import storable
from ..dataset.notes import Notes
from ..options.conversion import Options
from .cast import scale_amplitude
from .step import Value


def conform_sound(name: str, value: Value, options: Options, notes: Notes) -> None:
    """It keeps its dtype, unless --dtype is still to scale it from -1..1."""
    own, sound, rate = options.of(name), value.data, value.quantity.sample_rate
    if own.channels == 1:
        notes.applied.add(f"channels {name}" if options.names(name, "channels") else "channels")
    notes.applied.add("sample_rate")
    mixes, wanted = own.channels == 1 and sound.shape[1] > 1, options.sample_rate or rate
    if not (mixes or wanted != rate or own.dtype):
        return
    if sound.dtype.kind == "i":
        sound = sound / -float(np.iinfo(sound.dtype).min)
    sound = sound.astype(np.float32)
    if mixes:
        sound = sound.mean(1, keepdims=True)
        notes.add("sound mixed down")
    if wanted != rate:
        length = max((2 * len(sound) * wanted + rate) // (2 * rate), 1)
        sound = import_extra("soxr", "media").resample(sound, rate, wanted, "HQ")[:length]
        sound = np.pad(sound, ((0, length - len(sound)), (0, 0)))
        notes.add("sound resampled")
    if not own.dtype:
        sound = scale_amplitude(sound, value.data.dtype.name, notes)
    value.data, value.quantity = storable(sound), value.quantity._replace(sample_rate=wanted)
