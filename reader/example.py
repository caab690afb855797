"""The line of Python that we show a user for reading their dataset."""

from __future__ import annotations

from ..dataset.errors import UsageError
from .dataset import Dataset
from .supervised import Sides


def python_text(text: str) -> str:
    """A string literal, in double quotes where that needs no other escapes."""
    literal = repr(text)
    return literal if '"' in literal else f'"{literal[1:-1]}"'


def load_call(data: Dataset) -> str:
    """A call of `load` that gives dense batches, with targets if the split has any."""
    unlabelled = {split for member in data.members for split in member.manifest.unlabelled}
    split = min(
        data.splits,
        key=lambda name: (name != "train", name in unlabelled, -data.splits[name]),
        default="train",
    )
    try:
        sides = Sides.of(data._columns, None, None, None, split not in unlabelled)
    except UsageError:
        sides = None
    names = sides.inputs + sides.targets if sides else data.schema
    options = "" if all(data._columns[name].is_fixed for name in names) else ", pad=True"
    options += ", as_supervised=True" if sides else ""
    return f"load({python_text(split)}, batch_size=32, shuffle=True{options})"
