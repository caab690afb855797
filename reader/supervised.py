"""Which features are a model's inputs and which its targets."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..dataset.errors import UsageError
from ..dataset.records import TARGET_NAMES

_TARGETS = (("boxes", "box_labels"), ("mask",), *((name,) for name in TARGET_NAMES))
_NEVER_INPUTS = {
    "key",
    "box_crowd",
    "box_difficult",
    *(name for names in _TARGETS for name in names),
}
_USUAL_INPUTS = ("image", "array", "x")


class Roles(NamedTuple):
    inputs: tuple[str, ...]
    targets: tuple[str, ...]

    @classmethod
    def of(cls, ranks: Mapping[str, int], chosen: bool) -> Roles:
        """Unless features were `chosen`, scalars beside a picture or array are left out."""
        targets = next((names for names in _TARGETS if ranks.keys() >= set(names)), None)
        inputs = [name for name in ranks if name not in _NEVER_INPUTS]
        if not targets or not inputs:
            raise UsageError(
                "as_supervised needs an input and one of label, labels, boxes, mask or y, but the "
                f"features are {', '.join(ranks)}. Load without it, and map to the pair you need."
            )
        if not chosen and any(name in ranks for name in _USUAL_INPUTS):
            inputs = [name for name in inputs if ranks[name] or name in _USUAL_INPUTS]
        return cls(tuple(inputs), targets)

    def pair(self, values: Mapping[str, Any]) -> tuple[Any, Any]:
        """Each side is a tensor, or a dict if it has several features."""
        inputs, targets = (
            values[names[0]] if len(names) == 1 else {name: values[name] for name in names}
            for names in self
        )
        return inputs, targets
