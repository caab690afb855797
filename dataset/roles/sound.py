"""Sound, as [samples, channels]."""

from typing import Any

import numpy as np

from ..pixels import Array
from .role import Role

_CHANNELS_SHOWN = 2


class Sound(Role):
    def previews(self, value: Any) -> dict[str, Array]:
        """A waveform for each of the first channels."""
        channels = np.transpose(value)[:_CHANNELS_SHOWN] if np.ndim(value) == 2 else ()
        return {f"channel {number}": each for number, each in enumerate(channels)}


# No name implies it, since an array that is called "audio" may have any shape.
SOUND = Sound("sound", resampling="smooth", casting="amplitude")
