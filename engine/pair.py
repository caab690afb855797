"""The stages that join samples with their annotations or masks, by name."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator

from ..dataset.errors import DataError
from ..dataset.storage import FileInfo
from ..formats.input_file import Reading
from ..options.conversion import Options
from ..sources.annotations.base import AnnotationFiles
from ..sources.annotations.pairing import Annotation, pair, pairing_key
from ..sources.hashing import with_content_hashes
from ..sources.listing import Listing, ListingFacts
from ..sources.sample import Sample
from .stage import Keyed, bucket_of, hash_text


def list_annotations(task: int, _: Iterable[None], files: AnnotationFiles) -> Iterator[Keyed]:
    try:
        yield from enumerate(() if task else files.batches())
    except DataError as error:
        yield 0, ListingFacts(refusals=[error])


def read_annotations(
    _: int,
    batches: Iterable[list[FileInfo] | ListingFacts],
    files: AnnotationFiles,
    options: Options,
) -> Iterator[Keyed]:
    facts = ListingFacts()
    for batch in batches:
        if isinstance(batch, ListingFacts):
            facts += batch
            continue
        try:
            found = files.read_settled(batch, facts, options)
            yield from _by_name((each.name, each) for each in found)
        except DataError as error:
            facts.refusals.append(error)
    yield 0, facts


def samples_by_name(listing: Listing, files: AnnotationFiles) -> Iterator[Keyed]:
    yield 0, listing.facts
    yield from _by_name((each.key, each) for each in listing.samples if files.is_sample(each.key))


def pair_bucket(
    bucket: int,
    batches: Iterable[list[Sample | Annotation] | ListingFacts],
    files: AnnotationFiles,
    reading: Reading,
) -> Iterator[Keyed]:
    facts = ListingFacts()
    items: list[Sample | Annotation] = []
    for batch in batches:
        if isinstance(batch, ListingFacts):
            facts += batch
        else:
            items += batch
    listing = pair(
        (item for item in items if isinstance(item, Sample)),
        (item for item in items if isinstance(item, Annotation)),
        files.pairing,
    )
    listing.facts += facts
    if reading.options.check_content:
        listing.samples = with_content_hashes(listing.samples, reading)
    yield bucket, listing


def _by_name(items: Iterable[tuple[str, object]]) -> Iterable[Keyed]:
    buckets = collections.defaultdict(list)
    for name, item in items:
        buckets[bucket_of(hash_text(pairing_key(name)))].append(item)
    return buckets.items()
