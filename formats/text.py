"""Reads text files in the encodings that editors and spreadsheets save."""

from __future__ import annotations

import dataclasses
import re
from dataclasses import field

import chardet

from ..dataset.errors import DataError, SampleError
from ..dataset.storage import Storage
from ..dataset.units import size_text

# A table or annotation file is parsed in one task's memory.
LARGEST_TEXT_FILE = 2_000_000_000
_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be cp1252".split()


@dataclasses.dataclass
class TextReader:
    """Reads in the stated `encoding`, or else in the one found.

    `guessed` gathers doubtful paths.
    """

    storage: Storage
    encoding: str | None = None
    guessed: list[str] = field(default_factory=list)

    def whole(self, path: str, size: int | None = None) -> str:
        """For a file that the whole run depends on. Raises DataError."""
        try:
            return self.decode(read_bytes(self.storage, path, size), path)
        except SampleError as error:
            raise DataError(str(error)) from error

    def decode(self, data: bytes, path: str) -> str:
        """Raises SampleError."""
        found = (
            self.encoding
            or chardet.detect(data, max_bytes=len(data) or 1, include_encodings=_ENCODINGS)[
                "encoding"
            ]
        )
        try:
            text = data.decode(found or "utf-8")
        except UnicodeError as error:
            remedy = "Name its encoding with --encoding, or save it as UTF-8."
            raise SampleError("bad annotation", f"{path} is not text ({error})", remedy) from error
        if not (self.encoding or text.isascii() or str(found).lower().startswith("utf")):
            self.guessed.append(path)
        # Marks recur where files were joined, and DOS tools end a file with Ctrl-Z.
        return text.replace("\ufeff", "").rstrip("\x1a\0")


def read_text(storage: Storage, path: str) -> str:
    return TextReader(storage).whole(path)


def read_bytes(storage: Storage, path: str, size: int | None = None) -> bytes:
    """A table or annotation file. Raises SampleError."""
    try:
        size = storage.stat(path).size if size is None else size
        if size > LARGEST_TEXT_FILE:
            reason = (
                f"{path} has {size_text(size)}, over the limit of {size_text(LARGEST_TEXT_FILE)} "
                "for a table or annotation file"
            )
            raise SampleError("bad annotation", reason, "Split it.")
        return storage.read(path)
    except OSError as error:
        reason = f"{path} cannot be read: {error.strerror}"
        raise SampleError("bad annotation", reason, "Check the path.") from error


def is_writable_text(text: str) -> bool:
    """False for half of a surrogate pair, as where an emoji was cut in two."""
    return text.isascii() or not re.search("[\ud800-\udfff]", text)


def lines_of(text: str) -> list[str]:
    """Unlike `str.splitlines`, does not break at separators that may stand inside a value."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
