"""Compares one bucket of the source with the same bucket of the dataset."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..dataset.errors import DataError, SampleError, UsageError
from ..dataset.manifest import Rejected
from ..dataset.splits import usual_split
from ..formats.sample import Findings, Sample, same_source
from .candidates import Candidate, Leftover, Stored
from .job import Job
from .shuffle import Keyed, hash_text, keyed

EXAMPLES = 10


class Item(NamedTuple):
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

    def items(self) -> list[Item]:
        lists = (*self.new.values(), *self.changed.values())
        return sorted(Item._make(row) for rows in lists for row in rows)


@dataclasses.dataclass
class Tally:
    """What planning and publishing need to know of some buckets. Tallies add up.

    `standing` rejects need no decoding, `fresh` are those of them first seen now, and `retried`
    are earlier ones that are attempted again. `leaving` counts records that leave each split.
    """

    findings: Findings = dataclasses.field(default_factory=Findings)
    counts: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    examples: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    leaving: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    class_names: set[str] = dataclasses.field(default_factory=set)
    touched_shards: set[int] = dataclasses.field(default_factory=set)
    standing: list[Rejected] = dataclasses.field(default_factory=list)
    fresh: list[Rejected] = dataclasses.field(default_factory=list)
    retried: list[Rejected] = dataclasses.field(default_factory=list)

    def count(self, what: str, example: str) -> None:
        self.counts[what] += 1
        examples = self.examples.setdefault(what, [])
        if len(examples) < EXAMPLES:
            examples.append(example)

    def add(self, other: Tally) -> None:
        self.findings.add(other.findings)
        self.counts += other.counts
        for what, examples in other.examples.items():
            self.examples[what] = sorted(self.examples.get(what, []) + examples)[:EXAMPLES]
        self.leaving += other.leaving
        self.class_names |= other.class_names
        self.touched_shards |= other.touched_shards
        self.standing += other.standing
        self.fresh += other.fresh
        self.retried += other.retried


class BucketReport(NamedTuple):
    """`new` gives each split's count and source bytes. `edits` is where the work is stashed."""

    bucket: int
    tally: Tally
    new: dict[str, tuple[int, int]]
    edits: str | None


def compare_bucket(
    bucket: int, batches: Iterable[tuple[str, list[Any]]], job: Job
) -> Iterator[Keyed]:
    rows: dict[str, list[Any]] = collections.defaultdict(list)
    for kind, members in batches:
        rows[kind] += members
    comparison = _Comparison(job, rows)
    edits, tally = comparison.run()
    new = {
        split: (len(items), sum(Item._make(item).size for item in items))
        for split, items in edits.new.items()
    }
    stashed = job.stash(edits) if edits != Edits() else None
    yield keyed(0, BucketReport(bucket, tally, new, stashed))


class _Comparison:
    def __init__(self, job: Job, rows: dict[str, list[Any]]) -> None:
        self._job = job
        self._settings = job.settings
        self._rows = rows
        self._edits = Edits()
        self._tally = Tally()
        self._stored = {row[0]: row for row in rows["stored"]}
        self._leftovers: dict[str, list[Leftover]] = collections.defaultdict(list)
        for row in sorted(rows["leftovers"]):
            self._leftovers[row[0]].append(Leftover._make(row))
        self._undecodable = {reject.key: reject for reject in rows["rejects"] if reject.fingerprint}

    def run(self) -> tuple[Edits, Tally]:
        tally = self._tally
        for findings in self._rows["findings"]:
            tally.findings.add(findings)
        self._find_leaks()
        candidates, problems = self._without_duplicates()
        keeps_gone = self._settings.append and not self._settings.rebuild
        if keeps_gone:
            problems = [
                p for p in problems if p.cause != "missing file" or p.key not in self._stored
            ]
        tally.counts["listed"] = len(candidates) + len(problems)
        for candidate in candidates:
            self._compare(candidate)
        for record in map(Stored._make, sorted(() if keeps_gone else self._stored.values())):
            tally.count("removed", record.key)
            self._drop(record)

        known = collections.Counter((r.key, r.cause) for r in self._rows["rejects"])
        for problem in sorted(problems, key=str):
            known[problem.key, problem.cause] -= 1
            if known[problem.key, problem.cause] < 0:
                tally.fresh.append(problem)
        tally.standing += problems
        if keeps_gone:
            listed = {c.key for c in candidates} | {problem.key for problem in problems}
            tally.standing += [r for r in self._rows["rejects"] if r.key not in listed]
        return self._edits, tally

    def _compare(self, candidate: Candidate) -> None:
        tally, rebuild = self._tally, self._settings.rebuild
        row = self._stored.pop(candidate.key, None)
        unchanged = row is not None and same_source(candidate.fingerprint, row[1])
        if unchanged and not rebuild:
            return
        earlier = self._undecodable.get(candidate.key)
        if earlier and same_source(candidate.fingerprint, earlier.fingerprint):
            (tally.retried if earlier.retry else tally.standing).append(earlier)
            if not earlier.retry:
                return
        record = Stored._make(row) if row else None
        if record and rebuild and self._settings.append and not unchanged:
            tally.count("reused names", candidate.key)
        tally.counts["attempted"] += 1
        tally.class_names.update(candidate.class_names)

        split = self._split_of(candidate)
        item = (
            *candidate[:3],
            candidate.size,
            candidate.packed,
            record.digest if record else None,
            self._leftover_for(candidate) if self._leftovers else None,
        )
        if record and self._drop(record) == split:
            tally.leaving[split] -= 1
            self._edits.changed.setdefault(record.shard, []).append(item)
        else:
            self._edits.new.setdefault(split, []).append(item)

    def _drop(self, record: Stored) -> str | None:
        """Takes a record out of its shard, and returns its split. A rebuild keeps no shard."""
        if (base := self._job.contract) is None:
            return None
        self._edits.dropped.setdefault(record.shard, []).append(record.key)
        self._tally.touched_shards.add(record.shard)
        self._tally.leaving[base.shards[record.shard].split] += 1
        return base.shards[record.shard].split

    def _leftover_for(self, candidate: Candidate) -> tuple[str, int] | None:
        for leftover in self._leftovers.get(candidate.key, ()):
            if leftover.fingerprint == candidate.fingerprint:
                return leftover.index_path, leftover.position
        return None

    def _split_of(self, candidate: Candidate) -> str:
        """--split divides the samples that the source puts in `train`, or in no split."""
        shares = self._settings.records.split
        if not shares:
            return candidate.split or "train"
        if candidate.split not in (None, "train"):
            if any((usual_split(name) or name) == candidate.split for name, _ in shares):
                self._refuse_split(candidate)
            return str(candidate.split)
        unit = candidate.key if candidate.group is None else candidate.group
        point = hash_text(f"split:{unit}", self._settings.records.seed) / 2**64
        for name, share in shares:
            point -= share
            if point < 0:
                return name
        return shares[-1][0]

    def _refuse_split(self, candidate: Candidate) -> None:
        if not self._tally.findings.refusals:
            message = (
                f"--split names {candidate.split}, but the source already has that split "
                f"({candidate.key}). Leave it out: --split then divides only the training samples."
            )
            self._tally.findings.refuse(UsageError(message))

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
                self._tally.count("leaks", f"{group!r} in {' and '.join(places)}")


def refusal_of(tally: Tally, job: Job) -> Exception | None:
    """Why the source as a whole must not be converted, if there is a reason."""
    settings, base, counts = job.settings, job.base, tally.counts

    def some(what: str) -> str:
        return ", ".join(tally.examples[what][:3])

    if counts["leaks"] and not settings.allow_leaks:
        return DataError(
            f"Leak: {counts['leaks']} group(s) lie in more than one split: {some('leaks')}. "
            "Put each group in one split, or add --allow-leaks."
        )
    may_be_empty = base and (settings.allow_shrink or (settings.append and not settings.rebuild))
    if not counts["listed"] and (not may_be_empty or settings.rebuild):
        return DataError(
            f"The source is empty: it holds no data files ({tally.findings.ignored} others were "
            "ignored). Check the path and that its disk is mounted"
            + (", or add --allow-shrink to publish an empty version." if job.contract else ".")
        )
    if base and counts["removed"] and not settings.allow_shrink:
        if settings.append:
            return DataError(
                f"--rebuild would drop {counts['removed']} appended records whose files are gone, "
                f"such as {some('removed')}. Add --allow-shrink if they may be lost."
            )
        if 2 * counts["removed"] > base.records:
            return DataError(
                f"The source has lost {counts['removed']} of its {base.records} samples, such as "
                f"{some('removed')}. If that is meant, add --allow-shrink; to keep their "
                "records, add --append."
            )
    if counts["reused names"] and not settings.allow_replace:
        return reused_names(counts["reused names"], tally.examples["reused names"])
    if settings.annotations and counts["listed"] and not (tally.findings.paired or may_be_empty):
        return DataError(
            f"No annotation in {settings.annotations} has the name of a picture. Check both paths."
        )
    return None


def reused_names(count: int, keys: list[str]) -> DataError:
    return DataError(
        f"{count} file(s) reuse the name of an appended record but hold other content: "
        f"{', '.join(keys[:3])}. Rename them, or add --allow-replace to overwrite those records."
    )
