"""Looks at some masks before a new dataset is begun, so that all of them get the same values."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from ...dataset.errors import SampleError, TensorshardError
from ...dataset.notes import Notes
from ...formats.format import Decoded
from ...formats.input_file import ReadContext
from ...formats.masks import MOST_COLOURS, colours_in, foreground_in
from ...formats.part import Part
from ...formats.pictures.picture import Picture
from ...formats.read import read_part
from ...sources.annotations.masks import Masks
from ...sources.listers.table import TableSource
from ...sources.model.joined_input import JoinedInput
from ...sources.model.listing import Listing
from ...sources.model.source import Source
from ...sources.patterns.placing import Placing
from ...sources.walking.tree import Folder, files_in

_MOST_LISTED = 2000
_MOST_READ = 64
_LARGEST_FILE = 4 << 20


def recipe_for_masks(
    source: Source, joined_inputs: Iterable[JoinedInput], reading: ReadContext
) -> dict[str, Any]:
    """Masks of 0 and 255 keep these values, unless others have 0 and 1, or are JPEGs."""
    options = reading.options
    if options.mask_values or options.legend or options.mask_foreground or options.mask_colours:
        return {}
    parts: list[Part] = []
    # The run's own listing reports what is wrong with the source.
    with contextlib.suppress(TensorshardError, OSError):
        parts += itertools.islice(_mask_files(source, joined_inputs, reading), _MOST_LISTED)
    parts = sorted(
        (each for each in parts if each.size <= _LARGEST_FILE), key=lambda each: each.path
    )
    parts = parts[:: len(parts) // _MOST_READ + 1]
    seen, has_jpeg, coloured = set(), False, 0
    for picture in _read(parts, reading):
        if not isinstance(picture, Picture) or picture.grid:
            return {}
        try:
            foreground, is_lossy = foreground_in(picture)
        except SampleError:
            coloured += 1
            continue
        seen.add(foreground)
        has_jpeg |= is_lossy
    # One odd file does not turn masks of indices into masks of colours.
    if 4 * coloured > len(parts):
        return _recipe_for_colours(parts, reading)
    if None in seen or 255 not in seen:
        return {}
    return {"mask_foreground": 1 if has_jpeg or 1 in seen else 255}


def _read(parts: list[Part], reading: ReadContext) -> Iterator[Decoded]:
    for part in parts:
        with contextlib.suppress(SampleError):
            yield read_part(part, reading, Notes())


def _recipe_for_colours(parts: list[Part], reading: ReadContext) -> dict[str, Any]:
    """Without a legend, the colours are numbered in their order, so that black is 0."""
    colours: set[str] = set()
    for picture in _read(parts, reading):
        if not (isinstance(picture, Picture) and (own := colours_in(picture))):
            return {}
        colours |= own
    return {"mask_colours": ",".join(sorted(colours))} if len(colours) <= MOST_COLOURS else {}


def _mask_files(
    source: Source, joined_inputs: Iterable[JoinedInput], reading: ReadContext
) -> Iterator[Part]:
    for joined_input in joined_inputs:
        if isinstance(joined_input, Masks):
            for file in files_in(joined_input.tree):
                if joined_input.owns(file.name) and not joined_input.is_spare(file.name):
                    yield joined_input.part_of(file)
    for listing in source.samples(_work_with_masks(source, reading)):
        for sample in listing.samples:
            yield from filter(_is_mask, sample.parts)


def _work_with_masks(source: Source, reading: ReadContext) -> Iterable[Any]:
    """Nothing, where a listing would show no masks or take long."""
    if isinstance(source, TableSource):
        if reading.storage.stat(source.path).size > _LARGEST_FILE or not source.may_name_masks():
            return ()
        rows = [each for each in source.read().samples if any(map(_is_mask, each.parts))]
        return [Listing(rows[:: len(rows) // _MOST_READ + 1])]
    placing = Placing(reading.options)
    if not any(map(placing.is_mask, placing.features)):
        return ()
    return [Folder()]


def _is_mask(part: Part) -> bool:
    return part.role == "mask" and not part.is_drawn
