"""Where the sound lies in a file, between its tags."""

from __future__ import annotations

import io
import struct
from typing import BinaryIO, NamedTuple

from ...dataset.errors import SampleError
from ..input_file import unsupported

SAVE_AGAIN = "`ffmpeg -i FILE NEW.flac`"


class Section(NamedTuple):
    """A stream as libsndfile gets it: `header`, the file from `start` to `end`, and `zeros`.

    Most files have one. `samples` is its length for each channel, where libsndfile would miscount.
    """

    start: int
    end: int
    header: bytes = b""
    zeros: int = 0
    samples: int | None = None


class Bytes:
    """An open file, read by position."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size = file.seek(0, io.SEEK_END)

    def at(self, position: int, length: int) -> bytes:
        if not 0 <= position < self.size or length <= 0:
            return b""
        self._file.seek(position)
        return self._file.read(min(length, self.size - position))

    def after_tags(self, position: int = 0) -> int:
        """Past the ID3v2 tags that start there, which may hold a cover's picture."""
        while len(tag := self.at(position, 10)) == 10 and is_id3(tag):
            size = tag[6] << 21 | tag[7] << 14 | tag[8] << 7 | tag[9]
            has_footer = tag[3] == 4 and bool(tag[5] & 0x10)
            position += 10 + size + 10 * has_footer
        return position

    def before_tags(self) -> int:
        """Where the ID3v1, APE and Lyrics3 tags at the file's end begin."""
        end = self.size
        while 0 < (size := self._tag_ending_at(end)) <= end:
            end -= size
        return end

    def _tag_ending_at(self, end: int) -> int:
        if (footer := self.at(end - 32, 32)).startswith(b"APETAGEX"):
            size, _, flags = struct.unpack_from("<III", footer, 12)
            return int(size + 32 * (flags >> 31))
        if footer.endswith(b"LYRICS200") and footer[-15:-9].isdigit():
            return int(footer[-15:-9]) + 15
        return 128 if self.at(end - 128, 3) == b"TAG" else 0


def is_id3(head: bytes) -> bool:
    return head[:4] in (b"ID3\2", b"ID3\3", b"ID3\4") and head[6:10].isascii()


def no_sound() -> SampleError:
    return SampleError("empty", "it holds no sound", "Record or copy it again, or remove it.")


def changes_midway() -> SampleError:
    return unsupported(
        "its sample rate or its channels change midway", f"Save it again with {SAVE_AGAIN}."
    )
