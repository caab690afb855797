"""The layouts that datasets stored before there were patterns, such as `split/class`."""

from __future__ import annotations

from collections.abc import Callable

from ...dataset.splits import hinted_split
from ..patterns.pattern import split_field

# No labels; any folder on the way may name a split, as in images/train2017/.
UNLABELLED = "unlabelled"
_FIELDS = {"split": "{split}", "class": "{label}", "*": "*"}


def patterns_of(layout: str, top_folders: Callable[[], list[str]]) -> list[str]:
    if layout == UNLABELLED:
        return []
    levels, fields = layout.split("/") if layout else [], dict(_FIELDS)
    if "hinted-split" in levels:
        fields["hinted-split"] = split_field(
            [name for name in top_folders() if hinted_split(name)] or ["train"]
        )
    return ["/".join([*(fields[level] for level in levels), "**" if "class" in levels else "*"])]
