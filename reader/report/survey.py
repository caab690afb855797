"""Decodes a random sample of the records, for the figures that the indexes cannot give."""

from __future__ import annotations

import collections
import dataclasses
import functools
import math
from dataclasses import field
from typing import NamedTuple

import numpy as np
from PIL import Image

from ...dataset.no_data import is_gap
from ...dataset.pixels import Array
from .arrays import as_floats, is_numeric, thinned, with_channels_last
from .catalog import Catalog, Decoder, Record, Shapes
from .drawing import Window, window_of
from .gallery import annotations_of

MOST_SURVEYED = 3000
# Pictures are compared at this size, so that large ones do not seem more blurred.
_SIDE = 224
# The cells of a feature that are kept from all records together, and at most from one.
_CELLS, _CELLS_OF_ONE = 500_000, 20_000
_MOST_PLOTTED, _MOST_CHANNELS, _MOST_BOXES_OF_ONE = 12, 16, 200
_AT_ONCE = 1 << 22


class Span(NamedTuple):
    """The lowest and highest of some values, and how many others are gaps or infinite."""

    low: float = math.inf
    high: float = -math.inf
    nan: int = 0
    infinite: int = 0
    no_data: int = 0

    def joined(self, other: Span) -> Span:
        nan, infinite, no_data = (int(a + b) for a, b in zip(self[2:], other[2:], strict=True))
        return Span(min(self.low, other.low), max(self.high, other.high), nan, infinite, no_data)


class _Look(NamedTuple):
    shapes: Shapes
    spans: dict[str, Span]
    cells: dict[str, Array]
    boxes: Array
    brightness: float
    sharpness: float


@dataclasses.dataclass
class Survey:
    """Numbers are those of records. `cells` has values by feature and channel, and NaN for gaps."""

    count: int = 0
    shapes: dict[int, Shapes] = field(default_factory=dict)
    spans: dict[str, Span] = field(default_factory=lambda: collections.defaultdict(Span))
    cells: dict[str, list[Array]] = field(default_factory=dict)
    # The features that have more values than `cells` keeps.
    thinned: set[str] = field(default_factory=set)
    boxes: list[Array] = field(default_factory=list)
    box_counts: list[int] = field(default_factory=list)
    brightness: dict[int, float] = field(default_factory=dict)
    sharpness: dict[int, float] = field(default_factory=dict)
    with_nan: dict[str, list[int]] = field(default_factory=dict)
    undecodable: list[int] = field(default_factory=list)
    # The values that are black and white in a picture, so that a dark one looks dark.
    windows: dict[str, Window] = field(default_factory=dict)


def survey_of(catalog: Catalog) -> Survey:
    order = np.random.default_rng(0).permutation(len(catalog))
    numbers = catalog.affordable(order[:MOST_SURVEYED], 0.7)
    survey, cells = Survey(len(numbers)), collections.defaultdict(list)
    count = min(_CELLS // max(len(numbers), 1), _CELLS_OF_ONE)
    plotted = _plotted(catalog)

    def look_at(number: int, decode: Decoder) -> _Look | None:
        record = decode(_SIDE)
        return record and _look(catalog, record, plotted, count, np.random.default_rng(number))

    for number, look in catalog.look_at(numbers, look_at):
        if look is None:
            survey.undecodable.append(number)
            continue
        survey.shapes[number] = look.shapes
        survey.boxes.append(look.boxes[:_MOST_BOXES_OF_ONE])
        survey.box_counts.append(len(look.boxes))
        for name, span in look.spans.items():
            survey.spans[name] = survey.spans[name].joined(span)
            if span.nan:
                survey.with_nan.setdefault(name, []).append(number)
        for name, own in look.cells.items():
            cells[name].append(own)
            if own.size < math.prod(look.shapes[name]):
                survey.thinned.add(name)
        if math.isfinite(look.brightness):
            survey.brightness[number] = look.brightness
        if math.isfinite(look.sharpness):
            survey.sharpness[number] = look.sharpness
    for name in filter(cells.__contains__, plotted):
        survey.cells[name] = _by_channel(cells[name], catalog.no_data.get(name))
        if catalog.roles[name].is_picture:
            survey.windows[name] = window_of(np.concatenate(survey.cells[name][:3]))
    return survey


def _plotted(catalog: Catalog) -> list[str]:
    names = [
        name
        for name, role in catalog.roles.items()
        if (role.is_mask or not role.is_annotation)
        and not (role.holds_classes and catalog.classes)
        and not catalog.features[name].startswith("string")
    ]
    names.sort(
        key=lambda name: (not catalog.roles[name].on_picture, "[]" in catalog.features[name])
    )
    return names[:_MOST_PLOTTED]


def _by_channel(cells: list[Array], no_data: float | None) -> list[Array]:
    return [
        as_floats(np.concatenate([e[:, channel] for e in cells if channel < e.shape[1]]), no_data)
        for channel in range(max(each.shape[1] for each in cells))
    ]


def _look(
    catalog: Catalog, record: Record, plotted: list[str], count: int, rng: np.random.Generator
) -> _Look:
    arrays = {n: np.asarray(v) for n, v in record.values.items() if is_numeric(v) and v.size}
    cells = {}
    for name in filter(arrays.__contains__, plotted):
        array = with_channels_last(arrays[name], catalog.roles[name], record.axes)
        if (size := array.size // array.shape[-1]) > count:
            array = array[np.unravel_index(rng.integers(size, size=count), array.shape[:-1])]
        cells[name] = array.reshape(-1, array.shape[-1])[:, :_MOST_CHANNELS].copy()
    brightness = sharpness = math.nan
    for name in catalog.contents(record.shapes)[:1]:
        pixels = with_channels_last(arrays[name], catalog.roles[name], record.axes)
        if pixels.ndim == 3:
            brightness, sharpness = _quality(_grey(pixels, catalog.no_data.get(name)))
    return _Look(
        record.shapes,
        {name: _span(array, catalog.no_data.get(name)) for name, array in arrays.items()},
        cells,
        annotations_of(catalog, record, with_regions=False).boxes,
        brightness,
        sharpness,
    )


def _span(array: Array, no_data: float | None) -> Span:
    if array.dtype.kind != "c" and no_data is None:
        low, high = array.min().item(), array.max().item()
        if math.isfinite(low) and math.isfinite(high):
            return Span(low, high)
    flat = array.reshape(-1)
    parts = (flat[start : start + _AT_ONCE] for start in range(0, flat.size, _AT_ONCE))
    return functools.reduce(Span.joined, (_span_with_gaps(part, no_data) for part in parts))


def _span_with_gaps(values: Array, no_data: float | None) -> Span:
    values = np.abs(values) if values.dtype.kind == "c" else values
    marked = np.zeros(len(values), bool) if no_data is None else is_gap(values, no_data)
    kept = values[np.isfinite(values) & ~marked]
    nan, gaps = int(np.isnan(values).sum()), int(marked.sum())
    low, high = (kept.min().item(), kept.max().item()) if kept.size else Span()[:2]
    return Span(low, high, nan, len(values) - len(kept) - nan - gaps, gaps)


def _grey(pixels: Array, no_data: float | None) -> Array:
    pixels = thinned(pixels[..., : 3 if pixels.shape[2] > 2 else 1], 2 * _SIDE)
    if pixels.dtype == np.uint8 and no_data is None:
        picture = Image.fromarray(pixels if pixels.shape[2] > 1 else pixels[..., 0]).convert("L")
    else:
        with np.errstate(all="ignore"):
            picture = Image.fromarray(as_floats(pixels, no_data).mean(2).astype(np.float32))
    picture.thumbnail((_SIDE, _SIDE), Image.Resampling.BOX, None)
    return np.asarray(picture, np.float32)


def _quality(grey: Array) -> tuple[float, float]:
    """The mean, and the Laplacian's spread against the picture's, so that dark is not blurred."""
    with np.errstate(all="ignore"):
        edges = grey[:-2, 1:-1] + grey[2:, 1:-1] + grey[1:-1, :-2] + grey[1:-1, 2:]
        edges -= 4 * grey[1:-1, 1:-1]
        if not math.isfinite(grey.sum()):
            grey, edges = grey[np.isfinite(grey)], edges[np.isfinite(edges)]
        spread = float(grey.std()) if edges.size else 0
        return (
            float(grey.mean()) if grey.size else math.nan,
            float(edges.std()) / spread if spread else math.nan,
        )
