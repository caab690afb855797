"""Decodes and resizes a record in NumPy, with the functions that `convert --resize` uses."""

from __future__ import annotations

import dataclasses
import io
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..dataset.errors import SampleError
from ..dataset.features import EncodedPicture, Feature, PictureBytes
from ..dataset.pixels import TURNS, Array
from ..dataset.protos.wire import StoredValue, read_example
from ..dataset.roles.role import Window
from ..formats.grid import Grid
from ..formats.input_file import ReadContext
from ..options.conversion import Options
from ..steps.resampling import resize_around_gaps, resize_nearest
from ..steps.stored import converted_picture
from .layout import frame_among
from .padding import Padding
from .resizing import Resizing, first_axis

_Size = tuple[int, int]


class ResizingDecoder:
    """It stands in for `decode_record`, and can be shared between threads."""

    def __init__(self, resizing: Resizing, pad_values: Mapping[str, Any]) -> None:
        self._size, self._columns = resizing.size, resizing.columns
        # The writer has already applied its own size limit.
        self._options = Options(
            resize=resizing.size, aspect=resizing.aspect, max_record_size=sys.maxsize
        )
        columns, padding = resizing.columns, Padding(resizing.columns, values=pad_values)
        self._axes = {n: at for n, each in columns.items() if (at := first_axis(each)) is not None}
        self._fillings = {name: padding.filling(name) for name in self._axes}
        self._frame = frame_among(columns) or ""
        self._rasters = [name for name, each in columns.items() if each.places_raster]
        moves = resizing.aspect != "stretch"
        self._points = [name for name, each in columns.items() if moves and each.has_points]
        # `convert` may decode these pictures at a reduced size, if they are JPEGs.
        self._readings = {
            name: ReadContext(
                dataclasses.replace(
                    self._options, channels=each.shape[2] or 3, pad_value=self._fillings[name]
                )
            )
            for name, each in columns.items()
            if each.role.is_picture and len(each.shape) == 3
            if each.no_data is None and not self._rasters
        }

    def __call__(self, payload: memoryview, features: Mapping[str, Feature]) -> dict[str, Any]:
        stored = read_example(payload)
        try:
            return self._record(stored, features)
        except KeyError as error:
            raise ValueError(f"the feature {error} is missing") from error
        except SampleError as error:
            raise ValueError(error.reason) from error

    def _record(
        self, stored: Mapping[str, StoredValue], features: Mapping[str, Feature]
    ) -> dict[str, Any]:
        values, old = {}, None
        for name, feature in features.items():
            if jpeg := self._jpeg(name, feature, stored):
                values[name] = converted_picture(jpeg.data, jpeg.orientation, self._readings[name])
                old = _upright_size(jpeg) if name == self._frame and self._points else old
                continue
            values[name] = value = feature.decode(name, stored)
            if (axis := self._axes.get(name)) is not None:
                size = value.shape[axis : axis + 2]
                values[name] = self._resampled(name, value, self._window(size))
                old = size if name == self._frame else old
        if old:
            self._move_annotations(values, old)
        return values

    def _jpeg(
        self, name: str, feature: Feature, stored: Mapping[str, StoredValue]
    ) -> PictureBytes | None:
        if not (isinstance(feature, EncodedPicture) and name in self._readings):
            return None
        picture = feature.restore(name, stored, (0, 0, 0))
        return picture if picture.is_jpeg else None

    def _window(self, old: _Size) -> Window:
        """The part of the scaled picture that the result shows."""
        scaled = self._options.scaled_size((old[0] or 1, old[1] or 1)) or self._size
        origin = [max(have - n, 0) // 2 for have, n in zip(scaled, self._size, strict=True)]
        return Window(scaled, origin, self._size)

    def _resampled(self, name: str, cells: Array, window: Window) -> Array:
        column, axis = self._columns[name], self._axes[name]
        size = window.size[0], window.size[1]
        if column.role.resampling == "nearest" or cells.dtype == bool:
            cells = resize_nearest(cells, size, axis)
        else:
            frames = [
                resize_around_gaps(each, size, column.no_data, column.has_alpha)
                for each in cells.reshape(-1, *cells.shape[axis:])
            ]
            shape = (*cells.shape[:axis], *size, *cells.shape[axis + 2 :])
            cells = np.array(frames, cells.dtype).reshape(shape)
        return window.cells(cells, self._fillings[name], axis)

    def _move_annotations(self, values: dict[str, Any], old: _Size) -> None:
        window, kept = self._window(old), None
        for name in values.keys() & self._rasters:
            grid = Grid.from_stored(values[name], "").stepped(np.divide(old, window.size).tolist())
            values[name] = grid.shifted(window.origin).stored()
        for name in values.keys() & self._points if window.size != self._size else ():
            points, objects = self._columns[name].role.cut(values[name], window, 0)
            values[name] = points.astype(values[name].dtype)
            kept = kept if objects is None else objects
        for name in values if kept is not None else ():
            if self._columns[name].follows_boxes:
                values[name] = values[name][kept]


def _upright_size(jpeg: PictureBytes) -> _Size:
    from PIL.JpegImagePlugin import JpegImageFile

    width, height = JpegImageFile(io.BytesIO(jpeg.data)).size
    return (width, height) if TURNS[jpeg.orientation][0] else (height, width)
