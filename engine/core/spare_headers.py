"""Keeps TensorFlow's headers for single numbers, so that a later run need not load it for them.

A rebuild takes the other headers from the stored records, but a new column has none there.
"""

from __future__ import annotations

import contextlib
import json

import xxhash

from ...dataset.errors import StorageError
from ...dataset.folder import DatasetFolder
from ...dataset.tensor_headers import TENSOR_HEADERS

_PATH = "runs/headers"
_DTYPES = ("bool", "float32", "float64")


def save_spare_headers(folder: DatasetFolder) -> None:
    """For a run that has TensorFlow at hand anyway."""
    headers = TENSOR_HEADERS.get((dtype, ()) for dtype in _DTYPES)
    text = json.dumps({dtype: each.hex() for (dtype, _), each in headers.items()}).encode()
    with contextlib.suppress(OSError, StorageError):
        folder.storage.write(folder.path(_PATH), _checksum(text) + b"\n" + text)


def learn_spare_headers(folder: DatasetFolder) -> None:
    with contextlib.suppress(OSError, StorageError):
        checksum, _, text = folder.storage.read(folder.path(_PATH)).partition(b"\n")
        if checksum == _checksum(text):
            TENSOR_HEADERS.learn({(d, ()): bytes.fromhex(h) for d, h in json.loads(text).items()})


def _checksum(text: bytes) -> bytes:
    return xxhash.xxh3_64_hexdigest(text).encode()
