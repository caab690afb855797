"""Decodes only the tiles or strips of a TIFF page that a window touches."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from ...dataset.pixels import Array
from ..windowed import Window


def read_window(page: Any, window: Window) -> Array:
    """[H, W, samples], as the file stores them."""
    rows, columns = window[:2]
    planes, _, height, width, samples = page.shaped
    result = np.full(
        (rows.stop - rows.start, columns.stop - columns.start, planes, samples),
        page.nodata,
        page.dtype,
    )
    handle = page.parent.filehandle
    if page.is_final:
        for plane, row in itertools.product(range(planes), range(rows.start, rows.stop)):
            handle.seek(
                page.dataoffsets[0]
                + ((plane * height + row) * width + columns.start) * samples * page.dtype.itemsize
            )
            line = handle.read_array(
                page.dtype.newbyteorder(page.parent.byteorder), result.shape[1] * samples
            )
            result[row - rows.start, :, plane] = line.reshape(-1, samples)
        return result.reshape(*result.shape[:2], -1)
    tall, wide = (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, width)
    down, across = -(-height // tall), -(-width // wide)
    touched = (
        range(span.start // size, -(-span.stop // size))
        for span, size in ((rows, tall), (columns, wide))
    )
    for plane, y, x in itertools.product(range(planes), *touched):
        index = (plane * down + y) * across + x
        # A sparse file leaves out what holds no data.
        if count := page.databytecounts[index]:
            handle.seek(page.dataoffsets[index])
            segment = page.decode(
                handle.read(count), index, jpegtables=page.jpegtables, jpegheader=page.jpegheader
            )[0][0]
            top, left = y * tall - rows.start, x * wide - columns.start
            piece = segment[
                max(-top, 0) : result.shape[0] - top, max(-left, 0) : result.shape[1] - left
            ]
            result[max(top, 0) :, max(left, 0) :, plane][: piece.shape[0], : piece.shape[1]] = piece
    return result.reshape(*result.shape[:2], -1)
