"""A clip of frames, as [N, H, W, C]."""

from typing import Any

import numpy as np

from ..pixels import Array
from .role import Role

_SHOWN = 4


class Video(Role):
    def previews(self, value: Any) -> dict[str, Array]:
        numbers = np.unique(np.linspace(0, len(value) - 1, _SHOWN).round().astype(int))
        shown = value[numbers][..., : 3 if value.shape[3] > 2 else 1]
        if shown.dtype != np.uint8:
            # After --values keep or a function, the values may have any range.
            shown = np.nan_to_num(shown.astype(np.float32), posinf=0, neginf=0)
            low, high = min(shown.min(), 0), max(shown.max(), 1)
            shown = np.rint((shown - low) / (high - low) * 255).astype(np.uint8)
        return {f"frame {n} of {len(value)}": each for n, each in zip(numbers, shown, strict=True)}


# No name implies it, since tables often have a column called `video`.
VIDEO = Video("video", (), "smooth", on_picture=True, casting="rescale", has_frames=True)
