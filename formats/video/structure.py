"""Checks the lengths and checksums that a container states, of which FFmpeg passes over most."""

from __future__ import annotations

import struct
from typing import BinaryIO

from isal import isal_zlib

from ..headway import note_headway
from ..input_file import corrupt, cut_short

_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675
_CRC_ELEMENT = b"\xbf\x84"
_PIECE = 1 << 20
_HOLE = bytes(8)


def check_boxes(file: BinaryIO, size: int, name: str) -> None:
    """For MP4 and MOV. Some cameras append bytes that are no box."""
    seen, start = [], 0
    while start + 8 <= size:
        file.seek(start)
        length, kind, long_length = struct.unpack(">I4sQ", file.read(16).ljust(16))
        length = {0: size - start, 1: long_length}.get(length, length)
        if start + length > size and kind in (b"mdat", b"moov", b"moof"):
            raise cut_short(name)
        if length < 8:
            break
        seen.append(kind)
        start += length
        note_headway()
    if b"moov" not in seen or seen[-1] == b"moof":
        raise cut_short(name)


def check_chunks(file: BinaryIO, size: int, name: str) -> None:
    """For AVI. One that was written to a pipe states no length."""
    start = 0
    while start + 8 <= size:
        file.seek(start)
        kind, length = struct.unpack("<4sI", file.read(8))
        if kind != b"RIFF" or length in (0, 0xFFFF_FFFF):
            return
        # Some writers count the header too.
        if start + length > size:
            raise cut_short(name)
        start += 8 + length + length % 2


def check_elements(file: BinaryIO, size: int, name: str) -> None:
    """For Matroska and WebM. In a live recording, the segment and its clusters state no length."""
    start, end = 0, size
    while start < end:
        file.seek(start)
        head = file.read(24).ljust(24, b"\xff")
        id_size = 9 - head[0].bit_length()
        length_size = 9 - head[id_size].bit_length()
        if id_size > 4 or length_size > 8:
            raise corrupt(name, f"no element starts at byte {start}")
        kind, inside = int.from_bytes(head[:id_size]), id_size + length_size
        unknown = (1 << 7 * length_size) - 1
        length = int.from_bytes(head[id_size:inside]) & unknown
        start += inside
        if start > size or (length != unknown and start + length > size):
            raise cut_short(name)
        if length == unknown:
            continue
        if kind == _SEGMENT:
            end = start + length
            continue
        if kind == _CLUSTER and head.startswith(_CRC_ELEMENT, inside):
            stated = int.from_bytes(head[inside + 2 : inside + 6], "little")
            if _crc(file, start + 6, start + length) != stated:
                raise corrupt(name, f"the checksum at byte {start} does not match")
        start += length
        note_headway()


def _crc(file: BinaryIO, start: int, end: int) -> int:
    file.seek(start)
    crc = 0
    for position in range(start, end, _PIECE):
        crc = isal_zlib.crc32(file.read(min(_PIECE, end - position)), crc)
    return crc


def has_hole(packet: bytes, codec: str) -> bool:
    """Whether zeros have replaced a part of a slice, as after a failed download or disk.

    H.264 and HEVC escape every run of zeros, but their decoders may take one for a picture.
    """
    if codec not in ("h264", "hevc") or _HOLE not in packet:
        return False
    start = 0
    while start + 4 < len(packet):
        end = start + 4 + int.from_bytes(packet[start : start + 4])
        kind = packet[start + 4]
        is_slice = 1 <= kind & 31 <= 5 if codec == "h264" else kind >> 1 < 32
        if is_slice and _HOLE in packet[start + 4 : end].rstrip(b"\0"):
            return True
        if end == start + 4:
            break
        start = end
    return False
