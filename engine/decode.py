"""Turns a sample into the values of its record."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..dataset.errors import SampleError
from ..dataset.features import PictureBytes, storable
from ..dataset.features.packed import PackedArray
from ..dataset.index import Entry
from ..dataset.notes import Notes
from ..dataset.pixels import Array
from ..dataset.records import Record, class_ids_in, form_of_values
from ..dataset.roles import ARRAY, MASK, PICTURE, RESPONSE, role_in_annotations, role_of
from ..dataset.roles.instances import INSTANCES
from ..dataset.schema import Schema
from ..dataset.storage import is_remote
from ..formats.arrays.dicom import read_fields
from ..formats.format import Decoded
from ..formats.input_file import InputFile, Reading
from ..formats.masks import mask_indices
from ..formats.part import Part
from ..formats.pictures.picture import Picture
from ..formats.read import explain, read_part
from ..options.conversion import Options
from ..sources.annotations.boxes import box_features
from ..sources.hashing import identity_of
from ..sources.sample import ClassNames, Sample
from ..steps.registry import steps_for
from ..steps.step import Value


def decode_sample(
    sample: Sample, fingerprint: str, reading: Reading, class_ids: Mapping[str, int]
) -> Record:
    """Raises SampleError if the sample cannot be stored.

    A file that changed since it was listed is read again, and its record gets no fingerprint,
    so the next run does not take it for up to date.
    """
    for _ in range(2):
        outcome: Record | SampleError
        try:
            outcome = _decode(sample, fingerprint, reading, class_ids)
        except SampleError as error:
            outcome = error
        parts = tuple([_as_it_is_now(part, reading) for part in sample.parts])
        if parts == sample.parts:
            if isinstance(outcome, SampleError):
                outcome.retry |= not fingerprint
                raise outcome
            return outcome
        sample, fingerprint = sample._replace(parts=parts), ""
    raise SampleError(
        "still changing", "it changed while being read", "The next run tries it again.", retry=True
    )


def _as_it_is_now(part: Part, reading: Reading) -> Part:
    # An object is read whole or not at all, and a new one always has a new stamp.
    if is_remote(part.path):
        return part
    try:
        _, size, stamp, _ = reading.storage.stat(part.path)
    except OSError:
        return part
    return (
        part if stamp == part.stamp and size == part.size else part._replace(size=size, stamp=stamp)
    )


def _decode(
    sample: Sample, fingerprint: str, reading: Reading, class_ids: Mapping[str, int]
) -> Record:
    notes = Notes()
    checksums: dict[str, str] = {}
    content, picture_size = _read_content(sample, reading, class_ids, notes, checksums)
    if sample.boxes:
        for name, data in box_features(
            sample.boxes, picture_size, class_ids, reading, notes
        ).items():
            # Only COCO numbers its pictures.
            _add(
                content,
                name,
                Value(
                    role_in_annotations(name),
                    sample.key if isinstance(data, str) and not data else data,
                ),
            )
    for step in steps_for(reading.options):
        step.apply(content, reading.options, notes)
    values: dict[str, Any] = {"key": sample.key}
    for name, value in content.items():
        _add(values, name, PackedArray(value.data) if value.role is INSTANCES else value.data)
    if reading.options.dicom_fields and sample.parts:
        for name, value in _dicom_fields(sample.parts[0], reading).items():
            _add(values, name, value)
    described, classes = described_values(sample, class_ids)
    for name, value in described.items():
        _add(values, name, value)
    if sample.boxes:
        classes += tuple(np.ravel(values.get("box_labels", ())).tolist())
    reading.check_size(sum(map(value_size, values.values())), "its record would have")
    roles = tuple([(name, value.role.name) for name, value in content.items()])
    identity = identity_of(sample, checksums if fingerprint else {})
    return Record(
        values, form_of_values(values), fingerprint, classes, notes.frozen(), roles, *identity
    )


def redescribed(
    stored: Mapping[str, Any],
    entry: Entry,
    sample: Sample,
    schema: Schema,
    class_ids: Mapping[str, int],
) -> Record:
    """A record's `stored` values under the sample's key, label and columns. No file is read."""
    described = described_values(sample, class_ids)[0]
    values = {**stored, **described, "key": sample.key}
    if sample.lacks and sample.label is None and sample.boxes is None:
        values = {name: value for name, value in values.items() if not schema[name].holds_classes}
    identity = (entry.content, entry.extras)
    return Record(
        values,
        form_of_values(values),
        "",
        class_ids_in(values, schema),
        entry.notes,
        (),
        *identity,
    )


def _read_content(
    sample: Sample,
    reading: Reading,
    class_ids: Mapping[str, int],
    notes: Notes,
    checksums: dict[str, str],
) -> tuple[dict[str, Value], tuple[int, int] | None]:
    """The values that steps work on, and the upright size of the first picture among them."""
    content: dict[str, Value] = {}
    size = None
    for part, decoded in _read_parts(sample, reading, notes, checksums):
        if part.role == "mask":
            shapes = (
                each.data.shape
                for each in content.values()
                if each.role is ARRAY and np.ndim(each.data)
            )
            mask = mask_indices(decoded, size or next(shapes, None), reading.options, notes)
            _add(
                content,
                part.feature or "mask",
                Value(MASK, _as_class_ids(mask, reading.options, class_ids)),
            )
        elif isinstance(decoded, Picture):
            size = size or decoded.upright_size
            _add(content, part.feature or "image", Value(PICTURE, decoded.pixels, decoded))
        elif isinstance(decoded, dict):
            for name, value in decoded.items():
                _add(
                    content, f"{part.feature}/{name}" if part.feature else name, _array(name, value)
                )
        else:
            _add(content, part.feature or "array", _array(part.feature, decoded))
    if sample.values and not sample.parts:
        for name, value in sample.values.items():
            if isinstance(value, np.ndarray):
                content[name] = Value(role_of(name), storable(value))
    return content, size


def _as_class_ids(mask: Array, options: Options, class_ids: Mapping[str, int]) -> Array:
    """From positions in the legend. A class that is dropped gets the dtype's largest value."""
    if not options.legend:
        return mask
    names = [dict(options.rename_class).get(name, name) for name, _ in options.legend]
    dtype = np.min_scalar_type(max(len(class_ids), 255))
    return np.asarray(
        np.array([class_ids[name] if name else np.iinfo(dtype).max for name in names], dtype)[mask]
    )


def _array(name: str, value: Any) -> Value:
    """Whatever its name, an array is no picture or mask. The name can only make it a target."""
    role = RESPONSE if role_of(name).casting == RESPONSE.casting else ARRAY
    return Value(role, storable(value) if isinstance(value, np.ndarray) else value)


def described_values(
    sample: Sample, class_ids: Mapping[str, int]
) -> tuple[dict[str, Any], tuple[int, ...]]:
    """The features that come from the listing and not from a file, and the class ids in them."""
    values: dict[str, Any] = {}
    classes: tuple[int, ...] = ()
    if isinstance(sample.label, str):
        classes = (class_ids[sample.label],)
        values["label"] = classes[0]
    elif sample.label is not None:
        classes = tuple(class_ids[name] for name in sample.label)
        values["labels"] = np.array(classes, np.int64)
    for name, value in sample.values.items() if sample.values else ():
        if isinstance(value, ClassNames):
            ids = tuple(class_ids[each] for each in value)
            classes += ids
            _add(values, name, np.array(ids, np.int64))
        elif not isinstance(value, np.ndarray):
            _add(values, name, value)
        elif sample.parts or sample.line:
            _add(values, name, storable(value))
    return values, classes


def value_size(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, PictureBytes):
        return len(value.data)
    if isinstance(value, PackedArray):
        return value.array.nbytes
    return 8 if isinstance(value, int) else len(value)


def _read_parts(
    sample: Sample, reading: Reading, notes: Notes, checksums: dict[str, str]
) -> list[tuple[Part, Decoded]]:
    """Each file's content, with the slices of a series stacked, and masks last."""
    if len(sample.parts) == 1:
        return [(sample.parts[0], read_part(sample.parts[0], reading, notes, checksums))]
    results: list[tuple[Part, Decoded]] = []
    series: dict[str, list[Part]] = {}
    for part in sample.parts:
        if part.role == "slice":
            series.setdefault(part.feature, []).append(part)
        else:
            results.append((part, _read_named(part, reading, notes, checksums)))
    results += [
        (parts[0], _read_series(parts, reading, notes, checksums)) for parts in series.values()
    ]
    return sorted(results, key=lambda result: result[0].role == "mask")


def _read_named(part: Part, reading: Reading, notes: Notes, checksums: dict[str, str]) -> Decoded:
    """Reads one of several files, whose name the sample's key does not tell."""
    try:
        return read_part(part, reading, notes, checksums)
    except SampleError as error:
        reason = f"{part.named or part.path.rpartition('/')[2]}: {error.reason}"
        raise SampleError(error.cause, reason, error.remedy, error.retry) from error


def _read_series(
    parts: list[Part], reading: Reading, notes: Notes, checksums: dict[str, str]
) -> Array:
    slices = []
    for part in parts:
        slices.append(np.asarray(_read_named(part, reading, notes, checksums)))
        reading.check_size(slices[-1].nbytes * len(parts), "its series would have")
    if len({item.shape for item in slices}) > 1:
        raise SampleError("wrong shape", "its slices differ in shape", "Use --dicom files.")
    return np.stack(slices)


def _dicom_fields(part: Part, reading: Reading) -> dict[str, Any]:
    try:
        return read_fields(InputFile(part, reading, Notes()))
    except Exception as error:
        raise explain(error, "DICOM") from error


def _add(values: dict[str, Any], name: str, value: Any) -> None:
    if name in values:
        raise SampleError(
            "name clash",
            f"two of its features would be named {name!r}",
            "Rename the member or column, or leave it out with --members or --drop-columns.",
        )
    values[name] = value
