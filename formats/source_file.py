"""An input file as a decoder sees it, and the faults that decoders share."""

from __future__ import annotations

import dataclasses
import io
from typing import BinaryIO

from ..dataset.errors import SampleError
from ..dataset.storage import Storage
from ..dataset.units import size_text
from .options import RecordOptions
from .sample import Part

HEAD_SIZE = 4096
# A larger file has its header checked before the rest is read.
_READ_AT_ONCE = 32 << 20


@dataclasses.dataclass(frozen=True)
class Reading:
    """All that decoding a sample depends on."""

    options: RecordOptions = dataclasses.field(default_factory=RecordOptions)
    storage: Storage = dataclasses.field(default_factory=Storage)
    max_record_size: int = 1 << 30

    def check_size(self, size: int, what: str = "its header claims") -> None:
        if size > self.max_record_size:
            raise SampleError(
                "too large",
                f"{what} {size_text(size)}, over the size limit of "
                f"{size_text(self.max_record_size)}",
                "Raise --max-record-size, or store the rows of a big array with --rows.",
                retry=True,
            )


class SourceFile:
    """Decoders add to `notes` what they did that the user should see counted."""

    def __init__(self, part: Part, reading: Reading, notes: set[str]) -> None:
        self.part = part
        self.reading = reading
        self.notes = notes
        self._data: bytes | None = None
        if part.size <= _READ_AT_ONCE:
            self._data = self.head = reading.storage.read(part.path)
        else:
            with self.open() as file:
                self.head = file.read(HEAD_SIZE)

    @property
    def size(self) -> int:
        return self.part.size if self._data is None else len(self._data)

    def read(self) -> bytes:
        if self._data is None:
            self.reading.check_size(self.part.size, "the file has")
            self._data = self.reading.storage.read(self.part.path)
        return self._data

    def open(self) -> BinaryIO:
        if self._data is None:
            return self.reading.storage.open(self.part.path)
        return io.BytesIO(self._data)


def cut_short(kind: str) -> SampleError:
    return SampleError(
        "cut short", f"the {kind} file is cut short (truncated)", "Copy or download it again."
    )


def corrupt(kind: str, detail: object) -> SampleError:
    said = " ".join(str(detail).split())[:200].rstrip(".") or type(detail).__name__
    return SampleError(
        "corrupt", f"the {kind} file is corrupt ({said})", "Copy or export it again, or remove it."
    )


def unsupported(reason: str, remedy: str) -> SampleError:
    return SampleError("unsupported kind", reason, remedy)
