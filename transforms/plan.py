"""Decides, from the buckets' reports alone, which shards a run writes."""

from __future__ import annotations

import collections
import dataclasses
import json
import math
from collections.abc import Iterator
from typing import NamedTuple

import xxhash

from ..dataset.errors import DataError, UsageError, error_for
from ..dataset.manifest import Manifest, Rejected
from ..dataset.schema import Schema
from ..dataset.splits import split_order
from ..dataset.tensor_headers import Layout
from .changes import EXAMPLES, BucketReport, Item, Tally, refusal_of
from .job import Job
from .probe import Probe, SizeModel, probe
from .rejects import describe_rejects

# Merging waits until it pays: this many shards of a split under half the target size.
_MERGE_FROM = 4


class Target(NamedTuple):
    """A shard to write. `replaces` are the base shards whose kept records it takes over."""

    split: str
    replaces: tuple[int, ...] = ()


class Cut(NamedTuple):
    """Cuts a split's new samples, in hash order, into `targets` of equal weight."""

    first_target: int
    targets: int
    weights: SizeModel
    total: float

    def target_at(self, position: float) -> int:
        return self.first_target + min(int(position * self.targets / self.total), self.targets - 1)


@dataclasses.dataclass
class Plan:
    """`schema` is what records must fit; `seen` adds the sizes that the probe found.

    `pinned_axes` counts a feature's leading axes that are published as `schema` has them.
    """

    schema: Schema = dataclasses.field(default_factory=lambda: Schema({}))
    seen: Schema = dataclasses.field(default_factory=lambda: Schema({}))
    pinned_axes: dict[str, int] = dataclasses.field(default_factory=dict)
    classes: list[str] = dataclasses.field(default_factory=list)
    targets: list[Target] = dataclasses.field(default_factory=list)
    cuts: dict[str, Cut] = dataclasses.field(default_factory=dict)
    new_counts: dict[str, int] = dataclasses.field(default_factory=dict)
    size_model: SizeModel = dataclasses.field(default_factory=SizeModel)
    estimated_size: int = 0
    unpacked_size: float = 1.0
    attempted: int = 0
    layouts: list[Layout] = dataclasses.field(default_factory=list)
    probe_rejects: list[Rejected] = dataclasses.field(default_factory=list)

    @property
    def class_list_digest(self) -> str:
        return xxhash.xxh3_64_hexdigest(json.dumps(self.classes).encode())


def make_plan(reports: list[BucketReport], tally: Tally, job: Job) -> Plan:
    """Raises DataError or UsageError if the run is refused."""
    if tally.findings.refusals:
        raise error_for(*min(tally.findings.refusals))
    if refusal := refusal_of(tally, job):
        raise refusal

    plan = Plan(classes=_classes(tally, job), attempted=tally.counts["attempted"])
    class_ids = {name: number for number, name in enumerate(plan.classes)}
    probed = probe(_in_hash_order(reports, job), job.reading, class_ids)
    _settle_schema(plan, probed, tally, job)
    plan.size_model, plan.unpacked_size = probed.size_model, probed.unpacked_size
    plan.probe_rejects = probed.rejects[:EXAMPLES]
    plan.layouts = [(d, s) for form in probed.forms for _, kind, d, s in form if kind == "tensor"]

    counts: collections.Counter[str] = collections.Counter()
    sizes: collections.Counter[str] = collections.Counter()
    for report in reports:
        for split, (count, size) in report.new.items():
            counts[split] += count
            sizes[split] += size
    plan.new_counts = {split: counts[split] for split in sorted(counts, key=split_order)}
    has_news = plan.attempted > len(tally.retried) or bool(tally.touched_shards)
    if job.contract and has_news:
        plan.targets = _rewrites(job.contract, tally.touched_shards, job)
    for split, count in plan.new_counts.items():
        _cut_new_samples(plan, split, count, sizes[split], job)
    return plan


def _in_hash_order(reports: list[BucketReport], job: Job) -> Iterator[Item]:
    for report in reports:
        if report.edits:
            yield from job.fetch(report.edits).items()


def _classes(tally: Tally, job: Job) -> list[str]:
    """Published ids never move. New classes follow, in a given order or else sorted."""
    published = job.contract.classes if job.contract else []
    declared = [*job.settings.classes, *tally.findings.declared_classes()]
    return list(dict.fromkeys([*published, *declared, *sorted(tally.class_names)]))


def _settle_schema(plan: Plan, probed: Probe, tally: Tally, job: Job) -> None:
    if job.contract:
        plan.schema = plan.seen = job.contract.schema
        return
    if not probed.forms:
        rejects = tally.standing + probed.rejects
        raise DataError(
            f"None of the {len(rejects)} samples tried can be read.{describe_rejects(rejects)}"
        )
    declared = job.settings.schema or Schema({})
    seen = dict(probed.usual_schema(declared))
    options = job.settings.records
    if not probed.has_pictures and (options.resize or options.store == "encoded"):
        flag = "--resize" if options.resize else "--store encoded"
        raise UsageError(f"{flag} applies to pictures, but the source holds arrays. Leave it out.")

    enforced = {}
    for name, feature in seen.items():
        shape: tuple[int | None, ...] = (None,) * len(feature.shape)
        if name in declared:
            shape = declared[name].shape
            plan.pinned_axes[name] = len(shape)
            seen[name] = dataclasses.replace(feature, dtype=declared[name].dtype, shape=shape)
        elif name in probed.free_first_axes and shape:
            # Equal numbers of boxes so far are chance, and must not bind later runs.
            plan.pinned_axes[name] = 1
            seen[name] = feature.widened((None, *feature.shape[1:]))
        enforced[name] = dataclasses.replace(seen[name], shape=shape)
    plan.schema, plan.seen = Schema(enforced), Schema(seen)


def _target_size(split: str, job: Job) -> float:
    if not job.settings.num_shards:
        return job.settings.shard_size
    shards = job.contract.shards if job.contract else []
    return sum(shard.size for shard in shards if shard.split == split) / job.settings.num_shards


def _rewrites(base: Manifest, touched: set[int], job: Job) -> list[Target]:
    """One target for each touched shard, and for each group of small shards to merge."""
    targets = []
    for split in base.splits:
        limit = _target_size(split, job)
        members = [(n, shard.size) for n, shard in enumerate(base.shards) if shard.split == split]
        small = [(number, size) for number, size in members if size < limit / 2]
        groups: list[list[int]] = []
        room = 0.0
        for number, size in small if len(small) >= _MERGE_FROM else []:
            if size > room:
                groups.append([])
                room = limit
            groups[-1].append(number)
            room -= size
        groups = [group for group in groups if len(group) > 1]
        merged = {number for group in groups for number in group}
        groups += [[number] for number, _ in members if number in touched and number not in merged]
        targets += [Target(split, tuple(group)) for group in groups]
    return targets


def _cut_new_samples(plan: Plan, split: str, count: int, source_size: int, job: Job) -> None:
    estimate = plan.size_model.estimate(count, source_size)
    limit, wanted = _target_size(split, job), job.settings.num_shards
    shards = min(math.ceil(estimate / limit) if limit else count, wanted or count, count)
    weights = SizeModel() if wanted else plan.size_model
    plan.cuts[split] = Cut(len(plan.targets), shards, weights, weights.estimate(count, source_size))
    plan.targets += [Target(split)] * shards
    plan.estimated_size += round(estimate)
