"""What a later run keeps, and what it may lose. The four flags that decide it are read here."""

from __future__ import annotations

import dataclasses
import functools


@dataclasses.dataclass(frozen=True)
class RerunPolicy:
    # The last version's records, rejects and schema carry over. Otherwise all is made anew.
    keeps_records: bool
    # The dataset is an archive: a record may be the only copy of its sample.
    is_archive: bool
    # A record stays although its file has gone.
    keeps_missing: bool
    # A source without samples is no fault.
    may_be_empty: bool
    # Records, splits and labels may go, however many they are.
    may_shrink: bool
    # Every record must be made anew, or the run is refused.
    must_remake_all: bool
    # A sample that has lost all its labels is rejected, and its record stays.
    rejects_lost_labels: bool
    # A known file name with other content may replace an archived record.
    may_overwrite: bool
    # A damaged index or manifest is passed over, since the source replaces what it described.
    may_skip_damage: bool


@functools.cache
def rerun_policy(
    append: bool, rebuild: bool, allow_shrink: bool, allow_replace: bool
) -> RerunPolicy:
    must_remake_all = rebuild and append and not allow_shrink
    return RerunPolicy(
        keeps_records=not rebuild,
        is_archive=append,
        keeps_missing=append and not rebuild,
        may_be_empty=not rebuild and (append or allow_shrink),
        may_shrink=allow_shrink,
        must_remake_all=must_remake_all,
        rejects_lost_labels=not (append or allow_shrink),
        may_overwrite=allow_replace or not append,
        may_skip_damage=rebuild and not must_remake_all,
    )
