"""Finds what changed, and deals it out to shards."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam

from ..dataset.errors import ConflictError, DataError, TensorshardError, UsageError
from .candidates import bucket_dataset, bucket_listing
from .changes import BucketReport, Edits, Item, Tally, compare_bucket
from .job import Job
from .plan import Plan, make_plan
from .progress import progress_of
from .shuffle import Keyed, Regroup, emit, keyed

# The key under which the ledger travels past the shards' own work.
LEDGER = -1


@dataclasses.dataclass
class Ledger:
    """What publishing needs from planning. `plan_path` also tells this plan from a retry's."""

    tally: Tally
    plan: Plan = dataclasses.field(default_factory=Plan)
    plan_path: str = ""
    refusal: TensorshardError | None = None


class Piece(NamedTuple):
    """One bucket's share of one shard: samples to write, and keys to leave out."""

    plan_path: str
    items: list[tuple[Any, ...]]
    dropped: list[str]


class _Dealing(NamedTuple):
    """`starts` gives, by split, the weight of the new samples in all earlier buckets."""

    plan_path: str
    edits_path: str
    starts: dict[str, float]


class PlanShards(beam.PTransform):
    """Takes `Listing`s, and gives the work of each shard under the shard's number.

    Each bucket stashes its edits and reports only sums, from which one task makes the plan. A
    side input would do the same, but Dask would list the source again for each of its readers.
    """

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, listings: beam.PCollection) -> beam.PCollection:
        job = self._job
        stored = (
            listings.pipeline
            | "Start" >> beam.Create(range(job.execution.lanes))
            | "ReadIndexes" >> emit(bucket_dataset, job)
        )
        listed = listings | "KeyByHash" >> emit(bucket_listing, job)
        return (
            (listed, stored)
            | "Merge" >> beam.Flatten()
            | "Compare" >> Regroup(compare_bucket, job)
            | "Plan" >> Regroup(_plan, job)
            | "Deal" >> Regroup(_deal, job)
        )


def _plan(_: int, unordered: Iterable[BucketReport], job: Job) -> Iterator[Keyed]:
    reports = sorted(unordered, key=lambda report: report.bucket)
    tally = Tally()
    for report in reports:
        tally.add(report.tally)
    try:
        plan = make_plan(reports, tally, job)
    except (DataError, UsageError, ConflictError) as error:
        yield keyed(LEDGER, Ledger(tally, refusal=error))
        return
    if job.settings.dry_run or not plan.targets:
        yield keyed(LEDGER, Ledger(tally, plan))
        return

    progress_of(job.run).planned(plan.attempted)
    plan_path = job.stash(plan)
    yield keyed(LEDGER, Ledger(tally, plan, plan_path))
    starts = dict.fromkeys(plan.cuts, 0.0)
    for report in reports:
        if report.edits:
            yield keyed(report.bucket, _Dealing(plan_path, report.edits, dict(starts)))
        for split, (count, size) in report.new.items():
            starts[split] += plan.cuts[split].weights.estimate(count, size)


def _deal(_: int, work: Iterable[Ledger | _Dealing], job: Job) -> Iterator[Keyed]:
    for dealing in work:
        if isinstance(dealing, Ledger):
            yield keyed(LEDGER, dealing)
            # Every target gets a piece, so a merge that no bucket edits is written too.
            for number in range(len(dealing.plan.targets) if dealing.plan_path else 0):
                yield keyed(number, Piece(dealing.plan_path, [], []))
            continue
        plan: Plan = job.fetch_shared(dealing.plan_path)
        edits: Edits = job.fetch(dealing.edits_path)
        target_of = {old: n for n, target in enumerate(plan.targets) for old in target.replaces}
        pieces: dict[int, Piece] = collections.defaultdict(lambda: Piece(dealing.plan_path, [], []))  # noqa: B023
        for shard, keys in edits.dropped.items():
            pieces[target_of[shard]].dropped.extend(keys)
            pieces[target_of[shard]].items.extend(edits.changed.get(shard, ()))
        for split, rows in edits.new.items():
            cut, position = plan.cuts[split], dealing.starts[split]
            for row in rows:
                weight = cut.weights.estimate(1, Item._make(row).size)
                pieces[cut.target_at(position + weight / 2)].items.append(row)
                position += weight
        yield from (keyed(number, piece) for number, piece in pieces.items())
