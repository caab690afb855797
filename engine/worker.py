"""What a pool's worker process runs, and how its results get back.

Record bytes return through a scratch file that is written again and again, and so
stays in the page cache. A pipe would take several times as long.
"""

from __future__ import annotations

import functools
import os
import pickle
import signal
import threading
import time
from typing import Any

from ..dataset.errors import blaming
from ..dataset.index import Entry
from ..dataset.records import Block
from .encoder import Converted, Encoder
from .memory import tune_memory


def start(parent: int) -> None:
    """Leaves Ctrl-C to the parent, and makes sure that a killed parent leaves no orphan."""

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.25)
        os._exit(1)

    tune_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def convert(pickled_encoder: bytes, request: bytes, scratch_file: str) -> bytes:
    """Arguments and results come pickled, as the pool's own pickler is a slower one."""
    converted = _encoder(pickled_encoder).convert(*pickle.loads(request))
    with blaming(scratch_file), open(scratch_file, "r+b", buffering=1 << 17) as file:
        for block in (item for item in converted if isinstance(item, Block)):
            file.writelines(block.pieces)
            plain_rows: list[Any] = list(map(tuple, block.entries))
            block.pieces, block.entries = [], plain_rows
    return pickle.dumps(converted, 5)


def collect(answer: bytes, scratch_file: str) -> Converted:
    converted: Converted = pickle.loads(answer)
    with open(scratch_file, "rb") as file:
        for block in (item for item in converted if isinstance(item, Block)):
            block.entries = list(map(Entry._make, block.entries))
            block.pieces = [file.read(sum([entry.length for entry in block.entries]))]
    return converted


@functools.lru_cache(maxsize=1)
def _encoder(pickled: bytes) -> Encoder:
    encoder: Encoder = pickle.loads(pickled)
    return encoder
