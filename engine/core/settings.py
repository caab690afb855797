"""The options of a conversion, checked before anything is launched."""

from __future__ import annotations

import dataclasses
import difflib
import json
from collections.abc import Iterable, Mapping
from typing import Any

from ...dataset.errors import DataError, UsageError, import_extra
from ...dataset.findings import check_code
from ...dataset.schema import Schema
from ...dataset.storage import Storage, locate
from ...formats.legend import read_mask_legend
from ...formats.text import TextReader, read_text
from ...formats.user_function import UserFunction
from ...options.consistency import contradiction_in, missing_option
from ...options.conversion import OPTIONS, Options, fields_of
from ...options.declaration import Option
from ...options.values import WrongValueError, tables
from ...sources.containers.storage import SourceStorage
from ...sources.patterns.pattern import parse_pattern


@dataclasses.dataclass(frozen=True)
class Settings(Options):
    """The checked options of a conversion. Make them with `Settings.parse`.

    >>> job = Job.open("out/new", Settings.parse(resize="16x16", split="train=80,val=20"))
    """

    # The options that the user gave, in this run or an earlier one.
    stated: frozenset[str] = dataclasses.field(default=frozenset(), repr=False, compare=False)

    @classmethod
    def parse(cls, storage: Storage | None = None, /, **options: Any) -> Settings:
        """Checks `options`, which are the flags of `tensorshard convert` with underscores.

        A wrong name or value raises `UsageError`. `storage` is used to read the files that options
        name, such as a schema.

        >>> try:
        ...     Settings.parse(resise="16x16")
        ... except UsageError as error:
        ...     print(error)
        There is no option resise. Did you mean resize?
        """
        storage = SourceStorage.of(storage)
        if unknown := [name for name in options if name not in OPTIONS]:
            raise UsageError(f"There is no option {unknown[0]}.{_hint(unknown[0], OPTIONS)}")
        given = {
            name: parse_value(OPTIONS[name], value)
            for name, value in options.items()
            if value is not None
        }
        if contradiction := contradiction_in(given):
            raise UsageError(contradiction)
        if "accept" in given:
            given["accept"] = tuple(sorted(given["accept"]))
        for code in given.get("accept", ()):
            check_code(code, "--accept")
        if "schema" in given:
            given["schema"] = _read_schema(given["schema"], storage)
        if "map" in given:
            given["map"] = _loaded(given["map"], "--map", storage)
        if "decoder" in given:
            given["decoder"] = tuple(
                (name, _loaded(each, "--decoder", storage)) for name, each in given["decoder"]
            )
        if given.get("orient"):
            import_extra("nibabel", "medical")
        for text in given.get("pattern", ()):
            parse_pattern(text)
        return cls(**fields_of(given), stated=frozenset(given)).with_legend(storage)

    def check_complete(self) -> None:
        """For when the dataset has added the options that it remembers."""
        if missing := missing_option({name: self.value_of(name) for name in self.stated}):
            raise UsageError(missing)

    def with_legend(self, storage: Storage) -> Settings:
        if not self.palette:
            return self
        return dataclasses.replace(
            self, legend=read_mask_legend(self.palette, TextReader(storage, self.encoding))
        )

    @property
    def paths(self) -> dict[str, str]:
        """The places that workers read besides SRC, by flag."""
        places = {each.flag: getattr(self, name) for name, each in OPTIONS.items() if each.is_path}
        places |= {f"--table {path}": path for _, path in self.table}
        return {flag: place for flag, place in places.items() if isinstance(place, str)}


def parse_value(option: Option, value: Any) -> Any:
    try:
        parsed = option.parse(value)
    except WrongValueError as error:
        raise UsageError(f"{option.flag} needs {error}, not {value!r}.") from error
    if option.parse is tables:
        return tuple((split, locate(path)) for split, path in parsed)
    return locate(parsed) if option.is_path and isinstance(parsed, str) else parsed


def _hint(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, known, 1)
    return f" Did you mean {close[0]}?" if close else ""


def _read_schema(given: Any, storage: Storage) -> Schema:
    if isinstance(given, Schema):
        return given
    try:
        fields = given if isinstance(given, Mapping) else json.loads(read_text(storage, given))
        for wrapper in ("schema", "features"):
            if "dtype" not in fields.get(wrapper, {"dtype": None}):
                fields = fields[wrapper]
        return Schema.from_json(fields)
    except (DataError, ValueError, AttributeError, TypeError, RecursionError) as error:
        place = "the mapping" if isinstance(given, Mapping) else given
        raise UsageError(
            f"--schema: {place} is not a schema ({str(error).rstrip('.')}). Write JSON such as "
            '{"image": {"dtype": "uint8", "shape": [null, null, 3]}}.'
        ) from error


def _loaded(given: Any, flag: str, storage: Storage) -> UserFunction:
    function = UserFunction.of(given, flag, storage)
    function.check(flag)
    return function
