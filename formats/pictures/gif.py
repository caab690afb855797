"""GIF."""

from __future__ import annotations

import struct

from ..format import Format, starts_with
from ..input_file import InputFile
from .picture import Picture
from .pillow import read_with_pillow


def read_gif(file: InputFile) -> Picture:
    from PIL.GifImagePlugin import GifImageFile

    width, height = struct.unpack_from("<HH", file.head, 6)
    file.reading.check_size(width * height * 3)
    return read_with_pillow(file, GifImageFile)


GIF = Format("GIF", ("gif",), starts_with(b"GIF87a", b"GIF89a"), read_gif)
