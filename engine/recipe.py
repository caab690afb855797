"""The options that detection supplies, and how a run comes by them."""

from __future__ import annotations

import contextlib
import dataclasses
import posixpath
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..dataset.errors import DataError
from ..dataset.manifest import Manifest
from ..dataset.storage import Storage
from ..formats.input_file import Reading
from ..options.conversion import OPTIONS
from ..options.stored import flags_of
from ..sources.detection.detect import detect_recipe
from ..sources.folders.layout import UNLABELLED, patterns_of
from ..sources.patterns.pattern import chooses_files
from ..sources.registry import folder_of
from ..sources.tables.source import is_table
from .settings import Settings, parse_value

# These add to what the user gives. Any other is supplied only where the user gives none.
_ADDING = ("column", "rename_split")


class Recipe(NamedTuple):
    """`found` holds options as a config file would, with paths relative to the source's folder.

    It is None for a dataset from before there were recipes, which has a `layout` instead.
    `missed` is what detection would add to an existing dataset's recipe.
    """

    found: dict[str, Any] | None
    layout: str = UNLABELLED
    missed: tuple[str, ...] = ()


def recipe_for(
    path: str, reading: Reading, continued: Manifest | None, skipped: tuple[str, ...]
) -> Recipe:
    if continued is None:
        return Recipe(detect_recipe(path, reading, skipped))
    missed = []
    with contextlib.suppress(DataError):
        today, used = detect_recipe(path, reading, skipped, is_glance=True), continued.options
        names = [name for name in ("annotations", "table") if not used.get(name)]
        if used.get("annotations") and continued.recipe is not None:
            # data.yaml and ImageSets may have come to say something else.
            names += [
                name
                for name in ("table", "rename_split")
                if today.get(name) != continued.recipe.get(name)
            ]
        if (
            any(each.startswith("mask=") for each in today.get("pattern", ()))
            and "mask" not in continued.schema
        ):
            names.append("pattern")
        missed = [flags_of({name: today[name]}) for name in dict.fromkeys(names) if name in today]
        if (
            "rename_split" in names
            and "rename_split" not in today
            and today
            and not reading.options.append
        ):
            missed.append(
                f"no {flags_of({'rename_split': (continued.recipe or {})['rename_split']})}"
            )
    return Recipe(continued.recipe, continued.layout, tuple(missed))


def with_recipe(settings: Settings, recipe: Recipe, path: str, storage: Storage) -> Settings:
    folder = folder_of(path, storage)
    if recipe.found is None:
        pattern = (
            ()
            if is_table(path, storage)
            else tuple(patterns_of(recipe.layout, lambda: storage.names_in(folder)))
        )
        return dataclasses.replace(
            settings, pattern=pattern, found=("pattern",) * bool(pattern), predates_recipes=True
        )
    supplied: dict[str, Any] = {}
    for name, written in located(recipe.found, folder).items():
        given, value = getattr(settings, name), parse_value(OPTIONS[name], written)
        if name == "pattern" and not chooses_files(given):
            supplied[name] = given + value
        elif name in _ADDING or not given:
            supplied[name] = (
                tuple(sorted((dict(value) | dict(given)).items())) if name in _ADDING else value
            )
    settings = dataclasses.replace(settings, found=tuple(supplied), **supplied)
    return settings.with_legend(storage) if "palette" in supplied else settings


def located(found: Mapping[str, Any], folder: str) -> dict[str, Any]:
    def locate_one(relative: str) -> str:
        scheme, mark, rest = folder.rpartition("://")
        return scheme + mark + posixpath.normpath(posixpath.join(rest, relative))

    if unknown := found.keys() - OPTIONS.keys():
        raise DataError(
            f"The dataset's recipe has the option {min(unknown)}, which this tensorshard "
            f"lacks. Upgrade tensorshard."
        )
    return {name: OPTIONS[name].with_paths(written, locate_one) for name, written in found.items()}
