"""Hashes the contents of files, for --check-content."""

from __future__ import annotations

import xxhash

from ..formats.input_file import Reading
from .sample import Sample


def with_content_hashes(samples: list[Sample], reading: Reading) -> list[Sample]:
    """For --check-content. Each file is read once, however many samples share it."""
    paths = list({part.path for sample in samples for part in sample.parts if not part.content})
    digests = reading.storage.map(lambda path: _hash_file(path, reading), paths, "".join(paths[:1]))
    hashes = dict(zip(paths, digests, strict=True))
    return [
        sample._replace(
            parts=tuple(p._replace(content=p.content or hashes[p.path]) for p in sample.parts)
        )
        for sample in samples
    ]


def _hash_file(path: str, reading: Reading) -> str:
    digest = xxhash.xxh3_128()
    try:
        with reading.storage.open(path) as file:
            while data := file.read(4 << 20):
                digest.update(data)
    except OSError:
        return "unreadable"
    return digest.hexdigest()
