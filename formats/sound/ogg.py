"""Ogg files. libsndfile skips a damaged page, and ends after the first of several streams."""

from __future__ import annotations

import struct
import zlib

from ...dataset.errors import SampleError
from ..input_file import corrupt, cut_short, unsupported
from .layout import SAVE_AGAIN, Bytes, Section

_PAGE = struct.Struct("<4sxBqIIIB")
_FIRST, _LAST = 2, 4
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def is_ogg(head: bytes) -> bool:
    return head.startswith(b"OggS")


def ogg_sections(data: Bytes, start: int) -> list[Section]:
    """One for each stream of a chain."""
    sections: list[Section] = []
    position, expected = start, None
    while expected or data.at(position, 4) == b"OggS" or position < data.before_tags():
        if position == data.size:
            raise SampleError(
                "cut short",
                "the Ogg file lacks its last page, so it is cut short or was never closed",
                f"Copy it again or, if its recorder left it so, save it with {SAVE_AGAIN}.",
            )
        page, flags, stream, number = _page_at(data, position)
        if flags & _FIRST:
            if expected or not page[27 + page[26] :].startswith((b"\1vorbis", b"OpusHead")):
                raise unsupported(
                    "the Ogg file holds something other than one stream of Vorbis or Opus sound",
                    f"Save its sound with {SAVE_AGAIN}.",
                )
            start = position
        elif (stream, number) != expected:
            raise corrupt("Ogg", "a page is missing")
        position, expected = position + len(page), (stream, number + 1)
        if flags & _LAST:
            sections.append(Section(start, position))
            expected = None
    return sections


def _page_at(data: Bytes, position: int) -> tuple[bytes, int, int, int]:
    """Its bytes, its flags, its stream and its number in that."""
    if len(head := data.at(position, _PAGE.size)) < _PAGE.size:
        raise cut_short("Ogg")
    magic, flags, _, stream, number, checksum, count = _PAGE.unpack(head)
    if magic != b"OggS":
        raise corrupt("Ogg", f"no page starts at byte {position:,}")
    lengths = data.at(position + _PAGE.size, count)
    if position + _PAGE.size + count + sum(lengths) > data.size:
        raise cut_short("Ogg")
    page = head[:22] + bytes(4) + head[26:] + lengths
    page += data.at(position + len(page), sum(lengths))
    if _checksum(page) != checksum:
        raise corrupt("Ogg", f"the page at byte {position:,} fails its checksum")
    return page, flags, stream, number


def _checksum(page: bytes) -> int:
    """It is zlib's with the bits in the other order, and with none inverted."""
    mirrored = zlib.crc32(page.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int.from_bytes(mirrored.to_bytes(4, "little").translate(_MIRRORED))
