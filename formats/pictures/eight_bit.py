"""WebP, BMP and GIF, which never hold more than the 8 bits that Pillow keeps."""

from __future__ import annotations

import io
import struct

import numpy as np
from PIL import BmpImagePlugin, GifImagePlugin, ImageFile, WebPImagePlugin

from ..source_file import SourceFile, cut_short
from .picture import FIRST_FRAME_ONLY, Picture, exif_orientation


def read_webp(file: SourceFile) -> Picture:
    # Pillow allocates the canvas when it opens a WebP, so the size is read here.
    head = file.head
    if len(head) < 30 or int.from_bytes(head[4:8], "little") + 8 > file.size:
        raise cut_short("WebP")
    if head[12:16] == b"VP8X":
        width, height = (int.from_bytes(head[at : at + 3], "little") + 1 for at in (24, 27))
    elif head[12:16] == b"VP8L":
        bits = int.from_bytes(head[21:25], "little")
        width, height = (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    else:
        width, height = (size & 0x3FFF for size in struct.unpack_from("<HH", head, 26))
    file.reading.check_size(width * height * 3)
    return _read(file, WebPImagePlugin.WebPImageFile)


def read_bmp(file: SourceFile) -> Picture:
    return _read(file, BmpImagePlugin.BmpImageFile)


def read_gif(file: SourceFile) -> Picture:
    width, height = struct.unpack_from("<HH", file.head, 6)
    file.reading.check_size(width * height * 3)
    return _read(file, GifImagePlugin.GifImageFile)


def _read(file: SourceFile, decoder: type[ImageFile.ImageFile]) -> Picture:
    image = decoder(io.BytesIO(file.read()))
    file.reading.check_size(image.width * image.height * (1 if image.mode in ("1", "L") else 3))
    if getattr(image, "is_animated", False):
        file.notes.add(FIRST_FRAME_ONLY)
    if file.part.role == "mask" and image.mode in ("1", "P"):
        pixels = (np.asarray(image) != 0 if image.mode == "1" else np.asarray(image)).astype(
            np.uint8
        )
    else:
        mode = "L" if image.mode in ("1", "L") else "RGB"
        pixels = np.asarray(image.convert(mode + "A" if image.has_transparency_data else mode))
    exif = image.info.get("exif")
    return Picture(np.atleast_3d(pixels), exif_orientation(exif) if exif else 1)
