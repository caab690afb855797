"""What the numbers of a scan or a raster stand for. It goes with them through every step."""

from __future__ import annotations

from typing import Any, NamedTuple

from .grid import Grid

HOUNSFIELD, SUV = "HU", "SUVbw"


class Quantity(NamedTuple):
    """Each field is blank where the file does not say."""

    # Where the cells lie.
    grid: Grid | None = None
    unit: str = ""
    # The value that marks a gap, besides NaN.
    no_data: float | None = None
    # The name of each axis.
    dimensions: tuple[str, ...] = ()
    # "x" or "y", where the format says along which side of a plane the first axis runs.
    first_axis: str = ""
    # The number that stands for the chunks that a store lacks, as text, since NaN equals nothing.
    unwritten: str = ""
    # In Hz, for sound.
    sample_rate: int = 0


UNKNOWN = Quantity()


class Volume(NamedTuple):
    """An array that is no picture, with what it stands for."""

    voxels: Any
    quantity: Quantity = UNKNOWN

    @property
    def grid(self) -> Grid | None:
        return self.quantity.grid
