"""What the classes and splits of a version, and of the one before, give reason to doubt."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...dataset.manifest import Manifest
from ...dataset.splits import usual_split
from ...options.conversion import Options
from ...sources.folders.layout import levels_of


def doubts_about_classes(
    manifest: Manifest, base: Manifest | None, options: Options
) -> Iterator[tuple[str, str]]:
    """Each finding's code, with one example."""
    classes, used = manifest.classes, manifest.used_classes()
    if len(classes) == 1 and "class" in levels_of(manifest.layout):
        yield "one-class", repr(classes[0])
    if training := [split for split in manifest.splits if usual_split(split) == "train"]:
        trained = set(manifest.used_classes(training))
        yield from (("class-not-in-train", repr(name)) for name in used if name not in trained)
    spellings: dict[str, str] = {}
    for name in used:
        first = spellings.setdefault(re.sub(r"(?<=\d)[.,]0+$", "", name.casefold()), name)
        if first != name:
            yield "similar-classes", f"{first!r} and {name!r}"
    if set(classes) == set(map(str, range(len(classes)))):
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
    if options.group_by and not options.split and len(manifest.splits) < 2:
        yield "group-unused", options.group_by
