"""Reads `convert`'s options from a TOML file."""

from __future__ import annotations

import os
import tomllib
from typing import Any

from ...dataset.errors import DataError, UsageError
from ...dataset.storage import Storage, is_remote, join, locate, parent
from ...formats.text import read_text
from ...options.conversion import OPTIONS

_PATHS = ("src", "dst", *(name for name, each in OPTIONS.items() if each.is_path))


def read_config(path: str) -> dict[str, Any]:
    """Keys are flags' names, and paths relative to the file. `[beam]` holds Beam's flags."""
    path = locate(path)
    try:
        document = tomllib.loads(
            read_text(Storage(), path).replace("\r\n", "\n").replace("\r", "\n")
        )
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}. Correct that line.") from error
    except DataError as error:
        raise UsageError(str(error)) from error
    options = {name.lower().replace("-", "_"): value for name, value in document.items()}
    for name in _PATHS:
        value = options.get(name)
        if isinstance(value, str) and not is_remote(value):
            value = os.path.expanduser(value)
            options[name] = value if os.path.isabs(value) else join(parent(path), value)
        elif name in ("src", "dst") and not isinstance(value, (str, type(None))):
            raise UsageError(f"In {path}, {name} needs a path in quotes, not {value!r}.")
    beam = options.pop("beam", {})
    if not isinstance(beam, dict):
        raise UsageError(f"In {path}, Beam's flags belong in a [beam] table.")
    options["beam_args"] = [
        f"--{name}" if item is True else f"--{name}={item}"
        for name, value in beam.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not False
    ]
    return options
