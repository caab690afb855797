"""What the loaders need to know of each feature, for our records and for anyone's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ..dataset.roles import IDENTITY, Role


class Column(NamedTuple):
    dtype: str
    shape: tuple[int | None, ...]
    role: Role
    holds_classes: bool = False
    # Other people's records may hold any number of pictures under one key.
    is_list: bool = False
    no_data: float | None = None
    # What pads it, if the dataset knows more of that than the role does.
    padding: float | None = None
    # Whether its fourth channel is opacity, which weighs the colours when they are resized.
    has_alpha: bool = False

    @property
    def is_fixed(self) -> bool:
        return None not in self.shape

    @property
    def follows_boxes(self) -> bool:
        """Whether its first axis has one entry for each box."""
        return self.role.follows_boxes and bool(self.shape)

    @property
    def has_points(self) -> bool:
        """Whether it holds positions as shares of the picture's height and width."""
        return self.dtype.startswith("float") and self.role.holds_points(self.shape)

    @property
    def places_raster(self) -> bool:
        """Whether it is the matrix from a picture's column and row to the world."""
        return self.role is IDENTITY and (self.dtype, self.shape) == ("float64", (3, 3))

    @property
    def rows_axis(self) -> int | None:
        """The axis of its height, if it lies on the picture."""
        axis = int(self.role.per_object or self.role.has_frames or self.is_list)
        return axis if self.role.on_picture and len(self.shape) >= axis + 2 else None


Columns = Mapping[str, Column]


def frame_among(columns: Columns) -> str | None:
    """The feature to whose size boxes and key points refer: the first picture, or else a mask."""
    ranks = {
        name: (not each.role.is_picture, name != "image", each.role.per_object)
        for name, each in columns.items()
        if each.rows_axis is not None
    }
    return min(ranks, key=ranks.__getitem__, default=None)
