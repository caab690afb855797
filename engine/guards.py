"""Refuses a source that, as a whole, must not be converted."""

from __future__ import annotations

from ..dataset.changes import Cases
from ..dataset.commit import Draft
from ..dataset.errors import DataError
from ..options.conversion import Options
from .compare import Comparison


def check_source(found: Comparison, draft: Draft, options: Options) -> None:
    if found.facts.refusals:
        raise min(found.facts.refusals, key=lambda error: (error.status, str(error)))
    base = draft.base()
    if found.leaks and not options.allow_leaks:
        raise DataError(
            f"Leak: {found.leaks.count} group(s) lie in more than one split: {found.leaks}. "
            "Put each group in one split, or add --allow-leaks."
        )
    may_be_empty = base and (options.allow_shrink or (options.append and not options.rebuild))
    if not found.listed and (not may_be_empty or options.rebuild):
        continues = base and not options.rebuild
        raise DataError(
            f"The source is empty: it holds no data files ({found.facts.ignored} others were "
            "ignored). Check the path and that its disk is mounted"
            + (", or add --allow-shrink to publish an empty version." if continues else ".")
        )
    removed = found.changes.removed
    if base and removed and not options.allow_shrink:
        if options.append:
            raise DataError(
                f"--rebuild would drop {removed.count} appended records whose files are gone, "
                f"such as {removed}. Add --allow-shrink if they may be lost."
            )
        if 2 * removed.count > base.records:
            raise DataError(
                f"The source has lost {removed.count} of its {base.records} samples, such as "
                f"{removed}. If that is meant, add --allow-shrink; to keep their "
                "records, add --append."
            )
    check_reused_names(found.reused_names, options)
    if options.annotations and found.listed and not (found.facts.paired or may_be_empty):
        raise DataError(
            f"No annotation in {options.annotations} has the name of a picture. Check both paths."
        )


def check_reused_names(reused: Cases, options: Options) -> None:
    if reused and not options.allow_replace:
        raise DataError(
            f"{reused.count} file(s) reuse the name of an appended record but hold other content: "
            f"{reused}. Rename them, or add --allow-replace to overwrite those records."
        )
