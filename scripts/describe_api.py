"""Writes docs/reference/api.md from the signatures and docstrings of the public names."""

import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PAGE = Path(__file__).resolve().parent.parent / "docs/reference/api.md"

INTRODUCTION = """\
# Python API

This page lists every public function and class. `scripts/describe_api.py` writes it from the
docstrings, so `help()` shows the same text. The package ships its type annotations.

The examples run in an empty folder after the following lines, which draw 20 pictures, convert them
and fit a transform. They also assume that you have imported the names that they use from
`tensorshard.reader`, `tensorshard.pipeline` and `tensorshard.transforms`.
"""

SETUP = """\
>>> from pathlib import Path
>>> import apache_beam as beam
>>> import numpy as np
>>> import tensorflow as tf
>>> from apache_beam.runners.portability.fn_api_runner import FnApiRunner
>>> from PIL import Image
>>> from tensorshard.pipeline import convert, transform
>>> from tensorshard.reader import open_dataset
>>> rng = np.random.default_rng(0)
>>> for name in ("cat", "dog"):
...     Path("photos", name).mkdir(parents=True)
...     for number in range(10):
...         pixels = rng.integers(0, 256, (48, 64, 3), np.uint8)
...         Image.fromarray(pixels).save(f"photos/{name}/{number}.png")
>>> _ = convert("photos", "out/photos", resize="32x32", split="train=80,val=20")
>>> _ = transform("out/photos", "zscore", standardize="image")
>>> data = open_dataset("out/photos")
"""

# Each section's module, and its names. None stands for all that the module exports.
SECTIONS = {
    "reader": None,
    "pipeline": None,
    "transforms": None,
    "pipeline.cli": None,
    "dataset.schema": ["Schema"],
    "dataset.storage": ["Storage"],
}
# Classes that the reader returns but does not export, by module.
RETURNED = {"batches": "Batches", "random_access": "RandomAccess", "transform": "Transform"}
# Every member of these is public unless its name starts with an underscore.
WHOLLY_PUBLIC = {"Dataset", "TFRecords", "Batches", "RandomAccess"}
# The other classes also serve the engine, so only these members are public.
PUBLIC_MEMBERS = {"Job": ["open"], "Settings": ["parse"], "Listing": ["samples"]}
# Users get these from a function, so their constructors are not shown.
NOT_CONSTRUCTED = {*WHOLLY_PUBLIC, "Job", "Schema", "Settings", "Summary", "Transform"}


def exported(section: str) -> Iterator[tuple[str, Any]]:
    """A section's functions, and then its classes."""
    module = importlib.import_module(f"tensorshard.{section}")
    found = {name: getattr(module, name) for name in SECTIONS[section] or module.__all__}
    yield from sorted(found.items(), key=lambda each: (inspect.isclass(each[1]), is_error(each[1])))
    if section == "reader":
        for inner, name in RETURNED.items():
            yield name, getattr(importlib.import_module(f"tensorshard.reader.{inner}"), name)


def is_error(value: Any) -> bool:
    return inspect.isclass(value) and issubclass(value, Exception)


def public_names() -> dict[str, tuple[str, Any]]:
    """Each public name with its section and its object. One that two modules export comes once."""
    found: dict[str, tuple[str, Any]] = {}
    for section in SECTIONS:
        for name, value in exported(section):
            found.setdefault(name, (section, value))
            members = vars(value) if name in WHOLLY_PUBLIC else PUBLIC_MEMBERS.get(name, ())
            for member in members:
                if not member.startswith("_"):
                    found[f"{name}.{member}"] = section, getattr(value, member)
    return found


def docstring(value: Any) -> str:
    """Its own docstring, never an inherited one."""
    return inspect.cleandoc(value.__doc__ or "")


def signature(name: str, value: Any) -> str:
    """Annotations are left out, since Python versions print them differently."""
    if not callable(value) or is_error(value) or name in NOT_CONSTRUCTED:
        return ""
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(value).parameters.values()
        if each.name != "self"
    ]
    text = textwrap.fill(f"{name}{inspect.Signature(parameters)}", 100, subsequent_indent="    ")
    return f"```text\n{text}\n```"


def fenced(text: str) -> str:
    text = re.sub(r" *# doctest:.*", "", text.strip())
    return re.sub(r"^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", text, flags=re.MULTILINE)


def page() -> str:
    blocks = [INTRODUCTION.strip(), fenced(SETUP)]
    for name, (section, value) in public_names().items():
        if (heading := f"## tensorshard.{section}") not in blocks:
            blocks.append(heading)
        level = "####" if "." in name else "###"
        blocks += [f"{level} {name}", signature(name, value), fenced(docstring(value))]
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
