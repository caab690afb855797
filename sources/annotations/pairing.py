"""Finds the annotation or mask that belongs to each picture, by name."""

from __future__ import annotations

import collections
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from ...dataset.errors import SampleError
from ...formats.part import Part
from ...formats.registry import stem_of
from ..folders.layout import split_named_in
from ..listing import Listing, ListingFacts
from ..sample import WAITING, Boxes, Sample

_CONTAINER_FOLDERS = {"images", "jpegimages", "labels", "annotations", "masks", "."}
_MASK_SUFFIX = re.compile(r"[-_.](mask|seg|segmentation|label|gt)$")


class Annotation(NamedTuple):
    """What one annotation or mask gives the picture that `name` stands for."""

    name: str
    payload: Boxes | Part | SampleError


class Pairing(NamedTuple):
    """`what` names the annotations. `fallback` is for a picture with none: boxes, or a fault."""

    what: str
    fallback: Boxes | SampleError


def pairing_key(name: str) -> str:
    """Names that can pair have the same key."""
    return _MASK_SUFFIX.sub("", _stem(name))


def has_mask_suffix(name: str) -> bool:
    return pairing_key(name) != _stem(name)


def pair(samples: Iterable[Sample], annotations: Iterable[Annotation], pairing: Pairing) -> Listing:
    groups: dict[str, tuple[list[Sample], list[Annotation]]] = collections.defaultdict(
        lambda: ([], [])
    )
    for sample in samples:
        groups[pairing_key(sample.key)][0].append(sample)
    for annotation in annotations:
        groups[pairing_key(annotation.name)][1].append(annotation)

    listing = Listing()
    for pictures, candidates in groups.values():
        matches = _match([picture.key for picture in pictures], [c.name for c in candidates])
        for picture, chosen in zip(pictures, matches, strict=True):
            listing.samples.append(_attach(picture, chosen, candidates, pairing, listing.facts))
        used = {index for chosen in matches for index in chosen or ()}
        for index in set(range(len(candidates))) - used:
            listing.facts.warn(f"unused-{pairing.what}", candidates[index].name)
    return listing


def _attach(
    sample: Sample,
    chosen: list[int] | None,
    candidates: list[Annotation],
    pairing: Pairing,
    facts: ListingFacts,
) -> Sample:
    payloads = [candidates[index].payload for index in chosen or ()]
    if chosen is None or any(payload != payloads[0] for payload in payloads):
        names = ", ".join(sorted(candidate.name for candidate in candidates)[:3])
        return sample.with_problem(
            "ambiguous name",
            f"its name does not settle which {pairing.what} is its own ({names})",
            f"Give each picture one {pairing.what}, in folders that mirror the pictures'.",
        )
    facts.paired += bool(payloads)
    payload = payloads[0] if payloads else pairing.fallback
    if isinstance(payload, SampleError):
        if payload.cause == WAITING.cause:
            return sample.waiting()
        return sample._replace(problem=sample.problem or payload)
    if isinstance(payload, Boxes):
        return sample._replace(boxes=payload)
    return sample._replace(parts=(*sample.parts, payload))


def _match(pictures: list[str], annotations: list[str]) -> list[list[int] | None]:
    """Each picture's best annotations, or None where another picture has as good a claim."""
    by_folders = collections.defaultdict(list)
    for index, name in enumerate(annotations):
        by_folders[_folders(name)].append(index)
    choices = []
    claims = collections.defaultdict(list)
    for picture in pictures:
        # Mirrored folders settle it at once, even if every file has the same name.
        near = by_folders.get(_folders(picture)) or range(len(annotations))
        scores = {i: score for i in near if (score := _score(picture, annotations[i]))}
        best = max(scores.values(), default=())
        choices.append((best, [index for index, score in scores.items() if score == best]))
        for index in choices[-1][1]:
            claims[index].append(best)
    matches: list[list[int] | None] = []
    for score, indices in choices:
        won = [index for index in indices if max(claims[index]) == score]
        matches.append(None if any(claims[index].count(score) > 1 for index in won) else won)
    return matches


def _score(picture: str, annotation: str) -> tuple[int, ...]:
    """Higher is closer. Empty if the two lie in different splits."""
    mine, theirs = _folders(picture), _folders(annotation)
    if len({split_named_in(list(mine)), split_named_in(list(theirs))} - {None}) > 1:
        return ()
    same_name = _fold(picture).rpartition("/")[2] == _fold(annotation).rpartition("/")[2]
    shared = len(set(mine) & set(theirs))
    same_case = stem_of(picture) == stem_of(annotation)
    return mine == theirs, shared, _stem(picture) == _stem(annotation), same_case, same_name


def _folders(name: str) -> tuple[str, ...]:
    folders = (folder for folder in _fold(name).split("/")[:-1] if folder not in _CONTAINER_FOLDERS)
    return tuple(dict.fromkeys(split_named_in([folder]) or folder for folder in folders))


def _stem(name: str) -> str:
    return stem_of(_fold(name))


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()
