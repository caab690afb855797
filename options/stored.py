"""The form in which a manifest keeps the options that shape records."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping
from typing import Any

from .conversion import OPTIONS, Options


def stored_options(options: Options) -> dict[str, Any]:
    """Of a path, only whether it was given: the source may move."""
    values = {
        name: (each.stored or (bool if each.is_path else _itself))(getattr(options, name))
        for name, each in OPTIONS.items()
        if each.shapes_records
    }
    if options.predates_recipes:
        values["pattern"] = ()
    return dict(json.loads(json.dumps({**values, "palette": options.legend or False})))


def changed_options(options: Options, stored: Mapping[str, Any]) -> dict[str, str]:
    """Describes each option that differs from a manifest's. One that it lacks had its default."""
    before = {**stored_options(Options()), **stored}
    return {
        name: f"{OPTIONS[name].flag} was {_shown(name, before[name])} "
        f"and is now {_shown(name, value)}"
        for name, value in stored_options(options).items()
        if value != before[name]
    }


def _shown(name: str, value: Any) -> str:
    if value is None or value is False or value == []:
        return "not given"
    if value is True:
        return "given"
    if shown := OPTIONS[name].shown:
        return shown(value)
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def flags_of(written: Mapping[str, Any]) -> str:
    """Options in a config file's form, as they are typed in a shell."""
    return " ".join(
        OPTIONS[name].flag if each is True else f"{OPTIONS[name].flag} {shlex.quote(str(each))}"
        for name, value in written.items()
        for each in (value if isinstance(value, list) else [value])
    )


def options_from(stored: Mapping[str, Any]) -> Options:
    """Without the paths and functions, of which too little is stored."""
    whole = {name for name, each in OPTIONS.items() if not each.is_path} - {"map", "decoder"}
    return Options(**{name: _as_tuples(value) for name, value in stored.items() if name in whole})


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def _itself(value: Any) -> Any:
    return value
