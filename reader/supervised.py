"""Which features are a model's inputs and which its targets."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..dataset.errors import UsageError
from ..dataset.roles import DETAILS, MASK, ROLES, role_of

_TARGETS = [
    (name, *role.partners)
    for role in ROLES + DETAILS
    if role.side == "target"
    for name in role.names
]
_USUAL_INPUTS = [name for role in ROLES if role.side == "input" for name in role.names]


class Sides(NamedTuple):
    inputs: tuple[str, ...]
    targets: tuple[str, ...]

    @classmethod
    def of(
        cls, ranks: Mapping[str, int], chosen: bool, roles: Mapping[str, str] | None = None
    ) -> Sides:
        """Unless features were `chosen`, scalars beside a picture or array are left out."""
        sides = {name: role_of(name, roles).side for name in ranks}
        masks = tuple(name for name in ranks if role_of(name, roles) is MASK)
        candidates = (masks if names == MASK.names else names for names in _TARGETS)
        targets = next(
            (
                names
                for names in candidates
                if names and sides.get(names[0]) == "target" and ranks.keys() >= set(names)
            ),
            (),
        )
        if targets and role_of(targets[0], roles).partners:
            targets += tuple(name for name in ranks if sides[name] == "partner")
        inputs = [name for name in ranks if sides[name] == "input"]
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
