"""Compares one bucket of the source with the same bucket of the dataset."""

from __future__ import annotations

import collections
import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import field
from typing import Any, NamedTuple

from ..dataset.changes import Cases, Changes, Sums
from ..dataset.commit import Draft
from ..dataset.errors import SampleError, UsageError
from ..dataset.manifest import Manifest, Rejected
from ..dataset.splits import usual_split
from ..options.conversion import Options
from ..sources.fingerprint import same_fingerprint
from ..sources.listing import ListingFacts
from ..sources.sample import Sample
from .buckets import Candidate, Leftover, Stored
from .continuing import continued_version
from .rejects import is_worth_retrying
from .stage import Keyed, hash_text
from .workspace import Workspace


class ToWrite(NamedTuple):
    """A sample to write. `leftover` is an index and a position that may already hold it.

    `replaces` is the content digest of the key's record in the base version, if it has one.
    """

    order: int
    key: str
    fingerprint: str
    size: int
    packed: bytes
    replaces: str | None
    leftover: tuple[str, int] | None


@dataclasses.dataclass
class Edits:
    """A bucket's work, in order. `new` is by split, the others by position in the manifest."""

    new: dict[str, list[tuple[Any, ...]]] = dataclasses.field(default_factory=dict)
    changed: dict[int, list[tuple[Any, ...]]] = dataclasses.field(default_factory=dict)
    dropped: dict[int, list[str]] = dataclasses.field(default_factory=dict)

    def items(self) -> list[ToWrite]:
        lists = (*self.new.values(), *self.changed.values())
        return sorted(ToWrite._make(row) for rows in lists for row in rows)


@dataclasses.dataclass
class KnownRejects(Sums):
    """`standing` ones need no decoding, and `fresh` are those of them first seen now.

    `retried` are earlier rejects that are attempted again.
    """

    standing: list[Rejected] = field(default_factory=list)
    fresh: list[Rejected] = field(default_factory=list)
    retried: list[Rejected] = field(default_factory=list)


@dataclasses.dataclass
class Comparison(Sums):
    """How the source differs from the dataset, in some buckets.

    `leaving` counts the records that leave each split, and `touched_shards` each shard.
    """

    facts: ListingFacts = field(default_factory=ListingFacts)
    listed: int = 0
    attempted: int = 0
    changes: Changes = field(default_factory=Changes)
    leaks: Cases = field(default_factory=Cases)
    reused_names: Cases = field(default_factory=Cases)
    leaving: Counter[str] = field(default_factory=Counter)
    class_names: Counter[str] = field(default_factory=Counter)
    touched_shards: Counter[int] = field(default_factory=Counter)
    rejects: KnownRejects = field(default_factory=KnownRejects)


class BucketReport(NamedTuple):
    """`new` gives each split's count and source bytes. `edits` is where the work is saved."""

    bucket: int
    comparison: Comparison
    new: dict[str, tuple[int, int]]
    edits: str | None


def compare_bucket(
    bucket: int,
    batches: Iterable[tuple[str, list[Any]]],
    draft: Draft,
    options: Options,
    workspace: Workspace,
) -> Iterator[Keyed]:
    rows: dict[str, list[Any]] = collections.defaultdict(list)
    for name, members in batches:
        rows[name] += members
    continued = continued_version(draft, options) if rows["stored"] else None
    edits, found = _Bucket(rows, continued, options).compare()
    new = {
        split: (len(items), sum(ToWrite._make(item).size for item in items))
        for split, items in edits.new.items()
    }
    yield 0, BucketReport(bucket, found, new, workspace.save(edits) if edits != Edits() else None)


class _Bucket:
    def __init__(
        self, rows: dict[str, list[Any]], continued: Manifest | None, options: Options
    ) -> None:
        self._continued = continued
        self._options = options
        self._rows = rows
        self._edits = Edits()
        self._found = Comparison()
        self._stored = {row[0]: row for row in rows["stored"]}
        self._leftovers: dict[str, list[Leftover]] = collections.defaultdict(list)
        for row in sorted(rows["leftovers"]):
            self._leftovers[row[0]].append(Leftover._make(row))
        self._undecodable = {reject.key: reject for reject in rows["rejects"] if reject.fingerprint}

    def compare(self) -> tuple[Edits, Comparison]:
        found = self._found
        for facts in self._rows["facts"]:
            found.facts += facts
        self._find_leaks()
        candidates, problems = self._without_duplicates()
        keeps_gone = self._options.append and not self._options.rebuild
        if keeps_gone:
            problems = [
                p for p in problems if p.cause != "missing file" or p.key not in self._stored
            ]
        found.listed = len(candidates) + len(problems)
        for candidate in candidates:
            self._compare(candidate)
        for record in map(Stored._make, sorted(() if keeps_gone else self._stored.values())):
            found.changes.removed.add(record.key)
            self._drop(record)

        known = collections.Counter((r.key, r.cause) for r in self._rows["rejects"])
        for problem in sorted(problems, key=str):
            known[problem.key, problem.cause] -= 1
            if known[problem.key, problem.cause] < 0:
                found.rejects.fresh.append(problem)
        found.rejects.standing += problems
        if keeps_gone:
            listed = {c.key for c in candidates} | {problem.key for problem in problems}
            found.rejects.standing += [r for r in self._rows["rejects"] if r.key not in listed]
        return self._edits, found

    def _compare(self, candidate: Candidate) -> None:
        found, rebuild = self._found, self._options.rebuild
        row = self._stored.pop(candidate.key, None)
        unchanged = row is not None and same_fingerprint(candidate.fingerprint, row[1])
        if unchanged and not rebuild:
            return
        earlier = self._undecodable.get(candidate.key)
        if earlier and same_fingerprint(candidate.fingerprint, earlier.fingerprint):
            if not is_worth_retrying(earlier):
                found.rejects.standing.append(earlier)
                return
            found.rejects.retried.append(earlier)
        record = Stored._make(row) if row else None
        if record and rebuild and self._options.append and not unchanged:
            found.reused_names.add(candidate.key)
        found.attempted += 1
        found.class_names.update(candidate.class_names)

        split = self._split_of(candidate)
        item = (
            *candidate[:3],
            candidate.size,
            candidate.packed,
            record.digest if record else None,
            self._leftover_for(candidate) if self._leftovers else None,
        )
        if record and self._drop(record) == split:
            found.leaving[split] -= 1
            self._edits.changed.setdefault(record.shard, []).append(item)
        else:
            self._edits.new.setdefault(split, []).append(item)

    def _drop(self, record: Stored) -> str | None:
        """Takes a record out of its shard, and returns its split. A rebuild keeps no shard."""
        if (base := self._continued) is None:
            return None
        self._edits.dropped.setdefault(record.shard, []).append(record.key)
        self._found.touched_shards[record.shard] += 1
        self._found.leaving[base.shards[record.shard].split] += 1
        return base.shards[record.shard].split

    def _leftover_for(self, candidate: Candidate) -> tuple[str, int] | None:
        for leftover in self._leftovers.get(candidate.key, ()):
            if leftover.fingerprint == candidate.fingerprint:
                return leftover.index_path, leftover.position
        return None

    def _split_of(self, candidate: Candidate) -> str:
        """--split divides the samples that the source puts in `train`, or in no split."""
        shares = self._options.split
        if not shares:
            return candidate.split or "train"
        if candidate.split not in (None, "train"):
            if any((usual_split(name) or name) == candidate.split for name, _ in shares):
                self._refuse_split(candidate)
            return str(candidate.split)
        unit = candidate.key if candidate.group is None else candidate.group
        point = hash_text(f"split:{unit}", self._options.seed) / 2**64
        for name, share in shares:
            point -= share
            if point < 0:
                return name
        return shares[-1][0]

    def _refuse_split(self, candidate: Candidate) -> None:
        if not self._found.facts.refusals:
            message = (
                f"--split names {candidate.split}, but the source already has that split "
                f"({candidate.key}). Leave it out: --split then divides only the training samples."
            )
            self._found.facts.refusals.append(UsageError(message))

    def _without_duplicates(self) -> tuple[list[Candidate], list[Rejected]]:
        """Of equal samples under one key the first stays. If they differ, none can be trusted."""
        by_key: dict[str, Candidate] = {}
        repeats = collections.defaultdict(list)
        for candidate in map(Candidate._make, self._rows["candidates"]):
            if by_key.setdefault(candidate.key, candidate) is not candidate:
                repeats[candidate.key].append(candidate)
        problems = list(self._rows["problems"])
        for key, others in repeats.items():
            twins = [(Sample.unpack(c.packed), c) for c in (by_key.pop(key), *others)]
            twins.sort(key=lambda twin: twin[0].line)
            lines = ", ".join(str(sample.line) for sample, _ in twins if sample.line)
            reason = (
                f"it is a duplicate, listed on lines {lines}" if lines else "it is a duplicate key"
            )
            if len({candidate.fingerprint for _, candidate in twins}) == 1:
                by_key[key] = twins.pop(0)[1]
            else:
                reason += ", with different values"
            error = SampleError("duplicate", reason, "List each sample once.")
            problems += [sample.rejected(error) for sample, _ in twins]
        return sorted(by_key.values()), problems

    def _find_leaks(self) -> None:
        splits: dict[str, dict[str, int]] = collections.defaultdict(dict)
        for group, split, line in sorted(self._rows["groups"]):
            splits[group].setdefault(split, line)
        for group, lines in splits.items():
            if len(lines) > 1:
                places = (f"{s} (line {line})" if line else s for s, line in lines.items())
                self._found.leaks.add(f"{group!r} in {' and '.join(places)}")
