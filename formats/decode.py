"""Turns a sample into the values of its record."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..dataset.errors import SampleError
from ..dataset.features import PictureBytes, storable
from ..dataset.pixels import Array
from ..dataset.records import TARGET_NAMES, Record, form_of_values
from ..dataset.storage import is_remote
from .annotations.boxes import box_features
from .annotations.masks import mask_feature
from .arrays.dicom import read_fields
from .casting import cast_values
from .files import Decoded, explain, read_part
from .pictures.picture import Picture, prepare
from .sample import Part, Sample
from .source_file import Reading, SourceFile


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
    notes: set[str] = set()
    values: dict[str, Any] = {"key": sample.key}
    picture_size = None
    for part, decoded in _read_parts(sample, reading, notes):
        if part.role == "mask":
            _add(values, "mask", mask_feature(decoded, picture_size, values, reading.options))
        elif isinstance(decoded, Picture):
            picture_size = picture_size or decoded.upright_size
            _add(values, part.feature or "image", prepare(decoded, reading.options, notes))
        elif isinstance(decoded, dict):
            for name, value in decoded.items():
                full_name = f"{part.feature}/{name}" if part.feature else name
                _add(values, full_name, _array_value(value, reading, notes, name))
        else:
            _add(
                values, part.feature or "array", _array_value(decoded, reading, notes, part.feature)
            )

    given = {**sample.values} if sample.values else {}
    if reading.options.dicom_fields and sample.parts:
        given.update(_dicom_fields(sample.parts[0], reading))
    classes: tuple[int, ...] = ()
    if isinstance(sample.label, str):
        classes = (class_ids[sample.label],)
        _add(values, "label", classes[0])
    elif sample.label is not None:
        classes = tuple(class_ids[name] for name in sample.label)
        _add(values, "labels", np.array(classes, np.int64))
    if sample.boxes:
        given.update(box_features(sample.boxes, picture_size, class_ids, notes))
        classes += tuple(given["box_labels"].tolist())
    for name, value in given.items():
        _add(values, name, storable(value) if isinstance(value, np.ndarray) else value)

    reading.check_size(sum(map(value_size, values.values())), "its record would have")
    return Record(
        values,
        form_of_values(values),
        fingerprint,
        classes,
        tuple(sorted(notes)),
        bool(picture_size),
    )


def value_size(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, PictureBytes):
        return len(value.data)
    return 8 if isinstance(value, int) else len(value)


def _read_parts(sample: Sample, reading: Reading, notes: set[str]) -> list[tuple[Part, Decoded]]:
    """Each file's content, with the slices of a series stacked, and masks last."""
    if len(sample.parts) == 1:
        return [(sample.parts[0], read_part(sample.parts[0], reading, notes))]
    results: list[tuple[Part, Decoded]] = []
    series: dict[str, list[Part]] = {}
    for part in sample.parts:
        if part.role == "slice":
            series.setdefault(part.feature, []).append(part)
        else:
            results.append((part, _read_named(part, reading, notes)))
    results += [(parts[0], _read_series(parts, reading, notes)) for parts in series.values()]
    return sorted(results, key=lambda result: result[0].role == "mask")


def _read_named(part: Part, reading: Reading, notes: set[str]) -> Decoded:
    """Reads one of several files, whose name the sample's key does not tell."""
    try:
        return read_part(part, reading, notes)
    except SampleError as error:
        reason = f"{part.named or part.path.rpartition('/')[2]}: {error.reason}"
        raise SampleError(error.cause, reason, error.remedy, error.retry) from error


def _read_series(parts: list[Part], reading: Reading, notes: set[str]) -> Array:
    slices = []
    for part in parts:
        slices.append(np.asarray(_read_named(part, reading, notes)))
        reading.check_size(slices[-1].nbytes * len(parts), "its series would have")
    if len({item.shape for item in slices}) > 1:
        raise SampleError("wrong shape", "its slices differ in shape", "Use --dicom files.")
    return np.stack(slices)


def _dicom_fields(part: Part, reading: Reading) -> dict[str, Any]:
    try:
        return read_fields(SourceFile(part, reading, set()))
    except Exception as error:
        raise explain(error, "DICOM") from error


def _array_value(value: Any, reading: Reading, notes: set[str], name: str) -> Any:
    """--dtype is meant for the data, so integer targets beside it are left alone."""
    if not isinstance(value, np.ndarray):
        return value
    array = storable(value)
    if not reading.options.dtype or (name in TARGET_NAMES and array.dtype.kind in "iu"):
        return array
    return cast_values(array, reading.options.dtype, notes)


def _add(values: dict[str, Any], name: str, value: Any) -> None:
    if name in values:
        raise SampleError(
            "name clash",
            f"two of its features would be named {name!r}",
            "Rename the member or column, or leave it out with --members or --drop-columns.",
        )
    values[name] = value
