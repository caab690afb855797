"""What a step is, and what it works on."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from ..dataset.notes import Notes
from ..dataset.roles import Role
from ..formats.pictures.picture import Picture
from ..options.conversion import Options


@dataclasses.dataclass(slots=True)
class Value:
    """One feature of a sample on its way. `picture` is its file's own form, if it is a picture."""

    role: Role
    data: Any
    picture: Picture | None = None


class Step(NamedTuple):
    """`apply` changes a sample's values in place, or raises SampleError.

    It runs on every sample if `is_wanted` by the options. If `pictures_flag` is given, a source
    without pictures is refused in that flag's name.
    """

    is_wanted: Callable[[Options], Any]
    apply: Callable[[dict[str, Value], Options, Notes], None]
    pictures_flag: str = ""
