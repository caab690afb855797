"""Builds the next manifest from the plan and the shards' receipts."""

from __future__ import annotations

import collections
import dataclasses
import datetime
import functools
import re

from ..dataset.manifest import Manifest, Shard
from ..dataset.schema import Schema
from ..dataset.splits import split_order
from .changes import Tally
from .job import Job
from .plan import Plan
from .receipt import Receipt

CHANGE_KINDS = ("added", "changed", "removed")
_MOST_TWINS = 3


def next_manifest(plan: Plan, receipts: list[Receipt], tally: Tally, job: Job) -> Manifest:
    """Its rejects are still to be filled in."""
    base = job.contract
    shards = _shards(plan, receipts, base)
    return Manifest(
        version=job.base_version + 1,
        run=job.run,
        created=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        schema=base.schema if base else _schema(plan, receipts),
        classes=plan.classes,
        source_class_ids={
            **(base.source_class_ids if base else {}),
            **tally.findings.source_class_ids,
        },
        class_counts=_class_counts(plan, receipts, base, {shard.split for shard in shards}),
        options=job.settings.records.to_json(),
        layout=job.layout or "",
        append=job.settings.append,
        changes={
            **{kind: tally.counts[kind] for kind in CHANGE_KINDS},
            "rebuilt": bool(job.base_version and job.settings.rebuild),
            "new_classes": plan.classes[len(base.classes) :] if base else [],
            "examples": {kind: tally.examples.get(kind, []) for kind in CHANGE_KINDS},
        },
        rejects=None,
        rejected=0,
        shards=shards,
    )


def warnings_about(manifest: Manifest, job: Job) -> list[str]:
    warnings = []
    if len(manifest.classes) == 1 and "class" in manifest.layout:
        warnings.append(
            f"the only class is {manifest.classes[0]!r}; if its sub-folders are the classes, "
            "give that folder as SRC"
        )
    if empty := [name for name, _ in job.settings.records.split if name not in manifest.splits]:
        warnings.append(f"no sample fell into the split {', '.join(empty)}")
    if (
        job.settings.records.group_by
        and not job.settings.records.split
        and len(manifest.splits) < 2
    ):
        warnings.append("--group-by has no effect without --split")
    base = job.base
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
        replaces = plan.targets[receipt.target].replaces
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
        counts[plan.targets[receipt.target].split].update(receipt.class_counts)
    return {
        split: [counts[split][number] for number in range(len(plan.classes))]
        for split in sorted(splits, key=split_order)
    }
