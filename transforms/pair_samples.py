"""Joins samples with their annotations or masks."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator

import apache_beam as beam

from ..dataset.errors import DataError
from ..dataset.storage import FileInfo
from ..formats.annotations.discover import PAIRINGS, CompanionSource
from ..formats.annotations.pairing import Companion, has_mask_suffix, pair, pairing_key
from ..formats.sample import Findings, Listing, Sample
from ..formats.sources.files import with_content_hashes
from .job import Job
from .shuffle import Keyed, Regroup, bucket_of, emit, hash_text, keyed

_Joined = list[Sample] | list[Companion] | Findings


class PairSamples(beam.PTransform):
    def __init__(self, source: CompanionSource, job: Job) -> None:
        super().__init__()
        self._source = source
        self._job = job

    def expand(self, listings: beam.PCollection) -> beam.PCollection:
        companions = (
            listings.pipeline
            | "Start" >> beam.Create(range(self._job.execution.lanes), reshuffle=False)
            | "List" >> emit(_list_companions, self._source)
            | "Read" >> Regroup(_read_companions, self._source)
        )
        samples = listings | "KeyByName" >> emit(_key_samples, self._source)
        return (
            (samples, companions)
            | "Merge" >> beam.Flatten()
            | "Pair" >> Regroup(_pair, self._source, self._job, output=Listing)
        )


def _list_companions(lane: int, source: CompanionSource) -> Iterator[Keyed]:
    if lane == 0:
        try:
            yield from (keyed(number, batch) for number, batch in enumerate(source.batches()))
        except DataError as error:
            yield keyed(0, error)


def _read_companions(
    _: int, batches: Iterable[list[FileInfo] | DataError], source: CompanionSource
) -> Iterator[Keyed]:
    for batch in batches:
        findings = Findings()
        try:
            if isinstance(batch, DataError):
                raise batch
            yield from _by_name((item.name, item) for item in source.read(batch, findings))
        except DataError as error:
            findings.refuse(error)
        yield keyed(0, findings)


def _key_samples(listing: Listing, source: CompanionSource) -> Iterator[Keyed]:
    yield keyed(0, listing.findings)
    pictures = (
        s for s in listing.samples if not (source.beside_pictures and has_mask_suffix(s.key))
    )
    yield from _by_name((sample.key, sample) for sample in pictures)


def _by_name(items: Iterable[tuple[str, object]]) -> Iterator[Keyed]:
    buckets = collections.defaultdict(list)
    for name, item in items:
        buckets[bucket_of(hash_text(pairing_key(name)))].append(item)
    return (keyed(bucket, members) for bucket, members in buckets.items())


def _pair(
    _: int, batches: Iterable[_Joined], source: CompanionSource, job: Job
) -> Iterator[Listing]:
    findings = Findings()
    items: list[Sample | Companion] = []
    for batch in batches:
        if isinstance(batch, Findings):
            findings.add(batch)
        else:
            items += batch
    listing = pair(
        (item for item in items if isinstance(item, Sample)),
        (item for item in items if isinstance(item, Companion)),
        PAIRINGS[source.kind],
    )
    listing.findings.add(findings)
    if job.settings.check_content:
        listing.samples = with_content_hashes(listing.samples, job.reading)
    yield listing
