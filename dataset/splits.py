"""The usual names of splits."""

from __future__ import annotations

from ..options.values import SPLIT_NAME
from .errors import SampleError

_USUAL_NAMES = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


def usual_split(name: str) -> str | None:
    """`train`, `val` or `test` for any usual spelling of them, else None."""
    return _USUAL_NAMES.get(name.strip().lower())


def split_name(text: str) -> str:
    """The split that a table's cell, or a record's value, names."""
    name = usual_split(text) or "_".join(text.lower().split())
    if not SPLIT_NAME.fullmatch(name):
        raise SampleError(
            "bad cell", f"{text!r} cannot name a split", "Use letters, digits, - and _."
        )
    return name


def split_order(name: str) -> tuple[int, str]:
    """A sort key that gives train, val, test, then the rest."""
    return {"train": 0, "val": 1, "test": 2}.get(usual_split(name) or "", 3), name
