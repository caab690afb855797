"""Raw bytes with their sizes beside them, as `decode=` states them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...dataset.errors import UsageError
from ...dataset.features.tensor import DTYPE_NAMES
from .schema import ForeignFeature, RawFeature

_EXAMPLE = "uint8[height,width,3]"
_FORM = re.compile(r"\s*(\w+)\s*(?:\[(.*)\])?\s*", re.DOTALL)


class RawLayout(NamedTuple):
    """Each of the `sizes` is a number, the key that holds it, or -1 for what is left."""

    dtype: str
    sizes: tuple[int | str, ...]

    @classmethod
    def parse(cls, key: str, text: Any) -> RawLayout:
        match = _FORM.fullmatch(text) if isinstance(text, str) else None
        words = (
            [
                word.strip()
                for word in ("-1" if match[2] is None else match[2]).split(",")
                if word.strip()
            ]
            if match
            else []
        )
        sizes = tuple(
            -1
            if word in ("None", "?")
            else int(word)
            if re.fullmatch(r"-1|\d{1,12}", word)
            else word
            for word in words
        )
        if not match or match[1] not in DTYPE_NAMES.values() or sizes.count(-1) > 1:
            raise UsageError(
                f"decode needs a layout such as {_EXAMPLE!r} for {key!r}, not {text!r}."
            )
        return cls(match[1], sizes)

    def shape_in(self, key: str, features: Mapping[str, Any]) -> tuple[int, ...]:
        """In one record. Raises ValueError if its bytes do not fit."""

        def single(name: str, kind: str) -> Any:
            values: Any = getattr(features[name], kind).value if name in features else ()
            if len(values) != 1:
                raise ValueError(
                    f"it has not one "
                    f"{'integer' if kind == 'int64_list' else 'string of bytes'} under {name!r}"
                )
            return values[0]

        sizes: list[int] = [
            single(each, "int64_list") if isinstance(each, str) else each for each in self.sizes
        ]
        size, known = (
            len(single(key, "bytes_list")),
            math.prod(each for each in sizes if each != -1) * np.dtype(self.dtype).itemsize,
        )
        if (size % known if -1 in self.sizes and known else size != known) or sum(
            each < 0 for each in sizes
        ) > self.sizes.count(-1):
            raise ValueError(
                f"{key!r} has {size} bytes, but {self.dtype} {sizes} takes "
                f"{'a multiple of ' * (-1 in sizes)}{known}"
            )
        return tuple(size // max(known, 1) if each == -1 else each for each in sizes)

    def output(
        self, key: str, raw: Mapping[tuple[str, bool], RawFeature], seen: tuple[int | None, ...]
    ) -> ForeignFeature:
        """`seen` has the sizes that all records share."""
        keys = [key, *(each for each in self.sizes if isinstance(each, str))]
        sizes = ", ".join(
            f"raw[{each!r}]" if isinstance(each, str) else str(each) for each in self.sizes
        )
        return ForeignFeature(
            self.dtype,
            seen,
            tuple(raw[each, False] for each in keys),
            f"decode_bytes(raw[{key!r}], tf.{self.dtype}, [{sizes}], {list(seen)})",
        )


def layouts_of(decode: Any) -> dict[str, RawLayout]:
    if not isinstance(decode or {}, Mapping):
        raise UsageError(f"decode needs a dict of layouts such as {_EXAMPLE!r}, not {decode!r}.")
    return {key: RawLayout.parse(key, text) for key, text in (decode or {}).items()}
