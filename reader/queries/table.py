"""A table with a row for each record."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...dataset.schema import Schema
from ...dataset.storage import is_remote
from ..keys import printable
from ..records import ORIGIN, Chosen
from .shard_columns import SHAPE, ShardColumns, arrow_type, has_column


def table_of(shards: Sequence[Chosen], schema: Schema, has_origin: bool) -> Any:
    """See `Dataset.table`."""
    features = [name for name in schema if name != "key"]
    shown = [name for name in features if has_column(schema[name])]
    shown.sort(key=lambda name: not schema[name].holds_classes)
    shaped = [name for name in features if name not in shown]
    first = [("key", pa.string()), ("split", pa.string()), *[(ORIGIN, pa.int64())] * has_origin]
    last = [(f"{name}_shape", SHAPE) for name in shaped]
    titles = _titles(shown, (name for name, _ in first + last))
    layout = pa.schema([*first, *((titles[n], arrow_type(schema[n])) for n in shown), *last])

    def rows_of(chosen: Chosen) -> Any:
        columns = ShardColumns(chosen)
        values = columns.values()
        constants = [printable(chosen.split), *[chosen.origin] * has_origin]
        arrays = [
            values["key"],
            *(pa.repeat(each, chosen.records) for each in constants),
            *(_without_nan(values[name]) for name in shown),
            *map(columns.shapes, shaped),
        ]
        return pa.Table.from_arrays(arrays, schema=layout)

    if not shards:
        return layout.empty_table()
    folder = max((each.member.folder for each in shards), key=lambda each: is_remote(each.root))
    return pa.concat_tables(folder.storage.map(rows_of, shards, folder.root))


def _without_nan(column: Any) -> Any:
    """DuckDB and Polars take NaN for the largest number, so `age > 60` would select it."""
    if not pa.types.is_floating(column.type):
        return column
    return pc.if_else(pc.is_nan(column), pa.scalar(None, column.type), column)


def _titles(features: Sequence[str], reserved: Iterable[str]) -> dict[str, str]:
    """A name for each feature's column. SQL does not tell capitals from small letters."""
    taken, titles = {name.lower() for name in reserved}, {}
    # Those that clash come last, so that their new names displace no other feature.
    for name in sorted(features, key=lambda name: name.lower() in taken):
        title = name
        while title.lower() in taken:
            title += "_feature"
        taken.add(title.lower())
        titles[name] = title
    return titles
