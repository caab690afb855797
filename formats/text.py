"""Reads text files in the encodings that editors and spreadsheets save."""

from __future__ import annotations

import chardet

from ..dataset.errors import DataError, SampleError
from ..dataset.storage import Storage
from ..dataset.units import size_text

# A table or annotation file is parsed in one task's memory.
LARGEST_TEXT_FILE = 2_000_000_000
_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be cp1252".split()


def read_text(storage: Storage, path: str, size: int | None = None) -> str:
    """For a file that the whole run depends on. Raises DataError."""
    try:
        return read_sample_text(storage, path, size)
    except SampleError as error:
        raise DataError(str(error)) from error


def read_sample_text(storage: Storage, path: str, size: int | None = None) -> str:
    """For a file that one sample depends on. Raises SampleError."""
    try:
        size = storage.stat(path).size if size is None else size
        if size > LARGEST_TEXT_FILE:
            reason = (
                f"{path} has {size_text(size)}, over the limit of {size_text(LARGEST_TEXT_FILE)} "
                "for a table or annotation file"
            )
            raise SampleError("bad annotation", reason, "Split it.")
        data = storage.read(path)
        found = chardet.detect(data, max_bytes=len(data) or 1, include_encodings=_ENCODINGS)
        # Marks recur where files were joined, and DOS tools end a file with Ctrl-Z.
        return data.decode(found["encoding"] or "utf-8").replace("\ufeff", "").rstrip("\x1a\0")
    except OSError as error:
        reason = f"{path} cannot be read: {error.strerror}"
        raise SampleError("bad annotation", reason, "Check the path.") from error
    except UnicodeError as error:
        raise SampleError(
            "bad annotation", f"{path} is not text ({error})", "Save it as UTF-8."
        ) from error


def lines_of(text: str) -> list[str]:
    """Unlike `str.splitlines`, does not break at separators that may stand inside a value."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
