"""Sorts what the source has, and what the dataset has, into the same buckets by key."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..dataset.errors import DataError
from ..dataset.index import Index
from ..dataset.manifest import Rejected, Shard
from ..dataset.storage import is_remote, overlapped
from ..formats.sample import Findings, Listing, Sample
from .job import Job
from .shuffle import Keyed, bucket_of, hash_text, keyed

_ROWS_IN_BATCH = 50_000


class Candidate(NamedTuple):
    """A listed sample, with what planning needs taken out so that it stays packed."""

    order: int
    key: str
    fingerprint: str
    split: str | None
    group: str | None
    class_names: tuple[str, ...]
    size: int
    packed: bytes


class Stored(NamedTuple):
    """A record in the shard at position `shard` of the base manifest."""

    key: str
    fingerprint: str
    shard: int
    digest: str


class Leftover(NamedTuple):
    """A record in a shard that an unpublished run finished."""

    key: str
    fingerprint: str
    index_path: str
    position: int


class Batches:
    """Rows of several kinds, by bucket. They travel as plain tuples, which pickle quickly."""

    def __init__(self) -> None:
        self.rows: dict[str, dict[int, list[Any]]] = collections.defaultdict(
            lambda: collections.defaultdict(list)
        )

    def drain(self) -> Iterator[Keyed]:
        rows, self.rows = self.rows, Batches().rows
        for kind, buckets in rows.items():
            yield from (keyed(bucket, (kind, members)) for bucket, members in buckets.items())


def order_of(key: str, job: Job) -> int:
    return hash_text(key, job.settings.records.seed)


def bucket_listing(listing: Listing, job: Job) -> Iterator[Keyed]:
    batches = Batches()
    batches.rows["findings"][0].append(listing.findings)
    candidates, seed = batches.rows["candidates"], job.settings.records.seed
    group_by = job.settings.records.group_by
    for sample in listing.samples:
        if group_by and sample.group is None:
            sample = _with_group(sample, group_by)
        order = hash_text(sample.key, seed)
        if sample.problem:
            batches.rows["problems"][bucket_of(order)].append(sample.rejected(sample.problem))
            continue
        key, _, split, _, group = sample[:5]
        names, size = sample.class_names(), sample.source_size()
        row = (order, key, sample.fingerprint(), split, group, names, size, sample.pack())
        candidates[bucket_of(order)].append(row)
        if group is not None and split is not None:
            batches.rows["groups"][bucket_of(hash_text(group))].append((group, split, sample.line))
    return batches.drain()


def bucket_dataset(lane: int, job: Job) -> Iterator[Keyed]:
    """Reads this lane's share of the indexes: the base version's, then unfinished runs'."""
    batches = Batches()
    seed, lanes = job.settings.records.seed, job.execution.lanes
    remote = is_remote(job.folder.root)
    # With an empty source and no dataset, this alone carries the run on to its refusal.
    batches.rows["findings"][0].append(Findings())
    try:
        base, count = job.base, 0
        if base and lane == 0 and not job.settings.rebuild:
            reject: Rejected
            for reject in job.folder.rejects(base):
                batches.rows["rejects"][bucket_of(order_of(reject.key, job))].append(reject)
        shards = list(enumerate(base.shards))[lane::lanes] if base else []
        indexes = overlapped(lambda item: _published_index(item[1], job), shards, remote)
        for (number, _), index in zip(shards, indexes, strict=True):
            stored = batches.rows["stored"]
            for row in (
                zip(index.keys, index.fingerprints, index.digests, strict=True) if index else ()
            ):
                stored[bucket_of(hash_text(row[0], seed))].append((row[0], row[1], number, row[2]))
                count += 1
            if count >= _ROWS_IN_BATCH:
                count = 0
                yield from batches.drain()
    except DataError as error:
        batches.rows["findings"][0].append(Listing.refused(error).findings)

    names = job.folder.storage.names_in(job.folder.path(job.index_folder))
    paths = [
        f"{job.index_folder}/{n}" for n in names if n[0] != "." and hash_text(n) % lanes == lane
    ]
    for path, index in zip(
        paths, overlapped(lambda p: index_if_whole(p, job), paths, remote), strict=True
    ):
        for position, key in enumerate(index.keys if index else ()):
            leftover = (key, index and index.fingerprints[position], path, position)
            batches.rows["leftovers"][bucket_of(hash_text(key, seed))].append(leftover)
        yield from batches.drain()
    yield from batches.drain()


def index_if_whole(path: str, job: Job) -> Index | None:
    try:
        index = job.folder.index(path)
        job.folder.check_shard(Shard(**index.shard, index_path=path))
    except DataError:
        return None
    return index


def _published_index(shard: Shard, job: Job) -> Index | None:
    if not job.settings.rebuild:
        job.folder.check_shard(shard)
    try:
        return job.folder.index(shard.index_path)
    except DataError:
        # A rebuild is how damage is mended, unless the dataset may be the only copy.
        settings = job.settings
        if settings.rebuild and (settings.allow_shrink or not settings.append):
            return None
        raise


def _with_group(sample: Sample, pattern: str) -> Sample:
    match = re.search(pattern, sample.key)
    if not match:
        reason = f"--group-by {pattern} does not match its key"
        return sample.with_problem("no group", reason, "Widen the pattern, or rename the file.")
    return sample._replace(group="/".join(filter(None, match.groups())) or match[0])
