"""Extends a record into a batch, with the small files that follow it and decode like it.

A thumbnail would spend longer in the steps' bookkeeping than in its decoder. If the steps left
the first file's array as it was decoded, they would leave any other of its shape and dtype too.
If they only resized it, that is all that the others need.
The batch ends at the first file that differs, which then shows what is wrong with it.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xxhash

from ...dataset.features import storable
from ...dataset.measures import measures_of
from ...dataset.measures.sketch import is_as_good_as_source
from ...dataset.notes import NO_NOTES, Notes
from ...dataset.records import Record
from ...dataset.roles.array import ARRAY
from ...dataset.roles.label import LABEL
from ...dataset.roles.picture import PICTURE
from ...dataset.storage.local import read_as_listed
from ...formats.input_file import InputFile, ReadContext
from ...formats.part import Part
from ...formats.pictures.picture import Picture
from ...formats.registry import format_of
from ...sources.containers.storage import SourceStorage
from ...steps.registry import steps_for_bare_files
from ...steps.step import run_steps, values_of
from ..core.edits import Row, unpacked_model
from ..workers.worker import watched
from .provenance import stamp_of_file

_AS_DECODED = ({("image", PICTURE.name)}, {("array", ARRAY.name)})
_LARGEST_FILE = 256 << 10
# The first file of so many decoded bytes is decoded alone, and the others together.
_BYTES_AT_ONCE = 1 << 20
# Room for the key and the label, when a record's size is checked.
_BESIDE_TENSOR = 8192

# A file's path, size, version and content.
_File = tuple[str, int, Any, bytes]


def records_like(
    first: Record, rows: Sequence[Row], reading: ReadContext, class_ids: Mapping[str, int]
) -> list[Record]:
    """Those of the rows after the `first` record's own, as far as they are like it."""
    if not (name := _only_array(first, reading)):
        return []
    rows = list(
        itertools.takewhile(
            lambda row: (
                row.file_version
                and row.size <= _LARGEST_FILE
                and len(row.class_names) == len(first.classes)
            ),
            rows,
        )
    )
    folders = {
        packed: unpacked_model(packed).parts[0].path.rpartition("/")[0]
        for packed in {row.packed for row in rows}
    }
    # One kind of work at a time keeps its code in the processor's cache.
    places = [
        (f"{folders[r.packed]}/{r.key.rpartition('/')[2]}", r.size, r.file_version) for r in rows
    ]
    files = [(*place, read_as_listed(*place)) for place in places]  # type: ignore[arg-type]
    decoded = _decoded(files, first.values[name], name == "image", reading)
    if not (arrays := list(itertools.takewhile(lambda each: each is not None, decoded))):
        return []
    measures = measures_of(arrays, name == "image", reading.options)
    ids = {names: tuple(class_ids[n] for n in names) for names in {r.class_names for r in rows}}
    records = []
    for row, file, array, measured in zip(rows, files, arrays, measures, strict=False):
        values = {"key": row.key, name: array}
        if classes := ids[row.class_names]:
            values["label"] = classes[0]
        content = xxhash.xxh3_128_hexdigest(file[3])[:16]
        records.append(
            Record(
                values,
                first.signature,
                row.fingerprint,
                classes,
                content,
                measured,
                stamp=stamp_of_file(file[0], row.size, str(row.file_version)),
                provenance=first.provenance,
            )
        )
    return records


def _only_array(record: Record, reading: ReadContext) -> str | None:
    """Its name, if the record holds no more than a label and what a decoder gave."""
    roles = set(record.roles) - {("label", LABEL.name)}
    has_more = record.piece or len(record.values) != 2 + len(record.classes)
    is_bare = record.notes == NO_NOTES and steps_for_bare_files(reading.options) is not None
    # The batch's measures are taken from what is stored.
    is_bare &= not reading.options.resize or bool(
        record.provenance and record.provenance.shows_source
    )
    is_local = type(reading.storage) is SourceStorage
    if has_more or not (is_bare and is_local and roles in _AS_DECODED):
        return None
    ((name, _),) = roles
    array, most = record.values[name], reading.options.max_record_size - _BESIDE_TENSOR
    return name if array.ndim and 0 < array.nbytes <= most else None


def _decoded(
    files: list[_File], like: Any, is_picture: bool, reading: ReadContext
) -> Iterator[Any]:
    """Each file's array, or None if that is unlike the given one."""

    options = reading.options
    steps = steps_for_bare_files(options) if is_picture else ()

    def pixels_of(picture: Picture, notes: Notes) -> Any:
        if not steps:
            return picture.pixels
        if not is_as_good_as_source(picture.pixels.shape, options):
            return None
        run_steps(steps, values := values_of(picture), options, notes)
        return values["image"].data

    def decode(file: _File) -> Any:
        (*place, data), notes = file, Notes()
        with contextlib.suppress(Exception):
            array: Any = _format_of(file).decode(InputFile(Part(*place), reading, notes, data))  # type: ignore[arg-type]
            if is_picture:
                array = pixels_of(array, notes) if array.is_bare else None
            is_alike = type(array) is np.ndarray and array.shape == like.shape
            if is_alike and array.dtype == like.dtype and notes.frozen() is NO_NOTES:
                return storable(array)
        return None

    step = max(_BYTES_AT_ONCE // like.nbytes, 1)
    for start in range(0, len(files), step):
        some = files[start : start + step]
        one_by_one = watched(decode, some, start=1 + start)
        yield (first := next(one_by_one))
        arrays = []
        if first is not None and not steps and (decode_many := _format_of(some[0]).decode_many):
            with contextlib.suppress(Exception):
                arrays = decode_many([each[3] for each in some])[1:]
        is_whole = arrays and all(e is not None and e.shape == like.shape for e in arrays)
        yield from arrays if is_whole else one_by_one


def _format_of(file: _File) -> Any:
    return format_of(file[3], file[0])
