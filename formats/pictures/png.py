"""PNG at its own depth. Pillow would narrow 16-bit colour and skip some checksums."""

from __future__ import annotations

import io
import logging
import struct
import zlib
from collections.abc import Sequence

import imagecodecs
import numpy as np
from isal import isal_zlib

from ...dataset.notes import Notes
from ...dataset.pixels import Array
from ..format import Format, starts_with
from ..input_file import InputFile, corrupt, cut_short
from .picture import FIRST_FRAME_ONLY, Picture, orientation_in, palette_of

_HEADER = struct.Struct(">8s4x4sIIBB")
_CHUNK = struct.Struct(">I4s")
_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER_END, _END = 33, b"\0\0\0\0IEND\xaeB`\x82"
_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}
_GREY, _PALETTE = 0, 3
# Where ImageMagick and exiv2 long kept EXIF.
_EXIF_AS_TEXT = b"Raw profile type exif\0"

# libpng warns of harmless things, such as interlacing or an old colour profile.
logging.getLogger("imagecodecs").setLevel(logging.ERROR)


def read_png(file: InputFile) -> Picture:
    if len(file.head) < _HEADER.size:
        raise cut_short("PNG")
    signature, first_chunk, width, height, depth, colours = _HEADER.unpack_from(file.head)
    if signature != _SIGNATURE or first_chunk != b"IHDR" or colours not in _CHANNELS:
        raise corrupt("PNG", "bad signature or header")
    file.check_pixels(width * height, _CHANNELS[colours], 2 if depth == 16 else 1)
    data = file.read()
    orientation = _scan_chunks(data, file.notes)
    pixels = imagecodecs.png_decode(data)
    if file.wants_indices and colours == _PALETTE:
        from PIL.PngImagePlugin import PngImageFile

        image = PngImageFile(io.BytesIO(data))
        return Picture(np.atleast_3d(np.asarray(image)), orientation, palette=palette_of(image))
    if file.wants_indices and colours == _GREY and depth < 8:
        pixels = np.atleast_3d(pixels)[..., 0] // (255 // (2**depth - 1))
    return Picture(pixels if pixels.ndim == 3 else pixels[..., None], orientation, False, data)


def _read_many(files: Sequence[bytes]) -> list[Array | None]:
    """Stacks small pictures into one PNG, since libpng is slow to start and to inflate."""
    start = files[0][:_HEADER_END]
    _, _, width, height, depth, colours = _HEADER.unpack_from(start)
    if depth != 8 or colours == _PALETTE or any(start[_HEADER.size : -4]):
        return [None] * len(files)
    line = 1 + width * _CHANNELS[colours]
    found = [_lines_in(data, start, height * line) for data in files]
    if not (whole := list(filter(None, found))):
        return [None] * len(files)
    # A line of zeros is what the filter of each first line expects above it.
    lines = bytes(line).join([b"", *whole])
    header = struct.pack(">II", width, (height + 1) * len(whole)) + start[24:-4]
    stack = (*_chunk(b"IHDR", header), *_chunk(b"IDAT", imagecodecs.deflate_encode(lines, level=0)))
    pixels = imagecodecs.png_decode(b"".join([_SIGNATURE, *stack, _END]))
    pictures = iter(pixels.reshape(len(whole), height + 1, width, -1)[:, 1:])
    return [next(pictures) if each else None for each in found]


def _lines_in(data: bytes, start: bytes, size: int) -> bytes:
    """Empty unless the file has this header, one sound chunk of pixels, and the end."""
    packed = data[_HEADER_END + _CHUNK.size : -4 - len(_END)]
    if data != b"".join([start, *_chunk(b"IDAT", packed), _END]):
        return b""
    inflater = isal_zlib.decompressobj()
    try:
        lines = inflater.decompress(packed, size + 1)
    except isal_zlib.error:
        return b""
    return lines if inflater.eof and len(lines) == size and not inflater.unused_data else b""


def _chunk(name: bytes, body: bytes) -> tuple[bytes, bytes, bytes]:
    checksum = isal_zlib.crc32(body, isal_zlib.crc32(name))
    return _CHUNK.pack(len(body), name), body, checksum.to_bytes(4, "big")


def _scan_chunks(data: bytes, notes: Notes) -> int:
    """The orientation. Also makes sure that the file runs to its end."""
    exif = xmp = b""
    position = len(_SIGNATURE)
    while position + 12 <= len(data):
        length, name = _CHUNK.unpack_from(data, position)
        end = position + 8 + length
        # libpng only warns of a damaged chunk that is not critical, such as tRNS, and skips it.
        if (
            name[0] & 32
            and end + 4 <= len(data)
            and zlib.crc32(data[position + 4 : end]) != int.from_bytes(data[end : end + 4], "big")
        ):
            raise corrupt("PNG", f"the checksum of its chunk {name!r} does not match")
        if name == b"IEND":
            return orientation_in(exif, xmp)
        if name == b"eXIf":
            exif = data[position + 8 : end]
        elif name in (b"tEXt", b"zTXt") and data.startswith(_EXIF_AS_TEXT, position + 8):
            exif = _exif_in_text(data)
        elif name == b"iTXt" and data.startswith(b"XML:com.adobe.xmp\0", position + 8):
            xmp = data[position + 8 : end]
        elif name == b"acTL":
            notes.add(FIRST_FRAME_ONLY)
        position += length + 12
    raise cut_short("PNG")


def _exif_in_text(data: bytes) -> bytes:
    from PIL.PngImagePlugin import PngImageFile

    try:
        return PngImageFile(io.BytesIO(data)).getexif().tobytes()
    except (ValueError, SyntaxError, struct.error):
        return b""


PNG = Format("PNG", ("png", "apng"), starts_with(b"\x89PNG"), read_png, decode_many=_read_many)
