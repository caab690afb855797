"""Values that stay in their file until a window of them is asked for."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from ..dataset.pixels import Array
from ..options.conversion import Options
from .input_file import explain

Window = tuple[slice, ...]
# Below this, decoding at once is quicker.
_WHOLE_BYTES = 64 << 20


@dataclasses.dataclass(frozen=True)
class Windowed:
    """`read` takes slices of the first axes, which lie inside the shape and have no step.

    One that `is_sequential` decodes all that lies before its first window.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Window], Array]
    is_sequential: bool = False

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, window: Window) -> Array:
        try:
            return self.read(window)
        except Exception as error:
            raise explain(error, "tiled") from error

    def then(self, change: Callable[[Array], Array], axes: int) -> Windowed:
        """With a change that keeps the first `axes`, and treats each of their cells alike."""
        corner = change(self[(slice(0, 1),) * axes])
        return Windowed(
            (*self.shape[:axes], *corner.shape[axes:]),
            corner.dtype,
            lambda window: change(self.read(window)),
            self.is_sequential,
        )


def wants_windows(size: int, options: Options) -> bool:
    """Steps that move pixels before the tiles are cut need them all."""
    needs_all = options.resizes or options.spacing or options.orient
    return bool(
        options.tile and not needs_all and size > min(_WHOLE_BYTES, options.max_record_size)
    )
