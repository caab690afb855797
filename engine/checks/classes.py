"""What the classes and splits of a version, and of the one before, give reason to doubt."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...dataset.manifest import Manifest
from ...dataset.splits import usual_split
from ...options.conversion import Options
from ...sources.detection.words import names_no_class

_MISSING = frozenset("nan na n/a null ? - unlabeled unlabelled".split())


def doubts_about_classes(
    manifest: Manifest, base: Manifest | None, options: Options
) -> Iterator[tuple[str, str]]:
    """Each finding's code, with one example."""
    classes, used = manifest.classes, manifest.used_classes()
    if any("{label}" in each for each in options.pattern) and "pattern" in options.found:
        if len(classes) == 1:
            yield "one-class", repr(classes[0])
        yield from (("folder-as-class", repr(name)) for name in used if names_no_class(name))
    yield from (
        ("missing-as-class", repr(name))
        for name in used
        if _may_be_missing(name, used) and name not in options.classes
    )
    if training := [split for split in manifest.splits if usual_split(split) == "train"]:
        trained = set(manifest.used_classes(training))
        yield from (("class-not-in-train", repr(name)) for name in used if name not in trained)
    spellings: dict[str, str] = {}
    for name in used:
        first = spellings.setdefault(re.sub(r"(?<=\d)[.,]0+$", "", name.casefold()), name)
        if first != name:
            yield "similar-classes", f"{first!r} and {name!r}"
    if all(re.fullmatch("0|[1-9][0-9]{0,8}", name) for name in classes) and not options.classes:
        numbers = list(map(int, classes))
        if numbers and (numbers != sorted(numbers) or max(numbers) < 1000):
            yield from (
                ("class-order", f"{name!r} with the id {i}")
                for i, name in enumerate(classes)
                if name != str(i)
            )
    if base:
        yield from (("class-vanished", repr(name)) for name in set(base.used_classes()) - set(used))
        for number, name in enumerate(base.classes):
            if classes[number : number + 1] != [name]:
                yield "classes-renumbered", repr(name)


def doubts_about_splits(
    manifest: Manifest, base: Manifest | None, options: Options
) -> Iterator[tuple[str, str]]:
    yield from (("empty-split", name) for name, _ in options.split if name not in manifest.splits)
    usual = set(map(usual_split, manifest.splits))
    if len(manifest.splits) > 1 and None in usual and "train" not in usual and not options.split:
        yield "no-training-split", ", ".join(manifest.splits)
    if options.group_by and not options.split and len(manifest.splits) < 2:
        yield "group-unused", options.group_by


def _may_be_missing(name: str, classes: list[str]) -> bool:
    """-1 beside 1 alone is one of two classes."""
    return name.lower() in _MISSING or (name in ("-1", "-1.0") and len(classes) > 2)
