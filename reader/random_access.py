"""Random access to records, through the shards' indexes."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from typing import Any, SupportsIndex

import numpy as np

from ..dataset.errors import UsageError
from .records import Records

_Index = SupportsIndex | str | bytes | tuple[int, str | bytes]


class RandomAccess:
    """Records that you can look up by index or by key, as `Dataset.source` returns them.

    Each record is a dict of NumPy values, with text as bytes. Indices follow the order of an
    unshuffled `load`. If you opened several datasets, `source[1, key]` is the record in the second
    one. The object can be pickled, forked and shared between threads.

    >>> source = data.source(["train", "val"])
    >>> data.classes[source["dog/3.png"]["label"]]
    'dog'
    """

    def __init__(self, records: Records, features: list[str]) -> None:
        self._records = records
        self._features = features
        self._positions: dict[str, dict[int, int]] | None = None

    def __len__(self) -> int:
        return len(self._records)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        if self._records.cache:
            self._records.cache.start_epoch()
        return (self[position] for position in range(len(self)))

    def __repr__(self) -> str:
        # Grain compares this when it restores a checkpoint, so it names the data and no address.
        shards = self._records.shards
        return (
            f"Source(records={len(self)}, "
            f"shards={len(shards)}:{''.join(each.shard.checksum[:8] for each in shards[:4])})"
        )

    def __getitem__(self, index: _Index) -> dict[str, Any]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[_Index]) -> list[dict[str, Any]]:
        """PyTorch's DataLoader fetches a batch so. A bucket is then asked for all of it at once."""
        return self._records.decoded(
            np.array(list(map(self._position_of, indices)), np.int64), self._features
        )

    # Grain's name for it.
    _getitems = __getitems__

    def keys(self) -> list[str]:
        """Returns the key of each record, in the order of the indices.

        >>> sorted(data.source(["train", "val"]).keys())[:2]
        ['cat/0.png', 'cat/1.png']
        """
        return self._records.keys()

    def _position_of(self, index: _Index) -> int:
        if isinstance(index, tuple):
            return self._with_key(index[1])[index[0]]
        if isinstance(index, (str, bytes)):
            first, *others = self._with_key(index).values()
            if others:
                raise UsageError(
                    f"Several of the datasets have the key {index!r}. Ask for source[origin, key], "
                    "where origin is the dataset's position in the list."
                )
            return first
        position = operator.index(index)
        if not -len(self) <= position < len(self):
            raise IndexError(f"There are {len(self)} records, so there is no record {position}.")
        return position % len(self)

    def _with_key(self, key: str | bytes) -> dict[int, int]:
        """The position of the record with this key, by origin."""
        if self._positions is None:
            positions: dict[str, dict[int, int]] = {}
            origins = (each.origin for each in self._records.shards for _ in range(each.records))
            for position, (name, origin) in enumerate(zip(self.keys(), origins, strict=True)):
                positions.setdefault(name, {})[origin] = position
            self._positions = positions
        return self._positions[
            key.decode("utf-8", "surrogateescape") if isinstance(key, bytes) else key
        ]
