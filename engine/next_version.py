"""Builds the next manifest from the plan and the shards' receipts."""

from __future__ import annotations

import collections
import dataclasses
import functools
import re

from ..dataset.manifest import Manifest, Shard
from ..dataset.schema import Schema
from ..dataset.splits import split_order
from ..options.conversion import Options
from ..options.stored import stored_options
from ..sources.folders.layout import levels_of
from .plan import Plan
from .receipt import Receipt

_MOST_TWINS = 3


def next_manifest(
    plan: Plan, receipts: list[Receipt], base: Manifest | None, options: Options
) -> Manifest:
    """The records' part of it. `base` is the version that is continued."""
    shards = _shards(plan, receipts, base)
    return Manifest(
        schema=base.schema if base else _schema(plan, receipts),
        classes=plan.classes,
        class_counts=_class_counts(plan, receipts, base, {shard.split for shard in shards}),
        options=stored_options(options),
        append=options.append,
        shards=shards,
    )


def warnings_about(manifest: Manifest, base: Manifest | None, options: Options) -> list[str]:
    warnings = []
    if len(manifest.classes) == 1 and "class" in levels_of(manifest.layout):
        warnings.append(
            f"the only class is {manifest.classes[0]!r}; if its sub-folders are the classes, "
            "give that folder as SRC"
        )
    if empty := [name for name, _ in options.split if name not in manifest.splits]:
        warnings.append(f"no sample fell into the split {', '.join(empty)}")
    if options.group_by and not options.split and len(manifest.splits) < 2:
        warnings.append("--group-by has no effect without --split")
    if base is None or manifest.classes != base.classes:
        warnings += _warnings_about_classes(manifest.classes)
    if base and manifest.classes[: len(base.classes)] != base.classes:
        warnings.append(
            f"the rebuild renumbered the classes of version {base.version}; "
            "open_dataset(path, classes=...) reads with the old ids"
        )
    return warnings


def _warnings_about_classes(classes: list[str]) -> list[str]:
    warnings: list[str] = []
    spellings: dict[str, str] = {}
    for name in classes:
        first = spellings.setdefault(re.sub(r"(?<=\d)[.,]0+$", "", name.casefold()), name)
        if first != name and len(warnings) < _MOST_TWINS:
            warnings.append(f"{first!r} and {name!r} are different classes")
    numbers = [str(number) for number in range(len(classes))]
    if classes != numbers and set(classes) == set(numbers):
        warnings.append(
            "the classes are numbers but sort as text, so a label is not its class's number; "
            "--classes 0,1,2,... sets the order"
        )
    return warnings


def _shards(plan: Plan, receipts: list[Receipt], base: Manifest | None) -> list[Shard]:
    """A rewritten shard keeps its place, and new ones follow those of their split."""
    places: dict[int, Shard | None] = dict(enumerate(base.shards)) if base else {}
    for receipt in receipts:
        replaces = plan.shards[receipt.number].replaces
        places.update(dict.fromkeys(replaces))
        places[replaces[0] if replaces else len(places)] = receipt.shard
    return sorted(filter(None, places.values()), key=lambda shard: split_order(shard.split))


def _schema(plan: Plan, receipts: list[Receipt]) -> Schema:
    schemas = [receipt.schema for receipt in receipts if receipt.schema]
    found = functools.reduce(Schema.widened, schemas) if schemas else plan.seen
    features = {}
    for name, feature in plan.schema.items():
        pinned = plan.pinned_axes.get(name, 0)
        shape = feature.shape[:pinned] + found[name].shape[pinned:]
        features[name] = dataclasses.replace(feature, shape=shape)
    return Schema(features)


def _class_counts(
    plan: Plan, receipts: list[Receipt], base: Manifest | None, splits: set[str]
) -> dict[str, list[int]]:
    counts: dict[str, collections.Counter[int]] = collections.defaultdict(collections.Counter)
    for split, row in base.class_counts.items() if base else ():
        counts[split].update(dict(enumerate(row)))
    for receipt in receipts:
        counts[plan.shards[receipt.number].split].update(receipt.class_counts)
    return {
        split: [counts[split][number] for number in range(len(plan.classes))]
        for split in sorted(splits, key=split_order)
    }
