"""Hashes of all that decoding a sample depends on. If they are equal, so are its values."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import importlib.metadata
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...dataset.findings.registry import RULES
from ...dataset.findings.rule import STOP
from ...dataset.notes import Observation
from ...dataset.provenance import Provenance
from ...dataset.storage.base import without_place
from ...formats.part import Part
from ...options.conversion import OPTIONS, Options
from ...sources.model.fingerprint import short_hash
from ...sources.model.sample import Sample
from ...steps.chain import StepChain
from ...steps.step import Values

_LENGTH = 12
# Fields of `Options` that are no options, and that are hashed otherwise or never reach a value.
_NOT_HASHED = ("named", "has_plain_masks", "found", "has_splits", "conventions")


class Stamp(NamedTuple):
    """What a sample's own values were made from.

    `files` hashes its files' places, roles, sizes and times. `layout` hashes the rest of what
    decoding is given, such as the boxes without their classes.
    `box_classes` are the ids of all its boxes, where its record does not hold them all.
    """

    files: str
    layout: str = ""
    box_classes: tuple[int, ...] = ()

    @classmethod
    def of(cls, sample: Sample) -> Stamp:
        states = (
            f"{part.path}|{part.size}|{part.content or without_place(part.file_version)}|"
            f"{part.feature}|{part.role}|{part.row}"
            for part in sample.parts
        )
        files, boxes = _hash("|".join(states)), sample.boxes
        plain = [Part(*each[:3], named=each.named, content=each.content) for each in sample.parts]
        if not boxes and plain[:1] == list(sample.parts):
            return cls(files)
        parts = [
            each._replace(path="", size=0, file_version="", named="", content="", blocks=None)
            for each in sample.parts
        ]
        return cls(files, _hash(repr((parts, boxes and boxes._replace(labels=(), classes=None)))))

    @classmethod
    def parse(cls, text: str) -> Stamp:
        hashes, *ids = text.split(",")
        return cls(hashes[:_LENGTH], hashes[_LENGTH:], tuple(map(int, ids)))

    def is_of_same_files(self, stored: str) -> bool:
        return stored[:_LENGTH] == self.files

    def __str__(self) -> str:
        return ",".join([self.files + self.layout, *map(str, self.box_classes)])


def stamp_of_file(path: str, size: int, file_version: str) -> str:
    """That of a sample which is one plain, local file."""
    return _hash(f"{path}|{size}|{file_version}||file|None")


def stamp_of(sample: Sample, content: Values, piece: str, class_ids: Mapping[str, int]) -> str:
    """For the sample's first record."""
    stamp = Stamp.of(sample)
    if sample.boxes and "box_labels" in content:
        names = sample.boxes.labels
        if piece or len(content["box_labels"].data) != len(names):
            stamp = stamp._replace(box_classes=tuple(class_ids[name] for name in names))
    return str(stamp)


class WatchedClasses(Mapping[str, int]):
    """Class ids that note whether a decoder or a step has looked at them."""

    def __init__(self, ids: Mapping[str, int]) -> None:
        self.ids, self.were_used = ids, False

    def __getitem__(self, name: str) -> int:
        return self._used()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._used())

    def __len__(self) -> int:
        return len(self._used())

    def _used(self) -> Mapping[str, int]:
        self.were_used = True
        return self.ids


def provenance_of(
    sample: Sample, chain: StepChain, roles: Sequence[tuple[str, str]], listed: Collection[str]
) -> Provenance | None:
    """`listed` are the features that the listing gave. None if the values must never be reused."""
    options, classes = chain.options, chain.class_ids
    if not (sample.parts and (settings := settings_digest(options))):
        return None
    assert isinstance(classes, WatchedClasses)
    return Provenance(
        settings,
        _conventions_digest(options.conventions),
        _classes_digest(sample, options, classes.ids) if classes.were_used else "",
        tuple([each for each in roles if each[0] not in listed]),
        tuple(sorted([n for n in chain.notes.applied if n.partition(" ")[2] not in listed])),
        chain.shows_source,
    )


def holds_for(
    provenance: Provenance, sample: Sample, options: Options, class_ids: Mapping[str, int]
) -> bool:
    """Whether this run would make the values in the same way."""
    return (
        provenance.settings == settings_digest(options)
        and provenance.conventions == _conventions_digest(options.conventions)
        and (
            not provenance.classes
            or provenance.classes == _classes_digest(sample, options, class_ids)
        )
    )


# Found by identity, since hashing the options would take longer than a small sample does.
_latest: tuple[Options | None, str] = (None, "")


def settings_digest(options: Options) -> str:
    """Blank if the user's own code runs, which may read anything."""
    global _latest
    known, digest = _latest
    if known is not options:
        digest = "" if options.map or options.decoder else _hash(_settings_text(options))
        _latest = options, digest
    return digest


def _settings_text(options: Options) -> str:
    values = {
        name: options.value_of(name)
        for name in (each.name for each in dataclasses.fields(Options))
        if (OPTIONS[name].shapes_values if name in OPTIONS else name not in _NOT_HASHED)
    }
    # To accept a note only matters to --strict.
    values["accept"] = [c for c in options.accept if c not in RULES or RULES[c].level == STOP]
    values["has_plain_masks"] = options.has_plain_masks and "encoded" in str(values["store"])
    if origin := options.origin:
        # All but its place and version, since each sample's stamp tells whether that has changed.
        left_out = dict.fromkeys(("root", "version", "noted"))
        values["origin"] = vars(origin) | left_out | {"schema": origin.schema.to_json()}
    return json.dumps([_release(), values], sort_keys=True, default=repr)


@functools.cache
def _release() -> str:
    """Another release may decode otherwise."""
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version("tensorshard")
    return ""


@functools.lru_cache(maxsize=8)
def _conventions_digest(conventions: tuple[Observation, ...]) -> str:
    return _hash(repr(sorted(map(repr, conventions)))) if conventions else ""


def _classes_digest(sample: Sample, options: Options, class_ids: Mapping[str, int]) -> str:
    """A mask depends on the ids that its own classes get, and on the dtype that holds all ids."""
    renames = dict(options.rename_class)
    names = [name for name, _ in options.legend]
    names += [name for part in sample.parts for name in part.classes or ()]
    if sample.stored or not names:
        return _hash(repr((list(class_ids), renames)))
    ids = [class_ids.get(new) if (new := renames.get(name, name)) else -1 for name in names]
    return _hash(repr((ids, max(len(class_ids), 255).bit_length())))


def _hash(text: str) -> str:
    return short_hash(text)[:_LENGTH]
