"""The options of a conversion, checked before anything is launched."""

from __future__ import annotations

import dataclasses
import difflib
import json
import math
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..dataset.errors import DataError, UsageError
from ..dataset.features.tensor import DTYPE_NAMES
from ..dataset.schema import Schema
from ..dataset.splits import SPLIT_NAME
from ..dataset.storage import Storage, locate
from ..dataset.text import read_text
from ..dataset.units import parse_size
from ..formats.options import RecordOptions

# A protobuf message, and so an Example, stops at 2 GiB.
_LARGEST_RECORD = 2**31 - 2**20


@dataclasses.dataclass(frozen=True)
class RejectLimit:
    """A count, or a share of the samples attempted. `given` is False for the default."""

    amount: float = 1.0
    is_percent: bool = True
    given: bool = False

    def allows(self, rejected: int, attempted: int) -> bool:
        return (
            rejected * 100 <= self.amount * attempted
            if self.is_percent
            else rejected <= self.amount
        )

    def __str__(self) -> str:
        return f"{self.amount:g}{'%' if self.is_percent else ''}"


@dataclasses.dataclass(frozen=True)
class Settings:
    """Make one with `Settings.parse(resize="224x224", ...)`, which takes the command's options."""

    records: RecordOptions = dataclasses.field(default_factory=RecordOptions)
    annotations: str | None = None
    masks: str | None = None
    schema: Schema | None = None
    classes: tuple[str, ...] = ()
    shard_size: int = 128_000_000
    num_shards: int | None = None
    max_rejected: RejectLimit = dataclasses.field(default_factory=RejectLimit)
    max_record_size: int = 1 << 30
    keep: int | None = None
    append: bool = False
    allow_shrink: bool = False
    allow_replace: bool = False
    allow_leaks: bool = False
    check_content: bool = False
    rebuild: bool = False
    dry_run: bool = False

    @classmethod
    def parse(cls, storage: Storage | None = None, /, **options: Any) -> Settings:
        values = {}
        for name, value in options.items():
            if name not in _PARSERS:
                close = difflib.get_close_matches(name, _PARSERS, 1)
                hint = f" Did you mean {close[0]}?" if close else ""
                raise UsageError(f"There is no option {name}.{hint}")
            if value is not None:
                values[name] = _PARSERS[name](value, f"--{name.replace('_', '-')}")
        if "schema" in values:
            values["schema"] = _read_schema(values["schema"], storage or Storage())
        _check_combination(values)
        paths = {name: values.pop(name, None) for name in ("annotations", "masks")}
        record_values = {name: values.pop(name) for name in vars(RecordOptions()).keys() & values}
        record_values.update({name: bool(path) for name, path in paths.items()})
        records = RecordOptions(**record_values)
        return cls(records, **paths, **values)


def _check_combination(values: Mapping[str, Any]) -> None:
    if values.get("store") == "encoded" and "resize" in values:
        raise UsageError("--store encoded keeps each picture's bytes, so it cannot --resize.")
    if values.get("store") == "encoded" and values.get("dtype", "uint8") not in ("uint8", "uint16"):
        raise UsageError("--store encoded holds only uint8 or uint16. Use --store tensor.")
    if "shard_size" in values and "num_shards" in values:
        raise UsageError("Give --shard-size or --num-shards, not both.")
    if values.get("max_record_size", 0) > _LARGEST_RECORD:
        raise UsageError("--max-record-size must stay under 2GiB, the limit of a TFRecord Example.")


def _read_schema(source: Any, storage: Storage) -> Schema:
    if isinstance(source, Schema):
        return source
    try:
        if not isinstance(source, Mapping):
            fields = json.loads(read_text(storage, locate(source)))
        else:
            fields, source = source, "the mapping"
        for wrapper in ("schema", "features"):
            if "dtype" not in fields.get(wrapper, {"dtype": None}):
                fields = fields[wrapper]
        return Schema.from_json(fields)
    except (DataError, ValueError, AttributeError, TypeError) as error:
        raise UsageError(
            f"--schema: {source} is not a schema ({str(error).rstrip('.')}). Write JSON such as "
            '{"image": {"dtype": "uint8", "shape": [null, null, 3]}}.'
        ) from error


def _wrong(flag: str, wanted: str, value: object) -> UsageError:
    return UsageError(f"{flag} needs {wanted}, not {value!r}.")


def _integer(value: Any, flag: str) -> int:
    if not re.fullmatch(r"-?\d+", str(value).strip()):
        raise _wrong(flag, "a whole number", value)
    return int(value)


def _count(value: Any, flag: str) -> int:
    if _integer(value, flag) < 1:
        raise _wrong(flag, "a number from 1", value)
    return int(value)


def _switch(value: Any, flag: str) -> bool:
    if not isinstance(value, bool):
        raise _wrong(flag, "true or false", value)
    return value


def _one_of(*choices: Any) -> Any:
    def parse(value: Any, flag: str) -> Any:
        by_text = {str(choice): choice for choice in choices}
        if str(value).lower() not in by_text:
            raise _wrong(flag, f"one of {' '.join(by_text)}", value)
        return by_text[str(value).lower()]

    return parse


def _names(value: Any, flag: str) -> tuple[str, ...]:
    if not isinstance(value, Iterable):
        raise _wrong(flag, "names between commas", value)
    items = value.split(",") if isinstance(value, str) else value
    return tuple(dict.fromkeys(filter(None, (str(item).strip() for item in items))))


def _path(value: Any, flag: str) -> str:
    if not isinstance(value, (str, os.PathLike)):
        raise _wrong(flag, "a path", value)
    return locate(value)


def _resize(value: Any, flag: str) -> tuple[int, int]:
    text = "x".join(map(str, value)) if isinstance(value, (tuple, list)) else str(value)
    match = re.fullmatch(r"\s*([1-9]\d{0,4})\s*[xX\xd7]\s*([1-9]\d{0,4})\s*", text)
    if not match:
        raise _wrong(flag, "HEIGHTxWIDTH, such as 224x224", value)
    return int(match[1]), int(match[2])


def _dtype(value: Any, flag: str) -> str:
    try:
        return DTYPE_NAMES[np.dtype(getattr(value, "name", value))]
    except (TypeError, KeyError, ValueError, SyntaxError) as error:
        raise _wrong(flag, f"one of {' '.join(sorted(DTYPE_NAMES.values()))}", value) from error


def _split(value: Any, flag: str) -> tuple[tuple[str, float], ...]:
    """Shares that add up to 1, by name, so that the order of writing them does not matter."""
    wrong = _wrong(flag, "shares that add up to 100, such as train=80,val=10,test=10", value)
    try:
        pairs = (
            value.items()
            if isinstance(value, Mapping)
            else (p.split("=") for p in value.split(","))
        )
        shares = sorted(
            (name.strip().lower(), float(str(n).strip().rstrip("%"))) for name, n in pairs
        )
    except (ValueError, AttributeError) as error:
        raise wrong from error
    whole = next((n for n in (1, 100) if math.isclose(sum(s for _, s in shares), n)), None)
    valid = all(SPLIT_NAME.fullmatch(name) and s >= 0 for name, s in shares)
    if not whole or not valid or len(dict(shares)) < len(shares):
        raise wrong
    return tuple((name, round(share / whole, 12)) for name, share in shares if share)


def _group_by(value: Any, flag: str) -> str:
    try:
        return str(re.compile(value).pattern)
    except (re.error, TypeError) as error:
        raise _wrong(flag, f"a column or a regular expression ({error})", value) from error


def _reject_limit(value: Any, flag: str) -> RejectLimit:
    match = re.fullmatch(r"\s*(?:(\d+)|(\d*\.?\d+)\s*%)\s*", str(value))
    if not match or float(match[2] or 0) > 100:
        raise _wrong(flag, "a count or a percentage, such as 10 or 2.5%", value)
    return RejectLimit(float(match[1] or match[2]), match[1] is None, given=True)


_PARSERS: dict[str, Any] = {
    "resize": _resize,
    "channels": _one_of(1, 3, 4),
    "dtype": _dtype,
    "store": _one_of("tensor", "encoded"),
    "compression": _one_of("none", "gzip"),
    "dicom": _one_of("series", "files"),
    "decimal": _one_of(".", ","),
    "split": _split,
    "group_by": _group_by,
    "seed": _integer,
    "schema": lambda value, _: value,
    "label_column": lambda value, _: str(value),
    "max_rejected": _reject_limit,
    **dict.fromkeys(("annotations", "masks"), _path),
    **dict.fromkeys(("shard_size", "max_record_size"), parse_size),
    **dict.fromkeys(("num_shards", "keep"), _count),
    **dict.fromkeys(
        ("classes", "members", "dicom_fields", "path_columns", "text_columns", "drop_columns"),
        _names,
    ),
    **dict.fromkeys(
        "no_labels rows append allow_shrink allow_replace allow_leaks check_content rebuild "
        "dry_run".split(),
        _switch,
    ),
}
