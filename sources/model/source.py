"""What a source offers to the engine."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple

from ...dataset.schema import Schema
from ...formats.input_file import ReadContext
from .joined_input import JoinedInput
from .listing import Listing


class Source(abc.ABC):
    """Lists samples in rounds, between which the engine shares the work out among tasks.

    A piece of work is whatever the source likes, if it can be pickled. `start` gives the first
    pieces, `divide` is applied up to `divisions` times, and `samples` ends it. None of them raises
    a refusal: it goes into the facts of a listing.
    """

    divisions: ClassVar[int] = 0

    @classmethod
    def open(cls, path: str, context: SourceContext) -> Source | None:
        """The source at this path, or None if it is some other sort of source."""
        return None

    @abc.abstractmethod
    def start(self) -> Iterable[Any]: ...

    def divide(self, work: Iterable[Any], is_last: bool = False) -> Iterable[Any]:
        return work

    @property
    def lists_plain_files(self) -> bool:
        """Whether its listings mostly hold large batches, which pass between processes cheaply."""
        return False

    @abc.abstractmethod
    def samples(self, work: Iterable[Any]) -> Iterable[Listing]: ...


class SourceContext(NamedTuple):
    """`skipped` folders hold no samples. `schema` and `classes` are those already settled.

    `stored_keys` gives the samples that have records, if those are to outlast their files.
    `given_columns` are those whose use the user stated, and not the recipe.
    """

    reading: ReadContext
    skipped: tuple[str, ...] = ()
    schema: Schema | None = None
    classes: tuple[str, ...] = ()
    joined_inputs: tuple[JoinedInput, ...] = ()
    continues: bool = False
    stored_keys: Callable[[], Iterable[str]] = tuple
    given_columns: tuple[str, ...] = ()
