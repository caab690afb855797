"""Runs libsndfile on one section of a file, and raises the faults that it would pass over."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import tempfile
import threading
from collections.abc import Iterator
from typing import Any

from ...dataset.errors import import_extra
from ...dataset.pixels import Array
from ..input_file import corrupt, unsupported
from .layout import SAVE_AGAIN, Bytes, Section

# What libsndfile gives for a length that it does not know.
_UNKNOWN = (1 << 63) - 1
_BLOCK = 1 << 16
_MPG123_LINE = re.compile(rb"(?m)^\n?(?:\[[^\]\n]*libmpg123/[^\]\n]*\] |Note: |Warning: Xing).*\n?")
_stderr_lock = threading.Lock()


class Decoder:
    """It never gets a file's name, so it cannot open another."""

    def __init__(self, data: Bytes, section: Section, format_name: str) -> None:
        self._view, self._name = _View(data, section), format_name
        self._is_mpeg = self._view.bytes_at(0, 1) == b"\xff"
        with self._checked():
            self._file = _forward_file()(self._view)
        self.rate: int = self._file.samplerate
        self.channels: int = self._file.channels
        self.is_float: bool = self._file.subtype in ("FLOAT", "DOUBLE")
        # Other codecs give slightly different values after a jump.
        self.seeks_exactly: bool = self.is_float or self._file.subtype.startswith("PCM")
        self.stated: int | None = None if self._file.frames == _UNKNOWN else self._file.frames

    def read(self, count: int) -> Array:
        with self._checked():
            block: Array = self._file.read(count, "float32", always_2d=True)
        return block

    def seek(self, sample: int) -> None:
        with self._checked():
            self._file.seek(sample)

    def count_rest(self) -> int:
        return sum(iter(lambda: len(self.read(_BLOCK)), 0))

    @contextlib.contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            with _catching_complaints() if self._is_mpeg else contextlib.nullcontext():
                yield
        except RuntimeError as error:
            said = getattr(error, "error_string", str(error)).removeprefix("Error : ")
            if "unimplemented" in said:
                reason = f"the {self._name} file has an encoding that cannot be read"
                raise unsupported(reason, f"Save it again with {SAVE_AGAIN}.") from error
            raise corrupt(self._name, said) from error
        finally:
            if self._view.error:
                raise self._view.error


@functools.cache
def _forward_file() -> Any:
    """soundfile seeks after each read of a seekable file, which garbles MP3 frames."""
    soundfile = import_extra("soundfile", "media")
    return type("ForwardFile", (soundfile.SoundFile,), {"seekable": lambda _: False})


class _View:
    """An error cannot pass through libsndfile, and would look like the file's end. It is kept."""

    def __init__(self, data: Bytes, section: Section) -> None:
        self._data, self._section, self._position = data, section, 0
        self._size = len(section.header) + section.end - section.start + section.zeros
        self.error: BaseException | None = None

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> None:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)

    def bytes_at(self, position: int, length: int) -> bytes:
        start, end, header, _, _ = self._section
        length = max(min(length, self._size - position), 0)
        found = header[position : position + length]
        start += position + len(found) - len(header)
        wanted = max(min(length - len(found), end - start), 0)
        if len(read := self._data.at(start, wanted)) < wanted:
            raise EOFError
        return (found + read).ljust(length, b"\0")

    def readinto(self, buffer: Any) -> int:
        try:
            found = self.bytes_at(self._position, len(buffer))
        except BaseException as error:
            self.error = error
            return 0
        buffer[: len(found)] = found
        self._position += len(found)
        return len(found)


@contextlib.contextmanager
def _catching_complaints() -> Iterator[None]:
    """mpg123 tells of a frame that it cannot decode only on stderr. Other lines are passed on."""
    with _stderr_lock, tempfile.TemporaryFile(buffering=0) as caught:
        stderr = os.dup(2)
        try:
            os.dup2(caught.fileno(), 2)
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            caught.seek(0)
            text = caught.read()
            if others := _MPG123_LINE.sub(b"", text).strip():
                os.write(2, others + b"\n")
    if any(b"error: " in line for line in _MPG123_LINE.findall(text)):
        raise corrupt("MP3", "a frame cannot be decoded")
