"""What a format tells the rest of the code."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from ..dataset.pixels import Array
from .arrays.members import Member, OpenFile
from .input_file import InputFile
from .pictures.picture import Frame, Picture
from .pieces import Pieces
from .quantity import Volume
from .windowed import Windowed

Decoded = Picture | Frame | Volume | Windowed | Array | dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Format:
    """`recognises` takes a file's first bytes and its name, which settles what they leave open.

    `decode` must call `file.reading.check_size` before it allocates the values. A format of
    named arrays has `members` in its place or, to be read by row, as well. `extra` installs its
    library. A format's file imports that library inside `decode`, so listing stays light. One that
    `is_folder` is told by its extension, and opens the files below its path itself.

    A format with `data_file` may keep its values beside a header, which has its last extension.
    That function finds the file's name in the header. The two then count as one file.

    A file of several frames is decoded to `Pieces`, and gives the records KEY#0, KEY#1.

    One that `is_media` is read only if `Options.reads_media`, so that a stray video among photos
    is a reject, and not thousands of records.

    `decode_many` takes the contents of small files, of which `decode` has read the first. It gives
    the array of each that differs from the first in nothing but its values, and None for others.
    """

    name: str
    extensions: tuple[str, ...]
    recognises: Callable[[bytes, str], bool]
    decode: Callable[[InputFile], Decoded | Pieces[Decoded]] | None = None
    members: Callable[[OpenFile], dict[str, Member]] | None = None
    extra: str | None = None
    is_folder: bool = False
    is_media: bool = False
    decode_many: Callable[[Sequence[bytes]], list[Array | None]] | None = None
    data_file: Callable[[bytes], str | None] | None = None


def starts_with(*magic: bytes) -> Callable[[bytes, str], bool]:
    return lambda head, _: head.startswith(magic)


def has_brand(*brands: bytes) -> Callable[[bytes, str], bool]:
    """For ISO base media files, whose first box lists the kinds that they belong to."""

    def recognises(head: bytes, _name: str) -> bool:
        listed = head[8 : int.from_bytes(head[:4], "big")] if head[4:8] == b"ftyp" else b""
        return any(brand in listed for brand in brands)

    return recognises
