"""Windows bitmaps."""

from __future__ import annotations

from ..format import Format
from ..input_file import InputFile
from .picture import Picture
from .pillow import read_with_pillow

_HEADER_SIZES = (12, 16, 40, 52, 56, 64, 108, 124)


def _is_bmp(head: bytes, _name: str) -> bool:
    return head.startswith(b"BM") and int.from_bytes(head[14:18], "little") in _HEADER_SIZES


def read_bmp(file: InputFile) -> Picture:
    from PIL.BmpImagePlugin import BmpImageFile

    return read_with_pillow(file, BmpImageFile)


BMP = Format("BMP", ("bmp", "dib"), _is_bmp, read_bmp)
