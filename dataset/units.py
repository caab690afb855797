"""Sizes and counts as people write them."""

from __future__ import annotations

import re

from .errors import UsageError

_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i)?)?b?\s*", re.IGNORECASE)


def parse_size(value: str | int, flag: str) -> int:
    """`MB` counts in thousands and `MiB` in 1024s."""
    match = _SIZE.fullmatch(str(value))
    size = 0
    if match:
        power = " kmgt".index((match[2] or " ").lower())
        size = int(float(match[1]) * (1024 if match[3] else 1000) ** power)
    if size < 1:
        raise UsageError(f"{flag} needs a size above zero, such as 128MB or 1GiB, not {value!r}.")
    return size


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size_text(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if size < 999.5 or unit == "TB":
            break
        size /= 1000
    return f"{size:.3g} {unit}"
