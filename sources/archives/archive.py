"""What every kind of archive comes down to: named members, and where their bytes lie."""

from __future__ import annotations

import dataclasses
import errno
import functools
from collections.abc import Iterable
from dataclasses import field
from typing import Any, BinaryIO, NamedTuple

import xxhash

from ...dataset.errors import SampleError, blaming, from_os_error
from ...dataset.units import size_text

_ALWAYS_ALLOWED = 1 << 30
_MOST_TIMES = 200
MOST_MEMBERS = 20_000_000


class ArchiveError(OSError):
    """An archive, or a member of one, cannot be read. `filename2` holds the remedy."""

    @classmethod
    def of(cls, fault: object, remedy: str = "Copy or download it again.") -> ArchiveError:
        return cls(
            errno.EINVAL, f"{' '.join(str(fault).split()):.300}".rstrip("."), "", None, remedy
        )

    def __str__(self) -> str:
        return str(self.strerror)

    def __reduce__(self) -> tuple[Any, ...]:
        return ArchiveError.of, (self.strerror, self.filename2)

    def as_reject(self) -> SampleError:
        return SampleError(
            "damaged archive",
            f"it cannot be read as an archive ({self})",
            self.filename2,
            retry=True,
        )


class Stored(NamedTuple):
    """A member. A link to nothing has the size -1. `packing` is for the archive's own reader."""

    size: int
    stamp: str
    offset: int
    packing: Any = None


@dataclasses.dataclass
class Archive:
    """The members' bytes lie in the archive's file or, if it has one, in its `spool`.

    A container also has its `rows`, pickled, since only the listing needs them.
    """

    members: dict[str, Stored] = field(default_factory=dict)
    spool: str | None = None
    rows: bytes = b""
    # Names that a tar has several times. The last stands, as when it is unpacked.
    repeated: set[str] = field(default_factory=set)

    @functools.cached_property
    def folders(self) -> dict[str, tuple[list[str], set[str]]]:
        """The names of the files and sub-folders in each."""
        found: dict[str, tuple[list[str], set[str]]] = {"": ([], set())}
        for path in self.members:
            folder, _, name = path.rpartition("/")
            if folder not in found:
                above = ""
                for step in folder.split("/"):
                    found[above][1].add(step)
                    above = f"{above}/{step}" if above else step
                    found.setdefault(above, ([], set()))
            found[folder][0].append(name)
        return found

    def add_links(self, links: Iterable[tuple[str, str]]) -> None:
        """Each name and its target's. A link is never followed out of the archive."""
        pending = dict(links)
        for name, target in pending.items():
            for _ in range(8):
                target = pending.get(target, target)
            if target in self.members or not any(
                each.startswith(f"{target}/") for each in self.members
            ):
                self.members[name] = self.members.get(target, Stored(-1, "", 0))
            elif not name.startswith(f"{target}/"):
                inside = [each for each in self.members if each.startswith(f"{target}/")]
                self.members |= {name + each[len(target) :]: self.members[each] for each in inside}
                check_expansion(0, len(self.members), 0)


def member_name(stored: str) -> str:
    """As unpacking would place it: without a root, and without steps up."""
    return "/".join(
        step for step in stored.replace("\\", "/").split("/") if step not in ("", ".", "..")
    )


def check_expansion(size: int, members: int, archive_size: int) -> None:
    if size > max(_ALWAYS_ALLOWED, _MOST_TIMES * archive_size):
        raise ArchiveError.of(
            f"its {size_text(archive_size)} expand to {size_text(size)} or more, over the "
            f"limit of {_MOST_TIMES} times its size",
            "If you trust it, unpack it, and convert that folder.",
        )
    if members > MOST_MEMBERS:
        raise ArchiveError.of(
            f"it has more members than the limit of {MOST_MEMBERS:,}", "Cut it into several."
        )


class Spool:
    """One temporary file that takes the members of an archive that can only be read in sequence."""

    def __init__(self, file: BinaryIO, archive_size: int) -> None:
        self.archive = Archive(spool=file.name)
        self._file, self._archive_size = file, archive_size

    def expect(self, size: int) -> None:
        check_expansion(self._file.tell() + size, len(self.archive.members), self._archive_size)

    def add(self, name: str, pieces: Iterable[bytes]) -> str:
        start, digest = self._file.tell(), xxhash.xxh3_64()
        for piece in pieces:
            self.expect(len(piece))
            digest.update(piece)
            try:
                with blaming(self._file.name):
                    self._file.write(piece)
            except OSError as error:
                raise from_os_error(error) from error
        self.archive.members[name] = Stored(self._file.tell() - start, digest.hexdigest(), start)
        return name
