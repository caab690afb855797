"""JPEG, decoded strictly: libjpeg would fill a damaged part with grey and only warn."""

from __future__ import annotations

import contextlib
import io
import re
import struct
from functools import partial
from typing import NamedTuple

import numpy as np
import simplejpeg

from ...dataset.measures import SKETCH
from ...dataset.notes import Notes
from ...dataset.pixels import Array
from ..format import Format, starts_with
from ..input_file import InputFile, corrupt, cut_short
from .picture import FIRST_FRAME_ONLY, Picture, orientation_in
from .reduction import SHORTEST_SIDE, Glimpse, read_reduced

_STRAY_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(..)")
# The decoder reads a few bytes ahead, and some cameras leave a few more.
_HARMLESS_STRAY_BYTES = 16
_START_OF_SCAN, _QUANTIZATION, _RESTART_INTERVAL, _APP1, _APP2 = 0xDA, 0xDB, 0xDD, 0xE1, 0xE2
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
# Baseline, extended and progressive, at 8 bits; also with arithmetic coding.
_KNOWN_TO_TENSORFLOW = frozenset(bytes([marker, 8]) for marker in (0xC0, 0xC1, 0xC2, 0xC9, 0xCA))
_SEQUENTIAL = (b"\xc0\x08", b"\xc1\x08")
# In the rare others, the colours are reduced in ways that the estimate does not cover.
_USUAL_SAMPLINGS = ("Gray", "444", "422", "420")
# Restart markers are numbered, and after this one they begin again.
_LAST_RESTART = b"\xff\xd7"
_GLIMPSES, _GLIMPSE_SIZE, _GLIMPSE_BYTES, _OUT_OF_STEP = 16, (8, 768), 16384, 512


class _Header(NamedTuple):
    """`process` is the frame's marker and precision. It also says where some fields lie."""

    orientation: int
    process: bytes
    size_at: int
    scan_at: int
    has_restarts: bool
    tables: list[range]


def read_jpeg(file: InputFile) -> Picture:
    data = file.read()
    header, options = _scan_metadata(data, file.notes), file.options
    orientation = header.orientation
    encoded = data if header.process in _KNOWN_TO_TENSORFLOW else None
    stays_encoded = (
        encoded and options.store == "encoded" and not (options.dtype or file.wants_indices)
    )
    try:
        height, width, colours, sampling = simplejpeg.decode_jpeg_header(data)
        file.check_pixels(height * width, 1 if colours == "Gray" else 3)
        if colours in ("CMYK", "YCCK"):
            pixels = _read_cmyk(file)
        elif stays_encoded:
            # At a smaller size, libjpeg still reads every coefficient, and complains alike.
            side = SHORTEST_SIDE if SKETCH.is_wanted(options) else 1
            preview = simplejpeg.decode_jpeg(data, "GRAY", min_height=side, min_width=side)
            pixels = np.zeros((height, width, 1 if colours == "Gray" else 3), np.uint8)
            return Picture(pixels, orientation, encoded=encoded, preview=preview, is_lossy=True)
        else:
            decode = partial(_decode, data, (height, width), colours)
            if encoded:
                glimpse = partial(_glimpse, data, header, sampling)
                picture = read_reduced(file, (height, width), orientation, decode, glimpse)
                return picture._replace(encoded=encoded, is_lossy=True)
            pixels = decode(1)
    except ValueError as error:
        _raise_if_damaged(str(error), data)
        pixels = _read_leniently(file)
    return Picture(pixels, orientation, encoded=encoded, is_lossy=bool(encoded))


def _decode(data: bytes, size: tuple[int, int], colours: str, factor: int) -> Array:
    # A smallest size of 0 asks for the whole picture.
    rows, columns = (-(-side // factor) if factor > 1 else 0 for side in size)
    model = "GRAY" if colours == "Gray" else "RGB"
    return np.asarray(simplejpeg.decode_jpeg(data, model, min_height=rows, min_width=columns))


def _glimpse(data: bytes, header: _Header, sampling: str) -> Glimpse | None:
    """Strips from all over the picture, each decoded as a small JPEG of its own.

    Huffman codes fall into step wherever one begins to read. Only the blocks' averages are then
    off, and would clip the detail, so they are multiplied by zero.
    """
    _, process, size_at, scan_at, has_restarts, tables = header
    if process not in _SEQUENTIAL or sampling not in _USUAL_SAMPLINGS:
        return None
    start = scan_at + 2 + int.from_bytes(data[scan_at + 2 : scan_at + 4], "big")
    own_size = struct.pack(">2H", *_GLIMPSE_SIZE)
    head = bytearray(data[:size_at] + own_size + data[size_at + 4 : start])
    for segment in tables:
        at = segment.start
        while at < min(segment.stop, scan_at):
            width = 2 if head[at] >> 4 else 1
            head[at + 1 : at + 1 + width] = bytes(width)
            at += 1 + 64 * width
    strips = []
    for number in range(_GLIMPSES):
        at = start + (len(data) - start) * number // _GLIMPSES
        if has_restarts and (at := data.find(_LAST_RESTART, at) + len(_LAST_RESTART)) < start:
            break
        piece = head + data[at : at + _GLIMPSE_BYTES] + b"\xff\xd9"
        # What follows the picture in its file need not be a JPEG.
        with contextlib.suppress(ValueError):
            strip = simplejpeg.decode_jpeg(piece, "RGB", strict=False)
            strips.append(strip[:, _OUT_OF_STEP:])
    return Glimpse(np.stack(strips), sampling == "422") if strips else None


def _read_cmyk(file: InputFile) -> Array:
    file.notes.add("CMYK made RGB")
    # Only for its checks: Pillow knows which CMYK files are stored inverted.
    simplejpeg.decode_jpeg(file.read(), "CMYK")
    return _read_leniently(file)


def _raise_if_damaged(complaint: str, data: bytes) -> None:
    """Lets pass the complaints that concern metadata or unusual sampling, not the pixels."""
    if "premature end" in complaint.lower():
        raise cut_short("JPEG")
    if stray := _STRAY_BYTES.search(complaint):
        count, after_pixels = int(stray[1]), 0xD0 <= int(stray[2], 16) <= 0xD9
        is_padding = bytes(min(count, 64)) + b"\xff\xd9" in data
        if after_pixels and count > _HARMLESS_STRAY_BYTES and not is_padding:
            raise corrupt("JPEG", complaint)
    elif complaint.startswith("Corrupt JPEG data") and "ICC" not in complaint:
        raise corrupt("JPEG", complaint)


def _read_leniently(file: InputFile) -> Array:
    from PIL.JpegImagePlugin import JpegImageFile

    if b"\xff\xd9" not in file.read():
        raise cut_short("JPEG")
    image = JpegImageFile(io.BytesIO(file.read()))
    file.check_pixels(image.height * image.width, len(image.mode))
    return np.atleast_3d(np.asarray(image.convert("L" if image.mode == "L" else "RGB")))


def _scan_metadata(data: bytes, notes: Notes) -> _Header:
    exif, xmp, process = b"", b"", b""
    position, size_at, has_restarts = 2, 0, False
    tables = []
    while 0 <= (position := data.find(b"\xff", position)) < len(data) - 4:
        marker = data[position + 1]
        if marker == _START_OF_SCAN:
            break
        if marker in (0x00, 0xFF):
            position += 1
            continue
        start = position + 4
        position += 2 + int.from_bytes(data[position + 2 : start], "big")
        if marker == _APP1 and data.startswith(b"Exif\0", start):
            exif = exif or data[start:position]
        elif marker == _APP1 and data.startswith(b"http://ns.adobe.com/xap/1.0/\0", start):
            xmp = xmp or data[start:position]
        elif marker == _APP2 and data.startswith(b"MPF\0", start):
            notes.add(FIRST_FRAME_ONLY)
        elif marker == _QUANTIZATION:
            tables.append(range(start, position))
        elif marker == _RESTART_INTERVAL:
            has_restarts = any(data[start:position])
        elif marker in _FRAMES:
            process, size_at = bytes([marker, data[start]]), start + 1
    return _Header(orientation_in(exif, xmp), process, size_at, position, has_restarts, tables)


JPEG = Format(
    "JPEG", ("jpg", "jpeg", "jpe", "jfif", "mpo"), starts_with(b"\xff\xd8\xff"), read_jpeg
)
