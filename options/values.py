"""Parsers of option values. Each takes text from a command line, or a value from Python or TOML."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

DTYPES = tuple(
    "bool complex128 complex64 float16 float32 float64 int16 int32 int64 int8 uint16 uint32 "
    "uint64 uint8".split()
)
# A split names a folder.
SPLIT_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i)?)?b?\s*", re.IGNORECASE)


class WrongValueError(ValueError):
    """Its text says what the option needs instead."""


@dataclasses.dataclass(frozen=True)
class Limit:
    """A count, or a share of some total. `given` is False for the default."""

    amount: float = 1.0
    is_percent: bool = True
    given: bool = False

    def allows(self, count: float, total: int) -> bool:
        return count * 100 <= self.amount * total if self.is_percent else count <= self.amount

    def __str__(self) -> str:
        return f"{self.amount:g}{'%' if self.is_percent else ''}"


def integer(value: Any) -> int:
    if not re.fullmatch(r"-?\d+", str(value).strip()):
        raise WrongValueError("a whole number")
    return int(value)


def count(value: Any) -> int:
    if integer(value) < 1:
        raise WrongValueError("a number from 1")
    return int(value)


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise WrongValueError("true or false")
    return value


def one_of(*choices: Any) -> Callable[[Any], Any]:
    by_text = {str(choice): choice for choice in choices}

    def parse(value: Any) -> Any:
        if str(value).lower() not in by_text:
            raise WrongValueError(f"one of {' '.join(by_text)}")
        return by_text[str(value).lower()]

    return parse


def names(value: Any) -> tuple[str, ...]:
    if not isinstance(value, Iterable):
        raise WrongValueError("names between commas")
    items = value.split(",") if isinstance(value, str) else value
    return tuple(dict.fromkeys(filter(None, (str(item).strip() for item in items))))


def repeated_names(value: Any) -> tuple[str, ...]:
    """For a flag that may be repeated, each time with one name or several."""
    return names(",".join(names(value)))


def path(value: Any) -> str:
    if not isinstance(value, (str, os.PathLike)):
        raise WrongValueError("a path")
    return str(os.fspath(value))


def path_or_mapping(value: Any) -> Any:
    return value if isinstance(value, Mapping) else path(value)


def byte_size(value: Any) -> int:
    """`MB` counts in thousands and `MiB` in 1024s."""
    size = 0
    if match := _SIZE.fullmatch(str(value)):
        power = " kmgt".index((match[2] or " ").lower())
        size = int(float(match[1]) * (1024 if match[3] else 1000) ** power)
    if size < 1:
        raise WrongValueError("a size above zero, such as 128MB or 1GiB")
    return size


def duration(value: Any) -> float:
    """In seconds."""
    given = value.total_seconds() if isinstance(value, datetime.timedelta) else value
    if not (match := re.fullmatch(r"\s*(\d*\.?\d+)\s*(s|m|min|h|d|)\s*", str(given).lower())):
        raise WrongValueError("a time such as 90s, 10m, 2h or 1d")
    return float(match[1]) * {"m": 60, "min": 60, "h": 3600, "d": 86400}.get(match[2], 1)


def file_name(value: Any) -> str:
    if not isinstance(value, str) or not value or "/" in value:
        raise WrongValueError("a file's name, without a folder")
    return value


def height_and_width(value: Any) -> tuple[int, int]:
    text = "x".join(map(str, value)) if isinstance(value, (tuple, list)) else str(value)
    match = re.fullmatch(r"\s*([1-9]\d{0,4})\s*[xX\xd7]\s*([1-9]\d{0,4})\s*", text)
    if not match:
        raise WrongValueError("HEIGHTxWIDTH, such as 224x224")
    return int(match[1]), int(match[2])


def dtype(value: Any) -> str:
    import numpy as np

    with contextlib.suppress(TypeError, ValueError, SyntaxError):
        if (name := np.dtype(getattr(value, "name", value)).name) in DTYPES:
            return str(name)
    raise WrongValueError(f"one of {' '.join(DTYPES)}")


def shares(value: Any) -> tuple[tuple[str, float], ...]:
    """Shares that add up to 1, by name, so that the order of writing them does not matter."""
    wrong = WrongValueError("shares that add up to 100, such as train=80,val=10,test=10")
    try:
        pairs = (
            value.items()
            if isinstance(value, Mapping)
            else (p.split("=") for p in value.split(","))
        )
        given = sorted(
            (name.strip().lower(), float(str(n).strip().rstrip("%"))) for name, n in pairs
        )
    except (ValueError, AttributeError) as error:
        raise wrong from error
    whole = next((n for n in (1, 100) if math.isclose(sum(s for _, s in given), n)), None)
    valid = all(SPLIT_NAME.fullmatch(name) and s >= 0 for name, s in given)
    if not whole or not valid or len(dict(given)) < len(given):
        raise wrong
    return tuple((name, round(share / whole, 12)) for name, share in given if share)


def regex_or_name(value: Any) -> str:
    try:
        return str(re.compile(value).pattern)
    except (re.error, TypeError) as error:
        raise WrongValueError(f"a column or a regular expression ({error})") from error


def limit(value: Any) -> Limit:
    match = re.fullmatch(r"\s*(?:(\d+)|(\d*\.?\d+)\s*%)\s*", str(value))
    if not match or float(match[2] or 0) > 100:
        raise WrongValueError("a count or a percentage, such as 10 or 2.5%")
    return Limit(float(match[1] or match[2]), match[1] is None, given=True)
