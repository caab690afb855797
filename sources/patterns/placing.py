"""Gives samples the split, label, group and fields that the patterns read from their keys."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...dataset.errors import SampleError
from ...dataset.pixels import Array
from ...dataset.roles import MASK, role_of
from ...dataset.splits import dated_split, hinted_split, split_name
from ...options.conversion import Options
from ...options.values import column_name
from ..archives.names import ARCHIVE_NAME
from ..listing import ListingFacts
from ..sample import Sample
from ..tables.values import split_labels
from .pattern import Pattern, parse_pattern

# The field under which a file waits to be joined with the others of its sample.
FEATURE = "="
_NO_LABEL = SampleError(
    "misplaced",
    "it lies in no class folder, so it has no label, while other samples of its split do",
    "Move it, choose files with --pattern, or use --no-labels; add --rebuild to a later run.",
)


class _Place(NamedTuple):
    split: str | None = None
    label: str | tuple[str, ...] | None = None
    group: str | None = None
    values: Mapping[str, Any] | None = None
    problem: SampleError | None = None
    lacks: SampleError | None = None
    fields: Mapping[str, str] | None = None


class Placing:
    def __init__(self, options: Options) -> None:
        self._options = options
        patterns = [parse_pattern(text) for text in options.pattern or ("**",)]
        self.features = list(dict.fromkeys(each.feature for each in patterns if not each.excludes))
        self._excluding = [each for each in patterns if each.excludes]
        self.patterns = [each for each in patterns if not each.excludes] or [parse_pattern("**")]
        if len(self.features) > 1:
            # x_mask.png fits `{id}.png` too, but is the mask.
            self.patterns.sort(key=lambda each: -(each.literal or 0))
        self._uses = {"split": "split", "label": "label", "group": "group", **stated_uses(options)}
        if options.group_by:
            self._uses.setdefault(options.group_by.lower(), "group")
        self._renames = dict(options.rename_split)
        self.goes_by_folder = all(each.literal is None for each in patterns)
        uses = {self._uses.get(name) for each in self.patterns for name in each.fields}
        self._has_labels = bool(uses & {"label", "labels"}) and not options.no_labels
        self._keeps_fields = len(self.features) > 1 or "=" in (options.on or "")

    def place(self, samples: list[Sample], folder: str, facts: ListingFacts) -> list[Sample]:
        """The samples of one folder. Those that stated patterns leave out are only counted."""
        placed, found = [], None
        is_known = False
        for key, parts, _, _, own_group, _, _, own, _, scan, _, _ in samples:
            if not is_known:
                # A DICOM series is named after its folder, which may also name its class.
                found = (
                    self._read(key, folder)
                    if key != folder
                    else self._read_series(key, parts[0].named)
                )
                is_known = self.goes_by_folder and key != folder
            if found is None:
                facts.ignored += len(parts)
                continue
            split, label, group, values, problem, lacks, fields = found
            if fields and (feature := fields[FEATURE]):
                role = "mask" if self.is_mask(feature) else parts[0].role
                name = "" if feature in ("image", "array") else feature
                parts = tuple(
                    p._replace(
                        feature=name,
                        role=p.role if p.role == "beside" else role,
                        named=p.named or key,
                    )
                    for p in parts
                )
            placed.append(
                Sample._make(
                    (
                        key,
                        parts,
                        split,
                        label,
                        group or own_group,
                        values,
                        None,
                        own or problem,
                        0,
                        scan,
                        lacks,
                        fields,
                    )
                )
            )
        if (
            found
            and isinstance(found.label, str)
            and "pattern" in self._options.found
            and not found.fields
        ):
            below = f"/{folder}/".partition(f"/{found.label}/")[2].partition("/")[0]
            if (
                below
                and not (dated_split(below) or below.lower() == "images")
                and placed
                and placed[0].key != folder
            ):
                facts.below_classes.add((found.label, below))
        return placed

    def completed(self, row: Sample) -> Sample:
        """A table's row, with what its path says where its cells say nothing."""
        found = self._read(row.key, row.key.rpartition("/")[0])
        if found is None:
            return row
        return row._replace(
            split=row.split or found.split,
            label=found.label if row.label is None else row.label,
            group=row.group or found.group,
            values={**(found.values or {}), **(row.values or {})},
        )

    def is_mask(self, feature: str) -> bool:
        return role_of(feature) is MASK or self._uses.get(feature) == "mask"

    def _read_series(self, key: str, first_slice: str) -> _Place | None:
        as_file = self._read(key, key.rpartition("/")[0] if self._options.pattern else key)
        if as_file and not (as_file.problem or as_file.lacks):
            return as_file
        as_folder = self._read(f"{key}/{first_slice}", key)
        return (
            as_folder
            if as_folder
            and not as_folder.problem
            and (as_folder.label or not as_file or as_file.problem)
            else as_file
        )

    def _read(self, key: str, folder: str) -> _Place | None:
        if any(each.expression.fullmatch(key) for each in self._excluding):
            return None
        must_cover = "pattern" in self._options.found
        for pattern in self.patterns:
            if match := pattern.expression.fullmatch(key):
                named = match.groupdict().get("split")
                is_guess = named and must_cover and "split" not in pattern.choices
                if not is_guess or self._split_of(str(named)):
                    return self._place_of(pattern, match, folder)
        if not must_cover:
            return None
        shown = " and ".join(each.text for each in self.patterns)
        reason = f"it lies outside the layout of the other samples, {shown}"
        return _Place(problem=SampleError("misplaced", reason, _NO_LABEL.remedy))

    def _place_of(self, pattern: Pattern, match: re.Match[str], folder: str) -> _Place:
        fields, place, values = match.groupdict(), _Place(), {}
        try:
            for name, text in fields.items():
                use = self._uses.get(name)
                if use == "split":
                    place = place._replace(
                        split=self._split_of(text) or hinted_split(text) or split_name(text)
                    )
                    fields[name] = self._renames.get(str(place.split), str(place.split))
                elif use in ("label", "labels") and self._has_labels:
                    text = ARCHIVE_NAME.sub("", text) if self._options.archives else text
                    place = place._replace(label=text if use == "label" else split_labels(text))
                    # What lies below a class folder says nothing of the split.
                    folder = folder[: match.start(name)].rpartition("/")[0]
                elif use == "group":
                    place = place._replace(group=text)
                elif use in ("text", "number"):
                    values[name] = text if use == "text" else _number(name, text)
        except SampleError as error:
            return _Place(problem=error)
        return place._replace(
            split=place.split or next(filter(None, map(self._split_of, folder.split("/"))), None),
            values=values or None,
            lacks=_NO_LABEL if self._has_labels and place.label is None else None,
            fields={**fields, FEATURE: pattern.feature}
            if self._keeps_fields or pattern.feature
            else None,
        )

    def _split_of(self, folder: str) -> str | None:
        """A name that --rename-split lists is renamed later, along with those from tables."""
        return name if (name := column_name(folder)) in self._renames else dated_split(folder)


def _number(name: str, text: str) -> Array:
    try:
        return np.array(float(text))
    except ValueError as error:
        reason = f"the field {name} of its name is {text!r}, not a number"
        raise SampleError("bad cell", reason, "Rename the file, or correct --pattern.") from error


def stated_uses(options: Options) -> dict[str, str]:
    """--column, and the flags that are short for it."""
    short = {
        "file": options.path_columns,
        "text": options.text_columns,
        "label": (options.label_column,) if options.label_column else (),
        "drop": options.drop_columns,
    }
    return dict(options.column) | {
        column_name(name): use for use, names in short.items() for name in names
    }
