"""Commits the next version or, if no record differs, only notes what the run has learnt."""

from __future__ import annotations

import contextlib
import dataclasses

from ...dataset.commit import PendingVersion
from ...dataset.findings import Findings
from ...dataset.findings.cases import with_findings
from ...dataset.hints import HINTED, save_hints
from ...dataset.maintenance.rewriting import with_rejects
from ...dataset.manifest import Manifest, Rejected
from ...dataset.removed_samples import RemovedSamples, merged, without_splits
from ...options.conversion import Options
from ...options.stored import changed_options
from ..core.continuing import continued_version, removed_before, splits_carry_over
from ..workers.workspace import Workspace
from .tally import Tally


def store(
    manifest: Manifest,
    findings: Findings,
    tally: Tally,
    pending: PendingVersion,
    options: Options,
    workspace: Workspace,
) -> Manifest | None:
    """Returns the version that it has published, if any."""
    folder, base = pending.folder, continued_version(pending, options)
    if (
        base
        and base.salt == pending.salt
        and not _differs(manifest, base, options)
        and _are_same(tally.rejects, folder.rejects(base))
    ):
        with contextlib.suppress(OSError):
            _save_hints(manifest, findings, base, pending, workspace)
        return None
    pending.lease.hold()
    leaving = [
        *tally.report.comparison.removed_samples,
        *filter(None, (e.removed for e in tally.left_out)),
    ]
    manifest = with_rejects(folder, manifest, tally.rejects)
    manifest = with_findings(folder, manifest, findings, workspace)
    removed_samples = _removed_samples(leaving, pending, options)
    return pending.commit(dataclasses.replace(manifest, departed=removed_samples))


def _differs(manifest: Manifest, base: Manifest, options: Options) -> bool:
    compared = ("classes", "source_class_ids", "append", "schema")
    return (
        any(getattr(manifest, name) != getattr(base, name) for name in compared)
        or [shard.path for shard in manifest.shards] != [shard.path for shard in base.shards]
        or bool(changed_options(options, base.options))
    )


def _are_same(*sides: list[Rejected]) -> bool:
    """Other words for the same fault, as a later release may find, are no reason for a version."""
    now, before = (sorted((r.key, r.cause, r.fingerprint) for r in side) for side in sides)
    return now == before


def _save_hints(
    manifest: Manifest,
    findings: Findings,
    base: Manifest,
    pending: PendingVersion,
    workspace: Workspace,
) -> None:
    if findings.to_json() == base.findings and (base.cases or not findings.are_long):
        manifest = dataclasses.replace(manifest, findings=base.findings, cases=base.cases)
    else:
        manifest = with_findings(pending.folder, manifest, findings, workspace)
    known = {name: getattr(manifest, name) for name in ("shards", *HINTED)}
    if (updated := dataclasses.replace(base, **known)) != base:
        save_hints(pending.folder, updated)


def _removed_samples(
    leaving: list[RemovedSamples], pending: PendingVersion, options: Options
) -> str | None:
    if (base := pending.base()) is None:
        return None
    if options.policy.keeps_records and not leaving:
        return base.departed
    removed_samples = merged([removed_before(pending, options), *leaving])
    keeps_splits = splits_carry_over(base, options)
    return pending.folder.write_removed_samples(
        removed_samples if keeps_splits else without_splits(removed_samples)
    )
