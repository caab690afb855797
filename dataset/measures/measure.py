"""What a measure is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ...options.conversion import Options
from ..pixels import Array

# A record's measures by name. One that was not taken is missing.
Measures = dict[str, Any]


class Measure(NamedTuple):
    """A small value of each record, which is computed as it is written and kept in its index.

    `of` takes the main picture or array of some records, which agree in shape and dtype, and
    whether those are pictures. It gives a value of the JSON type `kind` for each.
    A record that has neither gets the value `nothing`. One that `is_of_source` sees a picture as it
    was decoded, before the steps. `joint` gives that of a sample from those of its records.
    """

    name: str
    kind: type
    of: Callable[[Sequence[Array], bool], list[Any]]
    nothing: Any
    is_wanted: Callable[[Options], bool] = lambda _: True
    is_of_source: bool = False
    joint: Callable[[Sequence[Any]], Any] = max
