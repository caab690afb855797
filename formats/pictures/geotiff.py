"""A GeoTIFF's place, reference system and no-data value."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from ..grid import Grid, grid_of

_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION, _KEYS, _NO_DATA = 33550, 33922, 34264, 34735, 42113
_RASTER_TYPE, _GEOGRAPHIC, _PROJECTED = 1025, 2048, 3072
_PIXEL_IS_POINT, _USER_DEFINED = 2, 32767


def raster_grid(page: Any) -> Grid | None:
    scale, ties, matrix = (
        page.tags.valueof(code) for code in (_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION)
    )
    if matrix is not None and np.size(matrix) == 16:
        (a, b, _, c), (d, e, _, f) = np.reshape(matrix, (4, 4))[:2]
    elif scale is not None and ties is not None and np.size(ties) == 6:
        column, row, _, x, y, _ = np.ravel(ties)
        a, b, c, d, e, f = scale[0], 0, x - column * scale[0], 0, -scale[1], y + row * scale[1]
    else:
        return None
    entries = np.reshape(page.tags.valueof(_KEYS, ()), (-1, 4))[1:]
    keys = {int(key): int(value) for key, location, _, value in entries if not location}
    code = keys.get(_PROJECTED, keys.get(_GEOGRAPHIC))
    crs = "" if not code else f"EPSG:{code}" if code != _USER_DEFINED else _own_crs(page)
    grid = grid_of([[b, a, 0, c], [e, d, 0, f], [0, 0, 1, 0], [0, 0, 0, 1]], crs)
    return (
        grid if not grid or keys.get(_RASTER_TYPE) == _PIXEL_IS_POINT else grid.shifted((0.5, 0.5))
    )


def _own_crs(page: Any) -> str:
    """A system without an EPSG code is given by its keys, as JSON."""
    return json.dumps(
        {name: value for name, value in page.geotiff_tags.items() if "GeoKey" in str(name)},
        default=str,
    )


def no_data_of(page: Any) -> float | None:
    try:
        return float(str(page.tags.valueof(_NO_DATA)).strip("\0"))
    except ValueError:
        return None
