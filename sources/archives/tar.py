"""Tar files. A plain one is read in place, and a compressed one once, in sequence, into a spool."""

from __future__ import annotations

import bz2
import lzma
import posixpath
import tarfile
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from isal import igzip

from .archive import Archive, ArchiveError, Spool, Stored, check_expansion, member_name

_COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b\x08": igzip.open,
    b"BZh": bz2.open,
    b"\xfd7z": lzma.open,
}
_PIECE = 1 << 20


def decompressed(stream: BinaryIO) -> Any:
    """The stream itself if it is not compressed."""
    opener = _COMPRESSIONS.get(stream.read(3))
    stream.seek(0)
    return opener(stream) if opener else stream


def index_tar(file: BinaryIO, size: int, stamp: str, spool: Spool) -> Archive:
    """A plain tar has no checksums, so its members share its `stamp`."""
    stream = decompressed(file)
    archive, links = Archive() if stream is file else spool.archive, []
    tar = tarfile.TarFile(fileobj=stream)
    while entry := tar.next():
        tar.members.clear()  # type: ignore[attr-defined]
        name = member_name(entry.name)
        if name in archive.members:
            archive.repeated.add(name)
        if stream is not file:
            spool.expect(entry.size)
        check_expansion(tar.offset, len(archive.members), size)
        if entry.issym():
            links.append(
                (name, posixpath.normpath(posixpath.join(posixpath.dirname(name), entry.linkname)))
            )
        elif entry.islnk():
            links.append((name, member_name(entry.linkname)))
        elif entry.issparse():
            raise ArchiveError.of(
                f"its member {name} is a sparse file", "Unpack it, and convert that folder."
            )
        elif entry.isreg() and name and stream is file:
            archive.members[name] = Stored(entry.size, stamp, entry.offset_data)
        elif entry.isreg() and name:
            spool.add(name, _pieces(stream, entry.size))
    _check_end(stream, tar.offset, size)
    archive.add_links(links)
    return archive


def _pieces(stream: Any, size: int) -> Iterator[bytes]:
    while size:
        if not (piece := stream.read(min(size, _PIECE))):
            raise EOFError("it is cut short")
        size -= len(piece)
        yield piece


def _check_end(stream: Any, last_header: int, size: int) -> None:
    """`tarfile` takes a damaged or missing header for the end.

    Reading on also checks gzip's CRC.
    """
    block = stream.tell() - last_header
    rest = 0
    while piece := stream.read(_PIECE):
        check_expansion(rest := rest + len(piece), 0, size)
        if piece.strip(b"\0"):
            raise ArchiveError.of("a header in it is damaged, or several tars were joined")
    if block + rest < 2 * tarfile.BLOCKSIZE:
        raise ArchiveError.of("it is cut short")
