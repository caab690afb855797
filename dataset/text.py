"""Reads text files in the encodings that editors and spreadsheets save."""

from __future__ import annotations

import codecs

from .errors import DataError
from .storage import Storage
from .units import size_text

# A table or annotation file is parsed in one task's memory.
LARGEST_TEXT_FILE = 2_000_000_000

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(storage: Storage, path: str, size: int | None = None) -> str:
    try:
        size = storage.stat(path).size if size is None else size
        if size > LARGEST_TEXT_FILE:
            raise DataError(
                f"{path} has {size_text(size)}, over the limit of {size_text(LARGEST_TEXT_FILE)} "
                "for a table or annotation file. Split it."
            )
        return decode_text(storage.read(path))
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise DataError(f"{path} is not text ({error}). Save it as UTF-8.") from error


def decode_text(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32 with or without a mark; failing those, Windows-1252."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    start = data[:200]
    if encoding is None and start.count(0) > len(start) // 4:
        encoding = "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError:
        if encoding:
            raise
        text = data.decode("cp1252")
    # Marks recur where files were joined, and DOS tools end a file with Ctrl-Z.
    return text.replace("\ufeff", "").rstrip("\x1a\0")


def lines_of(text: str) -> list[str]:
    """Unlike `str.splitlines`, does not break at separators that may stand inside a value."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
