"""A sample: a key, its parts and its annotations. Listing makes them; no pixels are in them."""

from __future__ import annotations

import collections
import dataclasses
import pickle
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import xxhash

from ..dataset.errors import SampleError, TensorshardError
from ..dataset.manifest import Rejected


class Part(NamedTuple):
    """A file, or one row of it.

    `feature` names the result; if empty, the file's kind does. `named` is the name by which a
    table or a pairing chose the file. `content` is its hash, when contents are checked.
    """

    path: str
    size: int
    stamp: str
    feature: str = ""
    role: Literal["file", "slice", "mask"] = "file"
    row: int | None = None
    named: str = ""
    content: str = ""


class Boxes(NamedTuple):
    """Corners are xmin, ymin, xmax, ymax: in pixels, or in 0..1 if `relative`.

    `flag_name` names the feature that holds `flags`; `size` is the stated width and height.
    """

    corners: tuple[tuple[float, float, float, float], ...] = ()
    labels: tuple[str, ...] = ()
    flag_name: str = ""
    flags: tuple[bool, ...] = ()
    size: tuple[float, float] | None = None
    relative: bool = False
    notes: tuple[str, ...] = ()


class Sample(NamedTuple):
    """`label` is one class name or, for multi-label data, a tuple of them.

    `values` are features given directly. A sample with a `problem` is rejected unread.
    """

    key: str
    parts: tuple[Part, ...] = ()
    split: str | None = None
    label: str | tuple[str, ...] | None = None
    group: str | None = None
    values: Mapping[str, Any] | None = None
    boxes: Boxes | None = None
    problem: SampleError | None = None
    line: int = 0

    def pack(self) -> bytes:
        # Plain tuples pickle several times faster than named ones.
        return pickle.dumps((self[0], list(map(tuple, self[1])), self[2:]), 5)

    @classmethod
    def unpack(cls, packed: bytes) -> Sample:
        key, parts, rest = pickle.loads(packed)
        return cls._make((key, tuple(map(Part._make, parts)), *rest))

    def with_problem(self, cause: str, reason: str, remedy: str) -> Sample:
        return self if self.problem else self._replace(problem=SampleError(cause, reason, remedy))

    def rejected(self, error: SampleError, fingerprint: str = "") -> Rejected:
        reason = f"line {self.line}: {error.reason}" if self.line else error.reason
        label = self.label if isinstance(self.label, str) else None
        return Rejected(
            self.key, reason, error.remedy, error.cause, fingerprint, error.retry, self.split, label
        )

    def class_names(self) -> tuple[str, ...]:
        labels = (self.label,) if isinstance(self.label, str) else self.label or ()
        return labels + self.boxes.labels if self.boxes else labels

    def source_size(self) -> int:
        """The bytes from which the record's size is estimated."""
        size = sum([part.size for part in self.parts if part.row is None])
        if self.values:
            size += sum(getattr(value, "nbytes", 0) for value in self.values.values())
        return size

    def fingerprint(self) -> str:
        """A hash of all that the record is made from, by file times.

        If contents were hashed, a second hash follows that uses them in place of the times.
        """
        rest = f"{self.split!r}{self.label!r}{self.group!r}"
        if self.boxes:
            rest += repr(tuple(self.boxes))
        if self.values:
            rest += repr([(name, _digest(value)) for name, value in sorted(self.values.items())])
        by_time = by_content = rest
        for _, size, stamp, feature, _, row, named, content in self.parts:
            shared = f"|{size} {feature} {row} {named} "
            by_time += shared + stamp
            by_content += shared + content
        if self.parts and self.parts[0].content:
            return _hash(by_time) + _hash(by_content)
        return _hash(by_time)


def same_source(fingerprint: str, recorded: str) -> bool:
    """Compares by content if `fingerprint` has a content half, else by file times."""
    if len(fingerprint) > 16:
        return fingerprint[16:] == recorded[16:]
    return fingerprint == recorded[:16]


@dataclasses.dataclass
class Findings:
    """What a listing learns besides samples. Any number of them add up to one."""

    ignored: int = 0
    refusals: list[tuple[int, str]] = dataclasses.field(default_factory=list)
    warnings: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    examples: dict[str, str] = dataclasses.field(default_factory=dict)
    class_orders: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    source_class_ids: dict[str, int] = dataclasses.field(default_factory=dict)
    paired: int = 0

    def warn(self, text: str, example: str) -> None:
        self.warnings[text] += 1
        self.examples[text] = min(example, self.examples.get(text, example))

    def refuse(self, error: TensorshardError) -> None:
        self.refusals.append((error.status, str(error)))

    def add(self, other: Findings) -> None:
        self.ignored += other.ignored
        self.paired += other.paired
        self.refusals += other.refusals
        self.warnings += other.warnings
        for text, example in other.examples.items():
            self.examples[text] = min(example, self.examples.get(text, example))
        self.class_orders.update(other.class_orders)
        self.source_class_ids.update(other.source_class_ids)

    def declared_classes(self) -> list[str]:
        orders = (order for _, order in sorted(self.class_orders.items()))
        return list(dict.fromkeys(name for order in orders for name in order))

    def warning_lines(self) -> list[str]:
        return [
            f"{text}: {count}, such as {self.examples[text]}"
            for text, count in sorted(self.warnings.items())
        ]


@dataclasses.dataclass
class Listing:
    """A batch of samples: the element that flows out of every source."""

    samples: list[Sample] = dataclasses.field(default_factory=list)
    findings: Findings = dataclasses.field(default_factory=Findings)

    @classmethod
    def refused(cls, error: TensorshardError) -> Listing:
        return cls([], Findings(refusals=[(error.status, str(error))]))


def _hash(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode("utf-8", "surrogatepass"))


def _digest(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, xxhash.xxh3_128_hexdigest(value.tobytes())
    return value
