"""The last stage: checks the receipts, and makes the version exist."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Iterable, Iterator

import apache_beam as beam

from ..dataset.cleanup import collect_garbage
from ..dataset.errors import ConflictError, DataError, TensorshardError, UsageError, error_for
from ..dataset.manifest import Manifest, Rejected
from .changes import Tally, reused_names
from .job import Job
from .next_version import CHANGE_KINDS, next_manifest, warnings_about
from .plan_shards import Ledger
from .receipt import Receipt
from .rejects import check_limit, check_nothing_emptied, describe_rejects
from .shuffle import Regroup
from .summary import Summary


class PublishVersion(beam.PTransform):
    """Takes the output of `WriteShards`, and gives one `Summary`.

    A refusal fails the pipeline, unless a launcher waits to read it from the outcome file.
    """

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, receipts: beam.PCollection) -> beam.PCollection:
        return receipts | "Publish" >> Regroup(_publish, self._job, output=Summary)


def conclude(job: Job, summary: Summary, finish: Callable[[], None]) -> Summary:
    """Runs a job's last step, and leaves its outcome where the launcher looks for it."""
    try:
        finish()
    except (DataError, UsageError, ConflictError) as error:
        summary.status, summary.outcome, summary.error = error.status, "refused", str(error)
    if job.execution.launcher_waits:
        job.leave_outcome(summary)
        return summary
    job.lease.release()
    if summary.error:
        raise error_for(summary.status, summary.error)
    return summary


def commit(manifest: Manifest, job: Job) -> None:
    """Creates the manifest if absent. A retry that finds its own has succeeded."""
    folder, base = job.folder, job.base
    job.lease.hold()
    job.check_not_overtaken()
    published = set(base.shards) if base else set()
    new = [shard for shard in manifest.shards if shard not in published]
    folder.check_shards(new)
    folder.storage.create(folder.manifest_path(manifest.version), manifest.to_bytes())
    if not job.is_published():
        job.check_not_overtaken()
        raise TensorshardError(f"{folder.manifest_path(manifest.version)} vanished when written.")


def _publish(_: int, values: Iterable[Ledger | Receipt], job: Job) -> Iterator[Summary]:
    everything = list(values)
    (ledger,) = (value for value in everything if isinstance(value, Ledger))
    receipts = sorted((v for v in everything if isinstance(v, Receipt)), key=lambda r: r.target)
    summary = Summary()
    yield conclude(job, summary, lambda: _finish(ledger, receipts, summary, job))


def _finish(ledger: Ledger, receipts: list[Receipt], summary: Summary, job: Job) -> None:
    tally, settings = _count(ledger, receipts, summary), job.settings
    rejects, new_rejects, attempted = _rejects(ledger.tally, receipts)
    summary.newly_rejected = summary.rejected = len(new_rejects)
    summary.first_rejects = describe_rejects(new_rejects).split("\n  ")[1:]
    if job.is_published():
        summary.outcome = "published"
        summary.describe(job.folder.manifest(job.base_version + 1))
        return
    if job.base:
        summary.describe(job.base)
        summary.rejected = len(rejects) if new_rejects else summary.rejected
    for refusal in (ledger.refusal, *(receipt.refusal for receipt in receipts)):
        if refusal:
            job.check_not_overtaken()
            raise refusal
    check_limit(new_rejects, attempted, settings.max_rejected)
    if settings.dry_run:
        _describe_plan(ledger, summary, job)
        return
    _check_receipts(ledger, receipts)
    if tally.counts["reused names"] and not settings.allow_replace:
        raise reused_names(tally.counts["reused names"], tally.examples["reused names"])

    manifest = next_manifest(ledger.plan, receipts, tally, job)
    check_nothing_emptied(new_rejects, manifest, settings.max_rejected)
    if _differs(manifest, rejects, job):
        job.lease.hold()
        manifest = dataclasses.replace(
            manifest, rejects=job.folder.write_rejects(rejects), rejected=len(rejects)
        )
        commit(manifest, job)
        summary.outcome = "published"
        summary.describe(manifest)
        summary.warnings += warnings_about(manifest, job)
    _tidy_up(summary, job)


def _count(ledger: Ledger, receipts: list[Receipt], summary: Summary) -> Tally:
    tally = Tally()
    notes: collections.Counter[str] = collections.Counter()
    tally.add(ledger.tally)
    for receipt in receipts:
        tally.add(receipt.tally)
        notes += receipt.notes
    for name in ("written", *CHANGE_KINDS):
        setattr(summary, name, tally.counts[name])
    summary.ignored = tally.findings.ignored
    summary.conversions = dict(sorted(notes.items()))
    summary.warnings = tally.findings.warning_lines()
    if tally.counts["leaks"]:
        example = tally.examples["leaks"][0]
        summary.warnings.append(f"groups that leak: {tally.counts['leaks']}, such as {example}")
    return tally


def _rejects(tally: Tally, receipts: list[Receipt]) -> tuple[list[Rejected], list[Rejected], int]:
    """All the version's rejects, those that are news, and the samples that they count against."""
    decoded = [reject for receipt in receipts for reject in receipt.rejects]
    retried = {(reject.key, reject.cause) for reject in tally.retried}
    new = [reject for reject in decoded if (reject.key, reject.cause) not in retried]
    attempted = tally.counts["attempted"] + len(tally.fresh) - (len(decoded) - len(new))
    return sorted(tally.standing + decoded, key=str), tally.fresh + new, attempted


def _check_receipts(ledger: Ledger, receipts: list[Receipt]) -> None:
    """Guards against a runner that lost, repeated or replanned work."""
    expected = [(number, ledger.plan_path) for number in range(len(ledger.plan.targets))]
    attempted = sum(receipt.tally.counts["attempted"] for receipt in receipts)
    found = [(receipt.target, receipt.plan_path) for receipt in receipts]
    if found != expected or attempted != ledger.plan.attempted:
        raise TensorshardError(
            "The shards that were written do not match the plan, as when the source changes "
            "while a runner repeats lost work. Run the command again."
        )


def _differs(manifest: Manifest, rejects: list[Rejected], job: Job) -> bool:
    base = job.contract
    if base is None:
        return True
    compared = ("shards", "classes", "source_class_ids", "append")
    if any(getattr(manifest, name) != getattr(base, name) for name in compared):
        return True
    return rejects != job.folder.rejects(base)


def _describe_plan(ledger: Ledger, summary: Summary, job: Job) -> None:
    plan, base = ledger.plan, job.contract
    splits = collections.Counter(base.splits if base else {}) + collections.Counter(plan.new_counts)
    splits -= ledger.tally.leaving
    summary.outcome = "planned"
    summary.splits, summary.records = dict(splits), splits.total()
    summary.added = sum(plan.new_counts.values())
    summary.changed = plan.attempted - summary.added
    summary.classes, summary.schema = plan.classes, plan.seen.to_json()
    summary.size = plan.estimated_size + (summary.size if base else 0)
    summary.shards = (summary.shards if base else 0) + sum(
        1 - len(t.replaces) for t in plan.targets
    )
    summary.first_rejects += map(str, plan.probe_rejects)


def _tidy_up(summary: Summary, job: Job) -> None:
    """The version stands by now, so a failure here is only a warning."""
    try:
        if summary.outcome == "published":
            job.lease.remove_dead_runs()
        if (
            job.settings.keep
            and collect_garbage(job.folder, job.settings.keep, job.run).waiting_for
        ):
            summary.warnings.append("--keep removed nothing, since another run is under way")
    except (OSError, TensorshardError) as error:
        summary.warnings.append(f"old files were not removed: {error}")
