"""Turns the rows of an export's tables into samples."""

from __future__ import annotations

import csv
import dataclasses
import io
import json
import posixpath
from collections.abc import Iterator, Mapping
from typing import Any

from ...dataset.errors import DataError, SampleError
from ...dataset.features.texts import TextList
from ...dataset.roles import ARRAY, BOX_FLAGS
from ...dataset.storage import FileInfo, join
from ...formats.input_file import ReadContext
from ...formats.part import Meaning, Part
from ..model.sample import MISSING_FILE, Boxes, ClassNames, Details, Sample, WithRole
from ..model.shapes import FAULTS
from ..model.values import CellReader, delimited_reader
from .cells import FILE_NAME, GROUP, KEY, composed, scalar_in, unescaped
from .description import Description

Row = dict[str, str]
# The masks of a picture's objects share one cell.
_LARGEST_CELL = 1 << 30


def read_rows(path: str, reading: ReadContext) -> Iterator[tuple[int, Row]]:
    """With their lines. A spreadsheet may have saved the table with another delimiter."""
    csv.field_size_limit(_LARGEST_CELL)
    encoding = reading.options.encoding or "utf-8"
    try:
        with io.TextIOWrapper(reading.storage.open(path), encoding, newline="") as text:
            header = text.readline().removeprefix("\ufeff")
            delimiter = min(",;\t", key=(header + ",;\t").index)
            names = list(map(unescaped, next(csv.reader([header], delimiter=delimiter), [])))
            for cells in filter(any, rows := csv.reader(text, delimiter=delimiter, strict=True)):
                yield rows.line_num + 1, dict(zip(names, map(unescaped, cells), strict=True))
    except FileNotFoundError as error:
        raise DataError(f"{path} is missing. Copy it, or export again.") from error
    except UnicodeError as error:
        raise DataError(f"{path} is not {encoding}. Name its encoding with --encoding.") from error
    except (csv.Error, ValueError) as error:
        raise DataError(
            f"{path} has a row that is cut short or too long. Correct it, or export again."
        ) from error


def path_in(row: Row, folder: str) -> str:
    return composed(posixpath.normpath(join(folder, row[FILE_NAME]))) if row.get(FILE_NAME) else ""


@dataclasses.dataclass
class RowReader:
    """`files` are all those of the export, by their paths in it."""

    root: str
    description: Description
    files: Mapping[str, FileInfo]
    reading: ReadContext
    _added: dict[str, CellReader] = dataclasses.field(default_factory=dict)

    def learn_added_columns(self) -> None:
        """Those that the user has added get a type, as in any other table."""
        known = {FILE_NAME, KEY, GROUP, *self.description.columns.values()}
        cells: dict[str, list[str]] = {}
        for split in self.description.splits.values():
            for _, row in read_rows(join(self.root, split.table), self.reading):
                if not (added := row.keys() - known):
                    break
                for name in added:
                    cells.setdefault(name, []).append(row[name])
        decimal = self.reading.options.decimal
        self._added = {name: delimited_reader(own, decimal, None) for name, own in cells.items()}

    def sample(self, row: Row, path: str, split: str, line: int = 0) -> Sample:
        """`path` is where its first file lies now."""
        options = self.reading.options
        sample = Sample(
            row.get(KEY) or path,
            split=split,
            group=row.get(options.group_by or GROUP) or None,
            line=line if path else 0,
            split_value=row.get(options.split_by or ""),
        )
        try:
            return self._filled(sample, row, path)
        except SampleError as error:
            return sample._replace(problem=error)

    def _filled(self, sample: Sample, row: Row, path: str) -> Sample:
        description = self.description
        parts = [self._part(description.main, path)] if description.main else []
        values: dict[str, Any] = {}
        annotations: dict[str, Any] = {}
        columns = {**description.columns, **{name: name for name in self._added}}
        try:
            for name, column in columns.items():
                if column not in row:
                    continue
                if name in description.feature_folders:
                    parts.append(self._part(name, composed(posixpath.normpath(row[column]))))
                elif name in self._added:
                    values[name] = self._added[name](row[column])
                else:
                    own = annotations if name in description.annotations else values
                    own[name] = self._value(name, row[column])
            column = "annotations"
            boxes = _boxes(annotations, description) if annotations else None
        except FAULTS as error:
            reason = f"its {column} cannot be read ({error!s:.200})"
            raise SampleError("bad cell", reason, "Correct that cell.") from error
        label = None
        for name in ("label", "labels"):
            if name in values and name in description.schema and self._holds_classes(name):
                label = values.pop(name)
        return sample._replace(
            parts=tuple(parts),
            label=tuple(label) if isinstance(label, ClassNames) else label,
            values=values or None,
            boxes=boxes,
        )

    def _holds_classes(self, name: str) -> bool:
        return self.description.schema[name].holds_classes

    def _value(self, name: str, cell: str) -> Any:
        feature = self.description.schema[name]
        if feature.shape:
            value = json.loads(cell)
            if feature.holds_classes:
                return ClassNames(map(str, value))
            return TextList(map(str, value)) if feature.dtype == "string" else value
        if feature.holds_classes:
            return None if cell in ("", self.description.no_label) else cell
        value, role = scalar_in(cell, feature), self.description.role(name)
        is_plain = role is ARRAY or name in self.description.annotations
        return value if is_plain else WithRole(role.name, value)

    def _part(self, name: str, path: str) -> Part:
        if not (file := self.files.get(path)):
            raise SampleError(MISSING_FILE, f"{path} is missing", "Restore it, or remove its row.")
        description, role = self.description, self.description.role(name)
        meaning = Meaning(
            role=role.name,
            has_colours=name in description.channels,
            unit=description.units.get(name, ""),
            no_data=description.no_data.get(name),
            dimensions=tuple(description.dimensions.get(name, ())),
            sample_rate=description.sample_rates.get(name, 0),
            classes=tuple(description.classes) * (role.is_mask and description.masks_hold_classes),
        )
        return Part(
            join(self.root, file.name),
            file.size,
            file.file_version,
            name,
            "mask" if role.is_mask else "file",
            meaning=meaning,
        )


def _boxes(values: Mapping[str, Any], description: Description) -> Boxes:
    corners = tuple((x0, y0, x1, y1) for y0, x0, y1, x1 in values.get("boxes", ()))
    flags = [name for name in BOX_FLAGS.names if name in values]
    flag_name = next((name for name in flags if any(values[name])), "")
    lists = [n for n in values if description.role(n).per_object]
    if any(len(values[name]) != len(corners) for name in lists):
        raise ValueError(f"{', '.join(lists)} differ in length")
    details = Details(has_boxes="boxes" in values)
    if (points := values.get("keypoints")) is not None:
        details = details._replace(
            keypoints=tuple(tuple(n for y, x, v in own for n in (x, y, v)) for own in points),
            point_count=max(
                map(len, points), default=description.schema["keypoints"].shape[1] or 0
            ),
        )
    if "instances" in values:
        details = details._replace(outlines=tuple(values["instances"]))
    if "image_id" in values:
        areas = values.get("box_area", [-1.0] * len(corners))
        details = details._replace(ids=(values["image_id"], tuple(areas)))
    return Boxes(
        corners,
        tuple(values.get("box_labels", ())),
        flag_name,
        tuple(map(bool, values.get(flag_name, ()))),
        relative=True,
        details=None if details == Details() else details,
        flag_features=tuple(flags),
        original_size=values.get("original_size"),
    )
