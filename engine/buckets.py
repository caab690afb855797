"""Sorts what the source has, and what the dataset has, into the same buckets by key."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..dataset.commit import Draft
from ..dataset.errors import REFUSALS, DataError
from ..dataset.folder import DatasetFolder
from ..dataset.index import Index
from ..dataset.manifest import Shard
from ..options.conversion import Options
from ..sources.fingerprint import fingerprint_of
from ..sources.listing import Listing, ListingFacts
from ..sources.sample import Sample
from .continuing import index_folder
from .stage import Keyed, bucket_of, hash_text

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
    """Named lists of rows, by bucket. They travel as plain tuples, which pickle quickly."""

    def __init__(self) -> None:
        self.rows: dict[str, dict[int, list[Any]]] = collections.defaultdict(
            lambda: collections.defaultdict(list)
        )

    def drain(self) -> Iterator[Keyed]:
        rows, self.rows = self.rows, Batches().rows
        for name, buckets in rows.items():
            yield from ((bucket, (name, members)) for bucket, members in buckets.items())


def bucket_listing(listing: Listing, options: Options) -> Iterator[Keyed]:
    batches = Batches()
    batches.rows["facts"][0].append(listing.facts)
    candidates, seed = batches.rows["candidates"], options.seed
    group_by = options.group_by
    for sample in listing.samples:
        if group_by and sample.group is None:
            sample = _with_group(sample, group_by)
        order = hash_text(sample.key, seed)
        if sample.problem:
            batches.rows["problems"][bucket_of(order)].append(sample.rejected(sample.problem))
            continue
        key, split, group = sample.key, sample.split, sample.group
        names, size = sample.class_names(), sample.source_size()
        row = (order, key, fingerprint_of(sample), split, group, names, size, sample.pack())
        candidates[bucket_of(order)].append(row)
        if group is not None and split is not None:
            batches.rows["groups"][bucket_of(hash_text(group))].append((group, split, sample.line))
    return batches.drain()


def bucket_dataset(
    task: int, _: Iterable[None], draft: Draft, options: Options, tasks: int
) -> Iterator[Keyed]:
    """Reads this task's share of the indexes: the base version's, then unfinished runs'."""
    batches, facts = Batches(), ListingFacts()
    try:
        draft.check_current()
        yield from _bucket_records(task, tasks, draft, options)
    except REFUSALS as error:
        facts.refusals.append(error)
    # With an empty source and no dataset, this alone carries the run on to its refusal.
    batches.rows["facts"][0].append(facts)
    folder, indexes = draft.folder, index_folder(draft, options)
    names = folder.storage.names_in(folder.path(indexes))
    paths = [f"{indexes}/{n}" for n in names if n[0] != "." and hash_text(n) % tasks == task]
    found = folder.storage.map(lambda path: index_if_whole(path, folder), paths, folder.root)
    for path, index in zip(paths, found, strict=True):
        for position, key in enumerate(index.keys if index else ()):
            leftover = (key, index and index.fingerprints[position], path, position)
            batches.rows["leftovers"][bucket_of(hash_text(key, options.seed))].append(leftover)
        yield from batches.drain()
    yield from batches.drain()


def _bucket_records(task: int, tasks: int, draft: Draft, options: Options) -> Iterator[Keyed]:
    batches, folder, seed, count = Batches(), draft.folder, options.seed, 0
    if (base := draft.base()) is None:
        return
    for reject in folder.rejects(base) if task == 0 and not options.rebuild else ():
        batches.rows["rejects"][bucket_of(hash_text(reject.key, seed))].append(reject)
    shards = list(enumerate(base.shards))[task::tasks]
    indexes = folder.storage.map(
        lambda each: _published_index(each[1], folder, options), shards, folder.root
    )
    for (number, _), index in zip(shards, indexes, strict=True):
        stored = batches.rows["stored"]
        rows = zip(index.keys, index.fingerprints, index.digests, strict=True) if index else ()
        for key, fingerprint, digest in rows:
            stored[bucket_of(hash_text(key, seed))].append((key, fingerprint, number, digest))
            count += 1
        if count >= _ROWS_IN_BATCH:
            count = 0
            yield from batches.drain()
    yield from batches.drain()


def index_if_whole(path: str, folder: DatasetFolder) -> Index | None:
    try:
        index = folder.index(path)
        folder.check_shard(Shard(**index.shard, index_path=path))
    except DataError:
        return None
    return index


def _published_index(shard: Shard, folder: DatasetFolder, options: Options) -> Index | None:
    if not options.rebuild:
        folder.check_shard(shard)
    try:
        return folder.index(shard.index_path)
    except DataError:
        # A rebuild is how damage is mended, unless the dataset may be the only copy.
        if options.rebuild and (options.allow_shrink or not options.append):
            return None
        raise


def _with_group(sample: Sample, pattern: str) -> Sample:
    match = re.search(pattern, sample.key)
    if not match:
        reason = f"--group-by {pattern} does not match its key"
        return sample.with_problem("no group", reason, "Widen the pattern, or rename the file.")
    return sample._replace(group="/".join(filter(None, match.groups())) or match[0])
