"""What a feature means, and so how it is cut, scaled, padded, left blank and drawn."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from ..features import Shape, storable
from ..pixels import Array


class Window(NamedTuple):
    """So many cells, `extent`, from `origin` on a grid of `size`. It may pass the grid's end."""

    size: Sequence[int]
    origin: Sequence[int]
    extent: Sequence[int]

    def cells(self, data: Array, fill: float, first_axis: int = 0) -> Array:
        spans = (slice(at, min(at + n, end)) for end, at, n in zip(*self, strict=True))
        part = data[(slice(None),) * first_axis + tuple(spans)]
        missing = [(0, 0)] * part.ndim
        for axis, length in enumerate(self.extent, first_axis):
            missing[axis] = (0, length - part.shape[axis])
        if np.any(missing):
            part = np.pad(part, missing, constant_values=fill)
        return storable(part)


class Overlay(NamedTuple):
    """What the report draws over a picture, in the form of a mask, boxes and key points."""

    regions: Any = None
    boxes: Any = ()
    points: Any = ()


@dataclasses.dataclass(frozen=True, eq=False)
class Role:
    """The methods suit plain data, and cells on a grid. Other roles override them."""

    name: str
    # The feature names that imply the role.
    names: tuple[str, ...] = ()
    # How its cells are scaled, if it can lie on a grid.
    resampling: Literal["smooth", "nearest"] | None = None
    # Whether that grid is the picture's, so that it is resized and padded with the picture.
    on_picture: bool = False
    # What --dtype does. "floats" casts all but integers, and "amplitude" scales -1..1 to them.
    casting: Literal["rescale", "cast", "floats", "amplitude"] | None = None
    # The options for pictures apply, and its last axis holds channels.
    is_picture: bool = False
    # Its first axis counts frames, and each is a picture.
    has_frames: bool = False
    # The options for masks apply.
    is_mask: bool = False
    # It is stored compressed.
    is_packed: bool = False
    # It is not content when duplicates are sought.
    is_annotation: bool = False
    # Its first axis counts objects, so it always varies.
    per_object: bool = False
    holds_classes: bool = False
    side: Literal["input", "target", "partner"] | None = "input"
    # It is a target only along with this role, and brings all whose side is "partner".
    labelled_by: Role | None = None

    # If it holds points: whether each entry of its last axis is a share of the picture's height
    # (0), of its width (1), or neither (2).
    coordinates: ClassVar[tuple[int, ...]] = ()
    # What a user's function must give, to end a sentence that starts with "Give".
    form: ClassVar[str] = "it the picture's height and width"

    @property
    def follows_boxes(self) -> bool:
        """Whether it loses an entry when a box is dropped."""
        return self.per_object

    def holds_points(self, shape: Shape) -> bool:
        return len(shape) == 2 and bool(self.coordinates) and shape[1] == len(self.coordinates)

    def lies_on_grid(self, data: Any, size: Sequence[int]) -> bool:
        has_size = getattr(data, "shape", ())[: len(size)] == tuple(size)
        return has_size and bool(self.resampling) and not self.per_object

    def cut(self, data: Any, window: Window, fill: float) -> tuple[Any, Array | None]:
        """What the window shows and, if this role decides that, which objects stay."""
        return window.cells(data, fill) if self.lies_on_grid(data, window.size) else data, None

    def cut_in_graph(self, points: Any, scale: Any, shift: Any) -> tuple[Any, Any]:
        """`cut` for points, in TensorFlow. Each (y, x) moves to `(y, x) * scale - shift`."""
        raise NotImplementedError

    def padding(self, dtype: str) -> float:
        """What fills a tile, a canvas or a batch beyond the value's end."""
        return 0

    def blank(self, shape: Shape, dtype: str, size: Sequence[int]) -> Array | None:
        """The value for a picture of `size` that has no labels, if the role has one."""
        return np.zeros([0, *(n or 0 for n in shape[1:])], dtype) if self.per_object else None

    def overlay(self, value: Any) -> Overlay:
        return Overlay()

    def previews(self, value: Any) -> dict[str, Array]:
        """What the report shows in place of the value, such as a clip's frames, by caption.

        Each is a uint8 picture of [H, W, C], or the values of a curve. With none, the report
        draws the value by its shape.
        """
        return {}
