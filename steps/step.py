"""What a step is, and what it works on."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import numpy as np

from ..dataset.errors import SampleError
from ..dataset.features import storable
from ..dataset.no_data import as_stored, fill_value
from ..dataset.notes import Notes
from ..dataset.roles import role_of
from ..dataset.roles.array import ARRAY
from ..dataset.roles.key import IDENTITY
from ..dataset.roles.label import RESPONSE
from ..dataset.roles.picture import PICTURE
from ..dataset.roles.role import Role
from ..dataset.roles.sound import SOUND
from ..formats.format import Decoded
from ..formats.grid import Grid
from ..formats.pictures.picture import Frame, Picture
from ..formats.quantity import UNKNOWN, Quantity, Volume
from ..options.conversion import Options


@dataclasses.dataclass(slots=True)
class Value:
    """One feature of a sample on its way. `picture` is its file's own form, if it is a picture.

    `beside_boxes` marks plain data with an entry for each box, such as a decoder's own labels.
    """

    role: Role
    data: Any
    picture: Picture | None = None
    quantity: Quantity = UNKNOWN
    beside_boxes: bool = False

    @property
    def no_data(self) -> float | None:
        no_data = self.quantity.no_data
        return None if no_data is None else as_stored(no_data, self.data.dtype)

    def fill(self, options: Options, is_measured: bool = False) -> float:
        """What stands where it has no data. It may be measured, though its file names no unit."""
        if self.role.is_mask and options.mask_padding is not None:
            return options.mask_padding
        if self.role.is_mask and options.mask_foreground == 255:
            return 0
        dtype, quantity = self.data.dtype, self.quantity
        given = self.no_data
        if given is None and not self.role.is_annotation:
            given = options.pad_value
        # The cast comes later, and an integer holds no NaN.
        if self.role.casting and options.dtype and np.dtype(options.dtype).kind != "f":
            quantity = quantity if dtype.kind != "f" or quantity.unit == "HU" else UNKNOWN
            is_measured = False
        is_measured |= bool(quantity.dimensions)
        return fill_value(self.role, dtype.name, given, quantity.unit, is_measured)

    @property
    def grid(self) -> Grid | None:
        return self.quantity.grid

    @grid.setter
    def grid(self, grid: Grid | None) -> None:
        self.quantity = self.quantity._replace(grid=grid)


Values = dict[str, Value]


class Step(NamedTuple):
    """`apply` changes a sample's values in place, or raises SampleError.

    It runs on every sample if `is_wanted` by the options, or if one of its `options` names a
    feature. It returns the names of the values that it acts on. An option that reaches no value in
    a source is refused.
    """

    is_wanted: Callable[[Options], Any]
    apply: Callable[[Values, Options, Notes], Collection[str]]
    options: tuple[str, ...] = ()


def run_steps(steps: Iterable[Step], values: Values, options: Options, notes: Notes) -> None:
    """Notes which options applied. One that names a feature is noted as "OPTION FEATURE"."""
    for _, apply, own_options in steps:
        names = apply(values, options, notes)
        if options.named:
            for name, option in itertools.product(names, own_options):
                if options.names(name, option):
                    notes.applied.add(f"{option} {name}")
                elif getattr(options.of(name), option):
                    notes.applied.add(option)
        elif names:
            notes.applied.update(own_options)


def on_pictures(
    is_wanted: Callable[[Options], Any],
    change: Callable[[Value, Options, Notes], None],
    *names: str,
) -> Step:
    """A step that gives each picture to `change`, with the options of its own feature."""

    def apply(values: Values, options: Options, notes: Notes) -> list[str]:
        changed = []
        for name, value in values.items():
            if value.picture and is_wanted(own := options.of(name)):
                change(value, own, notes)
                changed.append(name)
        return changed

    return Step(is_wanted, apply, names)


def is_mask(name: str, value: Value) -> bool:
    """A reader also takes an array for a mask if its name says so."""
    return (role_of(name) if value.role is ARRAY else value.role).is_mask


def is_array(value: Value) -> bool:
    """Whether it holds cells of a grid, as a mask does and boxes do not."""
    role = value.role
    return bool(role.resampling) and not role.per_object and isinstance(value.data, np.ndarray)


def has_picture(values: Values) -> bool:
    return any(each.picture for each in values.values())


def main_value(values: Values, fewest_axes: int = 2) -> Value | None:
    """The first picture, or else the largest array. Masks and boxes refer to it."""
    arrays = [
        each
        for each in values.values()
        if each.role.side == "input" and len(getattr(each.data, "shape", ())) >= fewest_axes
    ]
    return max(
        arrays,
        key=lambda each: math.inf if each.role.is_picture else math.prod(each.data.shape),
        default=None,
    )


def values_of(decoded: Decoded, feature: str = "") -> Values:
    """Whatever its name, an array is no picture or mask. The name can only make it a target."""
    if isinstance(decoded, Picture):
        return {feature or "image": Value(PICTURE, decoded.pixels, decoded, decoded.quantity)}
    if isinstance(decoded, Frame):
        return values_of(decoded.picture, feature) | time_of(decoded.time)
    if isinstance(decoded, dict):
        return {
            f"{feature}/{name}" if feature else name: value
            for name, each in decoded.items()
            for value in values_of(each, name).values()
        }
    data, quantity = decoded if isinstance(decoded, Volume) else (decoded, UNKNOWN)
    if quantity.sample_rate:
        return {feature or "audio": Value(SOUND, data, None, quantity)}
    role = RESPONSE if role_of(feature).casting == RESPONSE.casting else ARRAY
    return {
        feature or "array": Value(
            role, storable(data) if isinstance(data, np.ndarray) else data, None, quantity
        )
    }


def time_of(seconds: float) -> Values:
    """It places a frame, so no step changes it, and it is no input of a model."""
    return {"time": Value(IDENTITY, storable(np.array(seconds, np.float64)))}


def add_value(values: dict[str, Any], name: str, value: Any) -> None:
    if name in values:
        raise SampleError(
            "name clash",
            f"two of its features would be named {name!r}",
            "Rename the member or column, or leave it out with --members or --column NAME=drop.",
        )
    values[name] = value
