"""Brings the files of a released format to today's form, as they are read."""

from __future__ import annotations

import itertools
import re
from typing import Any

from ..options.conversion import OPTIONS, Options
from ..options.stored import stored_options
from ..options.values import column_name
from .id_hashes import id_hash, joint_digest, sample_ids
from .notes import NO_DATA, FrozenNotes, Observation
from .roles import MASK

# What formats 1 and 2 did where a stored option decides today, if that is not its default.
OLD_DEFAULTS: dict[str, Any] = {"file_units": True}
_HINTS = "|".join(
    f"*{case(word)}*" for word in ("train", "val", "test") for case in (str, str.title, str.upper)
)
# What each level of folders stands for in a stored layout.
_LEVELS = {"split": "{split}", "hinted-split": f"{{split:{_HINTS}}}", "class": "{label}", "*": "*"}
# With --masks or --annotations, the files of these folders were no samples.
_LEFT_OUT = ["!**/SegmentationClass/*", "!**/SegmentationObject/*"]


def has_checksum(format_number: int) -> bool:
    return format_number > 1


def upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    if fields["format"] == 1:
        fields = _from_format_1(fields)
    if fields["format"] <= 2:
        fields = _from_format_2(fields)
    return fields


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        **dict.fromkeys(("findings", "departed", "recipe")),
        # The run's id is random, so every later run derives the same salt from it.
        "salt": id_hash("salt", fields["run"]),
        "roles": {},
        "dropped": 0,
        "unlabelled": [],
        "no_data": {},
        **fields,
    }


def _from_format_2(fields: dict[str, Any]) -> dict[str, Any]:
    layout = fields.pop("layout")
    options, recipe = _with_column_uses(fields["options"]), fields["recipe"] or {}
    if "materialized" not in options:
        options = {**OLD_DEFAULTS, **options}
        unsaid = _patterns_of(layout) if fields["recipe"] is None else []
        if patterns := unsaid + _left_out(options, recipe):
            options["pattern"] = [*options.get("pattern", ()), *patterns]
            recipe = {**recipe, "pattern": [*recipe.get("pattern", ()), *patterns]}
    is_padded = options.get("tile") or options.get("aspect") == "pad"
    if is_padded:
        options = {"pad_value": 0, **options}
    if options.get("tile"):
        options = {"tile_axes": "first", **options}
    if is_padded and MASK.name in fields["roles"].values():
        options = {"mask_padding": 0, **options}
    return {
        "keypoint_names": {},
        "units": {},
        "source_units": {},
        "sample_rates": {},
        "dimensions": {},
        "cases": None,
        "has_ids": False,
        "foregrounds": ["other"],
        "accepted": [],
        "origin": {},
        "given": _given(options, recipe),
        "change_times_from": None,
        **fields,
        "options": options,
        "recipe": recipe,
    }


def _with_column_uses(stored: dict[str, Any]) -> dict[str, Any]:
    """Four options each named the columns of one use."""
    options = dict(stored)
    paths, label = options.pop("path_columns", []), options.pop("label_column", None)
    texts, dropped = options.pop("text_columns", []), options.pop("drop_columns", [])
    uses = dict(options.get("column", ()))
    for use, names in (("file", paths), ("text", texts), ("label", [label]), ("drop", dropped)):
        for name in map(column_name, filter(None, names)):
            is_list = use == "label" and uses.get(name, name) == "labels"
            uses[name] = "labels" if is_list else use
    if uses:
        options["column"] = sorted(map(list, uses.items()))
    if len(paths) > 1 and not options.get("on"):
        # The first path column gave the key.
        options["on"] = paths[0]
    return options


def _patterns_of(layout: str) -> list[str]:
    if layout == "unlabelled":
        return []
    levels = layout.split("/") if layout else []
    return ["/".join([*map(_LEVELS.__getitem__, levels), "**" if "class" in levels else "*"])]


def _left_out(options: dict[str, Any], recipe: dict[str, Any]) -> list[str]:
    """A recipe's patterns count only where the user's own choose no files."""
    found = recipe.get("pattern", ())
    chooses = any(each not in found and each[0] != "!" for each in options.get("pattern", ()))
    names_features = any(re.match(r"\w+=", each) for each in found)
    is_annotated = options.get("masks") or options.get("annotations")
    return _LEFT_OUT if is_annotated and not (chooses or names_features) else []


def _given(stored: dict[str, Any], recipe: dict[str, Any]) -> dict[str, Any]:
    """The stored options that neither a default nor detection explains. Paths were not stored."""
    defaults = stored_options(Options())
    given = {
        name: value
        for name, value in stored.items()
        if name in OPTIONS
        and OPTIONS[name].is_remembered
        and not OPTIONS[name].is_path
        and value != defaults.get(name)
        and (name not in recipe or OPTIONS[name].repeatable)
    }
    if found := recipe.get("pattern"):
        given["pattern"] = [each for each in given.get("pattern", ()) if each not in found]
    return {name: value for name, value in given.items() if value != []}


def upgraded_index(fields: dict[str, Any]) -> dict[str, Any]:
    """Only an index of format 1 or 2 has no ids."""
    if "ids" in fields:
        return fields
    table = [(signature, _notes(notes)) for signature, notes in fields["trait_table"]]
    return {**fields, "trait_table": table, "ids": _ids_from_content(fields)}


def _notes(stored: list[str]) -> FrozenNotes:
    """Each was a text, perhaps with "=TIMES". An observation began with a question mark."""
    counted = (each.partition("=") for each in stored if each[0] != "?")
    return FrozenNotes(
        tuple((text, int(times or 1)) for text, _, times in counted),
        tuple(_observation(*each[1:].split(" ", 2)) for each in stored if each[0] == "?"),
    )


def _observation(kind: str, first: str = "", second: str = "") -> Observation:
    if kind == "colour":
        return Observation(kind, second, first)
    if kind == NO_DATA:
        return Observation(kind, float(first), second)
    return Observation(kind, int(first) if kind == "foreground" and first.isdecimal() else first)


def _ids_from_content(index: dict[str, Any]) -> list[str]:
    """An unchanged sample gets one id in every version."""
    blank = [""] * len(index["keys"])
    groups, pieces = (index.get("marks", {}).get(name, blank) for name in ("group", "piece"))
    names = [
        key[: -len(piece) - 1] if piece else key
        for key, piece in zip(index["keys"], pieces, strict=True)
    ]
    states: list[str] = []
    for name, run in itertools.groupby(range(len(names)), names.__getitem__):
        positions = list(run)
        digest = joint_digest([index["digests"][i] for i in positions])
        states += [f"{digest} {groups[positions[0]]} {name}"] * len(positions)
    return sample_ids("content", states)


def upgraded_removed_sample(stored: str | list[str]) -> list[str]:
    """Format 2 kept the split alone."""
    return [stored] if isinstance(stored, str) else stored
