"""HDF5. Nothing that lives in another file is ever opened."""

from __future__ import annotations

import functools
import posixpath
from typing import IO, Any

import numpy as np

from ...dataset.errors import SampleError, import_extra
from ...dataset.pixels import Array
from ..format import Format
from ..input_file import Reading, unsupported
from .members import Member, choose

# Rows are read in hash order, so a compressed chunk is worth keeping once it is unpacked.
_CHUNK_CACHE = {"rdcc_nbytes": 256 << 20, "rdcc_nslots": 100_003}


def hdf5_members(stream: IO[bytes], size: int, reading: Reading) -> dict[str, Member]:
    h5py = import_extra("h5py", "hdf5")
    file = h5py.File(stream, "r", **(_CHUNK_CACHE if reading.options.rows else {}))
    found: dict[str, Any] = {}
    aliases: dict[str, str] = {}
    _collect(h5py, file, "", found, aliases, {file["/"].id})
    found.update({name: found[real] for name, real in aliases.items() if real in found})

    members = {}
    for name in choose(found, reading.options.members):
        dataset = found[name]
        if dataset is None or dataset.is_virtual or dataset.external:
            raise SampleError(
                "external link",
                f"its member {name!r} is an external link to another file, which is not followed",
                "Copy the data into this file, or choose the other members with --members.",
            )
        if dataset.shape is None:
            raise unsupported(f"its member {name!r} has no shape", "Leave it out with --members.")
        if dataset.chunks:
            chunk_size = int(np.prod(dataset.chunks)) * dataset.dtype.itemsize
            reading.check_size(chunk_size, "one of its chunks claims")
        members[name] = Member(
            dataset.shape, dataset.dtype, functools.partial(_read, dataset), dataset.__getitem__
        )
    return members


def _collect(
    h5py: Any,
    group: Any,
    prefix: str,
    found: dict[str, Any],
    aliases: dict[str, str],
    seen: set[Any],
) -> None:
    """Walks hard links only: even a soft link could lead through an external one."""
    for name in group:
        link = group.get(name, getlink=True)
        if isinstance(link, h5py.ExternalLink):
            found[prefix + name] = None
        elif isinstance(link, h5py.SoftLink):
            aliases[prefix + name] = posixpath.normpath(posixpath.join("/", prefix, link.path))[1:]
        elif isinstance(item := group[name], h5py.Dataset):
            found[prefix + name] = item
        elif isinstance(item, h5py.Group) and item.id not in seen:
            _collect(h5py, item, f"{prefix}{name}/", found, aliases, seen | {item.id})


def _read(dataset: Any, row: int | None) -> Array:
    values = dataset[()] if row is None else dataset[row]
    return np.asarray(values, object if isinstance(values, bytes) else None)


def _is_hdf5(head: bytes, _name: str) -> bool:
    after_user_block = any(head[at : at + 4] == b"\x89HDF" for at in (512, 1024, 2048))
    return head.startswith(b"\x89HDF\r\n\x1a\n") or (
        after_user_block and not head.startswith(b"MATLAB")
    )


HDF5 = Format("HDF5", ("h5", "hdf5", "hdf", "he5"), _is_hdf5, members=hdf5_members, extra="hdf5")
