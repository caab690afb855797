"""A shard's records as the (key, dict) pairs from which a dataset can be written again."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..dataset.folder import DatasetFolder
from ..dataset.manifest import Manifest, Shard
from ..dataset.records import decode_record
from ..dataset.shard_reader import batches_of_records

_BYTES_AT_ONCE = 8 << 20


def pairs_in_shard(
    folder: DatasetFolder, manifest: Manifest, shard: Shard
) -> Iterator[tuple[str, dict[str, Any]]]:
    classes = np.array([*manifest.classes, None], object)
    for batch in batches_of_records(folder, manifest, shard, _BYTES_AT_ONCE):
        for payload in batch:
            values = decode_record(payload, manifest.schema)
            key = values.pop("key").decode("utf-8", "surrogateescape")
            for name, value in values.items():
                if manifest.schema[name].holds_classes:
                    values[name] = np.asarray(classes[value], object).tolist()
                elif manifest.schema[name].dtype == "string" and np.ndim(value):
                    values[name] = list(map(os.fsdecode, value))
                elif isinstance(value, bytes):
                    with contextlib.suppress(UnicodeDecodeError):
                        values[name] = value.decode()
            yield key, {**values, "split": shard.split}
