"""The last stage: checks the receipts, and makes the version exist."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import field

from ..dataset.changes import Cases, Changes
from ..dataset.cleanup import collect_garbage
from ..dataset.commit import Draft
from ..dataset.errors import ConflictError, TensorshardError
from ..dataset.manifest import Manifest, Rejected
from ..options.conversion import Options
from .assign import RunReport
from .continuing import continued_version
from .guards import check_reused_names
from .next_version import next_manifest, warnings_about
from .receipt import Receipt
from .rejects import check_limit, check_nothing_emptied, reject_lines
from .stage import Keyed
from .summary import Summary
from .workspace import Workspace


def publish(
    _: int,
    values: Iterable[RunReport | Receipt],
    draft: Draft,
    options: Options,
    workspace: Workspace,
    layout: str,
) -> Iterator[Keyed]:
    everything = list(values)
    (report,) = (value for value in everything if isinstance(value, RunReport))
    receipts = sorted((v for v in everything if isinstance(v, Receipt)), key=lambda r: r.number)
    publishing = _Publishing(report, receipts, draft, options, layout)
    yield 0, workspace.conclude(publishing.summary, publishing.finish)


@dataclasses.dataclass
class _Publishing:
    report: RunReport
    receipts: list[Receipt]
    draft: Draft
    options: Options
    layout: str
    summary: Summary = field(default_factory=Summary)
    changes: Changes = field(default_factory=Changes)

    def finish(self) -> None:
        draft, options, summary = self.draft, self.options, self.summary
        if isinstance(self.report.refusal, ConflictError):
            raise self.report.refusal
        self._count()
        rejects, new_rejects, attempted = self._rejects()
        summary.newly_rejected = summary.rejected = len(new_rejects)
        summary.first_rejects = reject_lines(new_rejects)
        if draft.is_published():
            summary.outcome = "published"
            summary.describe(draft.folder.manifest(draft.version))
            return
        if base := draft.base():
            summary.describe(base)
            summary.rejected = len(rejects) if new_rejects else summary.rejected
        for refusal in (self.report.refusal, *(receipt.refusal for receipt in self.receipts)):
            if refusal:
                draft.check_not_overtaken()
                raise refusal
        check_limit(new_rejects, attempted, options.max_rejected)
        if options.dry_run:
            self._describe_plan()
            return
        self._check_receipts()
        manifest = self._manifest()
        check_nothing_emptied(new_rejects, manifest, options.max_rejected)
        if self._differs(manifest, rejects):
            draft.lease.hold()
            listed = draft.folder.write_rejects(rejects)
            manifest = draft.commit(
                dataclasses.replace(manifest, rejects=listed, rejected=len(rejects))
            )
            summary.outcome = "published"
            summary.describe(manifest)
            summary.warnings += warnings_about(manifest, base, options)
        self._tidy_up()

    def _count(self) -> None:
        found, summary = self.report.comparison, self.summary
        notes: Counter[str] = Counter()
        self.changes += found.changes
        for receipt in self.receipts:
            self.changes += receipt.changes
            summary.written += receipt.written
            notes += receipt.notes
        vars(summary).update(self.changes.counts())
        summary.ignored = found.facts.ignored
        summary.conversions = dict(sorted(notes.items()))
        summary.warnings = found.facts.warning_lines()
        if found.leaks:
            summary.warnings.append(
                f"groups that leak: {found.leaks.count}, such as {found.leaks.examples[0]}"
            )

    def _rejects(self) -> tuple[list[Rejected], list[Rejected], int]:
        """All the version's rejects, those that are news, and the samples they count against."""
        found = self.report.comparison
        retried = {(each.key, each.cause, each.fingerprint): each for each in found.rejects.retried}
        causes = {(each.key, each.cause) for each in found.rejects.retried}
        decoded = [reject for receipt in self.receipts for reject in receipt.rejects]
        new = [reject for reject in decoded if (reject.key, reject.cause) not in causes]
        # The same fault in other words is no reason for a version.
        decoded = [retried.get((each.key, each.cause, each.fingerprint), each) for each in decoded]
        attempted = found.attempted + len(found.rejects.fresh) - (len(decoded) - len(new))
        return (
            sorted(found.rejects.standing + decoded, key=str),
            found.rejects.fresh + new,
            attempted,
        )

    def _check_receipts(self) -> None:
        """Guards against a runner that lost, repeated or replanned work."""
        plan, reused = self.report.plan, Cases()
        expected = [(number, self.report.plan_path) for number in range(len(plan.shards))]
        found = [(receipt.number, receipt.plan_path) for receipt in self.receipts]
        if found != expected or sum(each.attempted for each in self.receipts) != plan.attempted:
            raise TensorshardError(
                "The shards that were written do not match the plan, as when the source changes "
                "while a runner repeats lost work. Run the command again."
            )
        for receipt in self.receipts:
            reused += receipt.reused_names
        check_reused_names(reused, self.options)

    def _manifest(self) -> Manifest:
        plan, base = self.report.plan, continued_version(self.draft, self.options)
        rebuilt = bool(self.draft.base_version and self.options.rebuild)
        return dataclasses.replace(
            next_manifest(plan, self.receipts, base, self.options),
            layout=self.layout,
            source_class_ids=(base.source_class_ids if base else {})
            | self.report.comparison.facts.source_class_ids,
            changes=self.changes.to_json(
                rebuilt, plan.classes[len(base.classes) :] if base else []
            ),
        )

    def _differs(self, manifest: Manifest, rejects: list[Rejected]) -> bool:
        base = continued_version(self.draft, self.options)
        compared = ("shards", "classes", "source_class_ids", "append")
        if base is None or any(getattr(manifest, name) != getattr(base, name) for name in compared):
            return True
        return rejects != self.draft.folder.rejects(base)

    def _describe_plan(self) -> None:
        plan, base, summary = (
            self.report.plan,
            continued_version(self.draft, self.options),
            self.summary,
        )
        splits = Counter(base.splits if base else {}) + Counter(plan.new_counts)
        splits -= self.report.comparison.leaving
        summary.outcome = "planned"
        summary.splits, summary.records = dict(splits), splits.total()
        summary.added = sum(plan.new_counts.values())
        summary.changed = plan.attempted - summary.added
        summary.classes, summary.schema = plan.classes, plan.seen.to_json()
        summary.size = plan.estimated_size + (summary.size if base else 0)
        summary.shards = (summary.shards if base else 0) + sum(
            1 - len(shard.replaces) for shard in plan.shards
        )
        summary.first_rejects += map(str, plan.probe_rejects)

    def _tidy_up(self) -> None:
        """The version stands by now, so a failure here is only a warning."""
        draft, keep, summary = self.draft, self.options.keep, self.summary
        try:
            if summary.outcome == "published":
                draft.lease.remove_dead_runs()
            if keep and collect_garbage(draft.folder, keep, draft.run).waiting_for:
                summary.warnings.append("--keep removed nothing, since another run is under way")
        except (OSError, TensorshardError) as error:
            summary.warnings.append(f"old files were not removed: {error}")
