"""Chooses the records that the page shows, and draws each within its share of the page."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...dataset.pixels import Array
from ...dataset.roles import CAPTIONS, KEY
from .arrays import is_numeric
from .catalog import Catalog, Decoder, Json, Record
from .drawing import Plane, Subject, Window, panels_of
from .encoding import encoded, json_of, side_for

MOST_SAMPLES = 2000
# All that else is on the page has limits that keep it far below the remaining 3 MB.
CHARACTERS = 22_000_000
_MOST_FOR_ONE = 200_000
# The first cases and extremes are what people enlarge, so they get a larger share.
_FAVOURED, _FAVOUR = 150, 3
_MOST_FEATURES, _MOST_FACTS = 3, 12
# The characters that a box and a key point take at most.
_BOX, _POINT = 28, 18


class Annotations(NamedTuple):
    """`boxes` has rows of four corners and a class id, and `points` is [objects, K, 3]."""

    regions: Array | None
    are_objects: bool
    boxes: Array
    points: list[Array]


def gallery_of(
    catalog: Catalog, wanted: Iterable[Sequence[Sequence[int]]], windows: Mapping[str, Window]
) -> dict[int, Json]:
    """The samples by their records' numbers, in the order in which they are shown.

    Each list in `wanted` has cases, which are records that belong side by side. The lists take
    turns until half the room is used, and an even spread fills the rest.
    """
    turns = itertools.chain.from_iterable(itertools.zip_longest(*wanted, fillvalue=()))
    special = list(dict.fromkeys(number for case in turns for number in case))
    special = catalog.affordable(special[: MOST_SAMPLES // 2], 0.5)
    spread = spread_of(catalog)[:MOST_SAMPLES].tolist()
    chosen = catalog.affordable(list(dict.fromkeys(special + spread))[:MOST_SAMPLES])
    favoured = set(special[:_FAVOURED])
    share = CHARACTERS // max(len(chosen) + (_FAVOUR - 1) * len(favoured), 1)

    def draw(number: int, decode: Decoder) -> Json:
        budget = min(share * (_FAVOUR if number in favoured else 1), _MOST_FOR_ONE)
        return _sample(catalog, number, decode(side_for(budget)), budget, windows)

    drawn = dict(catalog.look_at(chosen, draw))
    # Only a key or a list of classes that is longer than its share can pass the limit.
    lengths = itertools.accumulate(len(json_of(drawn[n])) for n in chosen)
    kept = {n for n, length in zip(chosen, lengths, strict=True) if length <= CHARACTERS}
    return {number: drawn[number] for number in spread + special if number in kept}


def spread_of(catalog: Catalog) -> Array:
    """All records in a seeded order, in which each class of each split takes its turn.

    A record with several classes counts for the rarest.
    """
    counts = Counter(itertools.chain.from_iterable(catalog.labels))
    rarest = {own: min(own, key=counts.__getitem__, default=-1) for own in set(catalog.labels)}
    ids = {name: number for number, name in enumerate(dict.fromkeys(catalog.splits))}
    order = np.random.default_rng(1).permutation(len(catalog))
    classes = np.array([rarest[own] + 1 for own in catalog.labels], np.int64)[order]
    splits = np.array([ids[name] for name in catalog.splits], np.int64)[order]
    turns = _times_before(classes * len(ids) + splits)
    # Where one turn is more than fits, every class comes once before any comes again.
    return order[np.lexsort((_times_before(classes * len(order) + turns), turns))]


def _times_before(values: Array) -> Array:
    order = np.argsort(values, kind="stable")
    times = np.empty_like(order)
    times[order] = np.arange(len(order)) - values[order].searchsorted(values[order])
    return times


def annotations_of(catalog: Catalog, record: Record, with_regions: bool = True) -> Annotations:
    by_role = {catalog.roles[name]: value for name, value in record.values.items()}
    regions, are_objects, boxes, points = None, False, [np.zeros((0, 5))], []
    # Objects come last, so that their regions win over those of classes.
    for role in sorted(by_role, key=lambda role: role.per_object):
        if not is_numeric(by_role[role]) or (role.on_picture and not with_regions):
            continue
        overlay = role.overlay(by_role[role])
        if overlay.regions is not None:
            regions, are_objects = overlay.regions, role.per_object
        if count := len(overlay.boxes):
            labels = np.ravel(by_role.get(role.labelled_by, ()) if role.labelled_by else ())
            if len(labels) != count or labels.dtype.kind not in "iu":
                labels = np.full(count, -1)
            boxes.append(np.column_stack([np.nan_to_num(overlay.boxes).clip(0, 1), labels]))
        points += [np.nan_to_num(each[each[:, 2] > 0]) for each in overlay.points]
    return Annotations(regions, are_objects, np.concatenate(boxes), points)


def _sample(
    catalog: Catalog, number: int, record: Record | None, budget: int, windows: Mapping[str, Window]
) -> Json:
    sample: Json = {
        "key": catalog.keys[number],
        "split": catalog.splits[number],
        "labels": list(dict.fromkeys(catalog.labels[number])),
        "facts": _facts(catalog, record, budget // 4) if record else [["", "cannot be decoded"]],
        "panels": [],
    }
    if record is None:
        return sample
    annotations = annotations_of(catalog, record)
    names = catalog.contents(record.shapes)[:_MOST_FEATURES]
    panels = [
        (name, panel)
        for name in names
        for panel in panels_of(
            Subject(
                record.values[name],
                record.shapes[name],
                catalog.roles[name],
                side_for(budget),
                annotations.regions,
                catalog.no_data.get(name),
                windows.get(name),
                record.axes,
            )
        )
    ]
    if panels and isinstance(first := panels[0][1], Plane) and first.is_whole:
        sample |= _marks(annotations, budget // 2, sample["facts"])
    # Each panel's own fields take some room too.
    left = budget - len(json_of(sample)) - 250 * len(panels)
    for position, (name, panel) in enumerate(panels):
        classes = () if annotations.are_objects else catalog.mask_classes
        fields = encoded(panel, left // (len(panels) - position), classes)
        if annotations.are_objects:
            fields.pop("legend", None)
        left -= len(json_of(fields)) - 100
        sample["panels"].append({"feature": name[:60], **fields})
    return sample


def _marks(annotations: Annotations, budget: int, facts: list[list[str]]) -> Json:
    """Boxes and key points in ten thousandths of the picture. `facts` learns of any left off."""
    boxes = np.round(annotations.boxes * [1e4, 1e4, 1e4, 1e4, 1]).astype(int).tolist()
    points = [
        [round(y * 1e4), round(x * 1e4), int(visibility >= 2), number]
        for number, own in enumerate(annotations.points)
        for y, x, visibility in own.clip(0, (1, 1, 2)).tolist()
    ]
    share = min(budget / max(_BOX * len(boxes) + _POINT * len(points), 1), 1)
    marks = {}
    for name, words, rows in (("boxes", "boxes", boxes), ("points", "key points", points)):
        if rows:
            marks[name] = rows[: int(share * len(rows))]
            facts.append([words, f"{len(rows):,}" + f", {len(marks[name]):,} drawn" * (share < 1)])
    return marks


def _facts(catalog: Catalog, record: Record, budget: int) -> list[list[str]]:
    """The shapes of the arrays, and the single numbers and texts."""
    contents = catalog.contents(record.shapes)
    facts = [[name, " \xd7 ".join(map(str, record.shapes[name]))] for name in contents]
    if record.axes.spacing:
        facts.append(
            ["voxel", " \xd7 ".join(f"{each:.3g}" for each in record.axes.spacing) + " mm"]
        )
    if record.axes.codes:
        facts.append(["axes", record.axes.codes])
    for name, value in record.values.items():
        role = catalog.roles[name]
        is_label = role.holds_classes and np.asarray(value).dtype.kind in "iu" and catalog.classes
        if role is CAPTIONS:
            facts += [["caption", _text(each)] for each in value[:5]]
        elif math.prod(record.shapes[name]) == 1 and not (
            role is KEY or role.per_object or is_label
        ):
            facts.append([name, _text(value if isinstance(value, bytes) else np.ravel(value)[0])])
    facts = [[name[:60], text] for name, text in facts[:_MOST_FACTS]]
    lengths = itertools.accumulate(len(json_of(each)) for each in facts)
    return [each for each, length in zip(facts, lengths, strict=True) if length <= budget]


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value[:200].decode(errors="replace") + "\u2026" * (len(value) > 200)
    return str(value)
