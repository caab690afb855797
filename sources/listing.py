"""What flows out of every source."""

from __future__ import annotations

import dataclasses
from dataclasses import field
from typing import Self

from ..dataset.changes import Cases
from ..dataset.errors import TensorshardError
from .sample import Sample


@dataclasses.dataclass
class ListingFacts:
    """What a listing learns besides samples. Any number of them add up to one.

    `class_orders` are class lists that files declare. `class_ranks` only order the classes found.
    `paired` counts the samples that an annotation file names.
    """

    ignored: int = 0
    paired: int = 0
    refusals: list[TensorshardError] = field(default_factory=list)
    warnings: dict[str, Cases] = field(default_factory=dict)
    class_orders: dict[str, list[str]] = field(default_factory=dict)
    class_ranks: dict[str, int] = field(default_factory=dict)
    source_class_ids: dict[str, int] = field(default_factory=dict)

    def warn(self, text: str, example: str) -> None:
        self.warnings.setdefault(text, Cases()).add(example)

    def __iadd__(self, other: ListingFacts) -> Self:
        self.ignored += other.ignored
        self.paired += other.paired
        self.refusals += other.refusals
        for text, cases in other.warnings.items():
            mine = self.warnings.setdefault(text, Cases())
            mine += cases
        self.class_orders |= other.class_orders
        self.class_ranks |= other.class_ranks
        self.source_class_ids |= other.source_class_ids
        return self

    def declared_classes(self) -> list[str]:
        orders = (order for _, order in sorted(self.class_orders.items()))
        return list(dict.fromkeys(name for order in orders for name in order))

    def warning_lines(self) -> list[str]:
        return [
            f"{text}: {cases.count}, such as {cases.examples[0]}"
            for text, cases in sorted(self.warnings.items())
        ]


@dataclasses.dataclass
class Listing:
    """A batch of samples."""

    samples: list[Sample] = field(default_factory=list)
    facts: ListingFacts = field(default_factory=ListingFacts)

    @property
    def findings(self) -> ListingFacts:
        """The released name of `facts`."""
        return self.facts
