"""Reads one file, or one row of it, with the decoder that its content calls for."""

from __future__ import annotations

import errno
import functools
import importlib
import io
import threading
from collections.abc import Callable, Mapping
from typing import IO, Any

from ..dataset.errors import MissingExtraError, SampleError, TensorshardError
from ..dataset.pixels import Array
from ..dataset.storage import is_remote
from .arrays.members import Member, count_rows, read_members
from .kinds import extension_of, kind_of
from .pictures.picture import Picture
from .sample import Part
from .source_file import HEAD_SIZE, Reading, SourceFile, corrupt, cut_short, unsupported

Decoded = Picture | Array | dict[str, Any]

# Named by module, so that a library is imported only when a file needs it.
_DECODERS = {
    "JPEG": "pictures.jpeg:read_jpeg",
    "PNG": "pictures.png:read_png",
    "TIFF": "pictures.tiff:read_tiff",
    "WebP": "pictures.eight_bit:read_webp",
    "BMP": "pictures.eight_bit:read_bmp",
    "GIF": "pictures.eight_bit:read_gif",
    "npy": "arrays.npy:read_npy",
    "NIfTI": "arrays.nifti:read_nifti",
    "DICOM": "arrays.dicom:read_dicom",
}
_CONTAINERS = {
    "npy": "arrays.npy:npy_members",
    "npz": "arrays.npy:npz_members",
    "HDF5": "arrays.hdf5:hdf5_members",
}
# Fetching a small object once beats one request for each row.
_FETCH_WHOLE = 256 << 20
_opening = threading.Lock()


def read_part(part: Part, reading: Reading, notes: set[str]) -> Decoded:
    """Raises SampleError for any fault of the file."""
    kind = None
    try:
        if part.row is not None:
            values = read_members(_row_source(part, reading), part.row, reading)
            return values.get("", values)  # type: ignore[no-any-return]
        file = SourceFile(part, reading, notes)
        kind = kind_of(file.head, part.path)
        if kind in _DECODERS:
            decoded: Decoded = _load(_DECODERS[kind])(file)
            return decoded
        if kind is None:
            raise _not_readable(file.head, part.path)
        with file.open() as stream:
            return read_members(_load(_CONTAINERS[kind])(stream, file.size, reading), None, reading)
    except Exception as error:
        raise explain(error, kind or "array") from error


def rows_in(part: Part, reading: Reading) -> int:
    try:
        return count_rows(_row_source(part, reading))
    except Exception as error:
        raise explain(error, "array") from error


def close_row_sources() -> None:
    _open_rows.cache_clear()


def explain(error: Exception, kind: str) -> Exception:
    """Decoders raise all sorts of errors on bad bytes. Only a fault of the job stays as it is."""
    if isinstance(error, MissingExtraError):
        reason, _, remedy = str(error).partition(". ")
        return SampleError("missing library", reason, remedy, retry=True)
    if isinstance(error, (SampleError, TensorshardError)):
        return error
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return TensorshardError(f"The temporary folder is full: {error}. Free space or set TMPDIR.")
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
        remedy = "Check the file and its permissions; the next run tries it again."
        return SampleError("unreadable", f"it cannot be read: {error.strerror}", remedy, retry=True)
    if isinstance(error, MemoryError):
        return SampleError("too large", "it does not fit in memory", "Use a larger machine.", True)
    said = str(error).lower()
    if isinstance(error, EOFError) or "truncated" in said or "less than expected" in said:
        return cut_short(kind)
    return corrupt(kind, error)


@functools.cache
def _load(name: str) -> Callable[..., Any]:
    module, _, function = name.partition(":")
    loaded: Callable[..., Any] = getattr(
        importlib.import_module(f".{module}", __package__), function
    )
    return loaded


def _not_readable(head: bytes, path: str) -> SampleError:
    if not head:
        return SampleError("empty", "the file is empty", "Copy or download it again, or remove it.")
    if head.lstrip()[:1] == b"<" or head.startswith(b"version https://git-lfs"):
        return SampleError(
            "corrupt", "it holds a web page or a Git LFS pointer, not data", "Download it again."
        )
    return unsupported(
        f"its content is not a supported format (the name says .{extension_of(path) or '?'})",
        f"Save it as one of {', '.join({**_DECODERS, **_CONTAINERS})}, or move it out.",
    )


def _row_source(part: Part, reading: Reading) -> Mapping[str, Member]:
    with _opening:
        return _open_rows(part.path, part.size, part.stamp, reading)


@functools.lru_cache(maxsize=32)
def _open_rows(path: str, size: int, _stamp: str, reading: Reading) -> Mapping[str, Member]:
    stream: IO[bytes]
    if is_remote(path) and size <= _FETCH_WHOLE:
        stream = io.BytesIO(reading.storage.read(path))
    else:
        stream = reading.storage.open(path)
    kind = kind_of(stream.read(HEAD_SIZE), path)
    if kind not in _CONTAINERS:
        stream.close()
        raise unsupported("--rows reads only .npy, .npz and HDF5 files", "Move the file out.")
    stream.seek(0)
    members: Mapping[str, Member] = _load(_CONTAINERS[kind])(stream, size, reading)
    return members
