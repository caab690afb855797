"""Zarr, versions 2 and 3: a folder whose name ends in .zarr is one sample."""

from __future__ import annotations

import base64
import dataclasses
import functools
import itertools
import json
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...dataset.errors import import_extra
from ...dataset.findings import sample_stop
from ...dataset.storage import FileInfo, is_remote, join
from ...dataset.storage.base import CHANGED_AT, without_place
from ..format import Format
from ..input_file import still_changing
from .members import Member, OpenFile, choose, member_in_chunks, member_in_memory, pickle_refused
from .packing import described
from .slabs import SLAB_BYTES
from .zarr_gaps import CHUNK_NAME, Chunks

METADATA = (".zarray", "zarr.json")
_UNFINISHED = "unfinished-zarr"
# In seconds. A store with gaps must have rested for the first, and for twice its writer's longest
# pause. A pause beyond the second lay between two writers.
_REST, _LONGEST_PAUSE = 2.0, 15.0


class StoreFiles(NamedTuple):
    """`read` takes a name and a range of bytes, or None for all. A bucket `is_slow` to answer."""

    sizes: Mapping[str, int]
    read: Callable[[str, tuple[int, int] | None], bytes]
    is_slow: bool = False

    def get(self, name: str, request: Any) -> bytes:
        """A request of Zarr's has a `start` and an `end`, an `offset`, or a `suffix`."""
        if request is None:
            return self.read(name, None)
        size = self.sizes[name]
        start = size - request.suffix if hasattr(request, "suffix") else 0
        start = max(getattr(request, "start", getattr(request, "offset", start)), 0)
        end = min(getattr(request, "end", size), size)
        return self.read(name, (start, end)) if start < end else b""


@functools.cache
def _store_type() -> Any:
    base: Any = import_extra("zarr.storage", "science").MemoryStore
    buffers = import_extra("zarr.core.buffer", "science").default_buffer_prototype()

    class Store(base):  # type: ignore[misc]
        """A chunk without a file holds the fill value."""

        def __init__(self, files: StoreFiles) -> None:
            super().__init__(files.sizes, read_only=True)
            self._files = files

        def get_sync(self, key: str, *, prototype: Any = None, byte_range: Any = None) -> Any:
            if key not in self._files.sizes:
                return None
            return (prototype or buffers).buffer.from_bytes(self._files.get(key, byte_range))

        async def get(self, key: str, prototype: Any = None, byte_range: Any = None) -> Any:
            import asyncio

            get = functools.partial(self.get_sync, key, prototype=prototype, byte_range=byte_range)
            return await asyncio.to_thread(get) if self._files.is_slow else get()

    return Store


def zarr_members(file: OpenFile) -> dict[str, Member]:
    storage = file.reading.storage
    listed = {each.name: each for each in storage.walk(file.path)}

    def read(name: str, span: tuple[int, int] | None) -> bytes:
        return storage.read_version(join(file.path, name), listed[name].file_version, span)

    sizes = {name: each.size for name, each in listed.items()}
    members = members_of_store(StoreFiles(sizes, read, is_remote(file.path)), file)
    has_gaps = any(each.quantity.unwritten for each in members.values())
    if has_gaps and (sum(sizes.values()) != file.size or _is_being_written(file, listed)):
        raise still_changing()
    return members


def _is_being_written(file: OpenFile, listed: Mapping[str, FileInfo]) -> bool:
    """Watches a store that was written to in the last moments."""
    times = sorted(map(_last_written, listed.values()))
    pauses = (later - each for each, later in itertools.pairwise(times))
    rest = _REST + 2 * max((each for each in pauses if each < _LONGEST_PAUSE), default=0)
    age = time.time() - times[-1]
    # A time far ahead comes from a wrong clock, and tells nothing.
    left, step = (min(rest - age, rest) if age > -60 else 0), 0.25
    while left > 0:
        time.sleep(min(step, left))
        if {each.name: each for each in file.reading.storage.walk(file.path)} != listed:
            return True
        left, step = left - step, 2 * step
    return False


def _last_written(file: FileInfo) -> float:
    """A copy may keep the modification time, but not the change time."""
    changed = without_place(file.file_version).partition(CHANGED_AT)[2]
    return int(changed) / 1e9 if changed.isdecimal() else file.modified


def members_of_store(files: StoreFiles, file: OpenFile) -> dict[str, Member]:
    """A store that is one array has it under the empty name."""
    arrays = {}
    for folder, _, name in (each.rpartition("/") for each in files.sizes):
        if name in METADATA:
            metadata = json.loads(files.read(join(folder, name), None))
            if metadata.get("node_type", "array") == "array":
                arrays[folder] = metadata
    options = file.reading.options
    opened = {
        name: _member(name, arrays[name], files, file) for name in choose(arrays, options.members)
    }
    if _UNFINISHED not in options.accept:
        chunks = {name: each for name, (_, each) in opened.items() if each}
        lost = () if options.members else _lost_metadata(files, arrays)
        if doubt := next(itertools.chain(lost, _doubts(chunks, options.rows)), ""):
            raise sample_stop(_UNFINISHED, doubt)
    return {name: member for name, (member, _) in opened.items()}


def _doubts(chunks: Mapping[str, Chunks], by_rows: bool) -> Iterator[str]:
    begun = [each.array for each in chunks.values() if each.is_begun]
    for name, each in chunks.items():
        if doubt := each.doubt(begun, by_rows):
            yield f"its array {name} {doubt}" if name else f"it {doubt}"


def _lost_metadata(files: StoreFiles, arrays: Collection[str]) -> Iterator[str]:
    """Without it, an array or its scale would be passed over."""
    named: list[str] = []
    if ".zmetadata" in files.sizes:
        named += json.loads(files.read(".zmetadata", None)).get("metadata", ())
    elif "zarr.json" in files.sizes and "" not in arrays:
        whole = json.loads(files.read("zarr.json", None)).get("consolidated_metadata") or {}
        named += [f"{each}/zarr.json" for each in whole.get("metadata", ())]
    for name in named:
        if name not in files.sizes:
            yield f"it lacks {name}, which its consolidated metadata lists"
    folders = tuple(f"{each}/".lstrip("/") for each in arrays)
    for name in files.sizes:
        if not name.startswith(folders) and CHUNK_NAME.fullmatch(name.rpartition("/")[2]):
            yield f"it holds the chunk {name}, but not that array's metadata"


def _member(
    name: str, metadata: dict[str, Any], files: StoreFiles, file: OpenFile
) -> tuple[Member, Chunks | None]:
    """With its chunks, if it holds numbers."""
    codecs = [metadata.get(each) for each in ("filters", "compressor", "codecs")]
    if "pickle" in json.dumps(codecs).lower():
        raise pickle_refused()
    zarr = import_extra("zarr", "science")
    array = zarr.open_array(_store_type()(files), path=name, mode="r")
    attributes = dict(array.attrs)
    # xarray keeps the marker of missing values in these two ways. A fill value of zero is only
    # Zarr's default for chunks that were never written.
    if "_ARRAY_DIMENSIONS" in attributes and metadata.get("fill_value"):
        attributes.setdefault("_FillValue", array.fill_value)
    elif isinstance(attributes.get("_FillValue"), str) and array.dtype.kind == "f":
        attributes["_FillValue"] = np.frombuffer(base64.b64decode(attributes["_FillValue"]), "<f8")
    names = metadata.get("dimension_names") or attributes.get("_ARRAY_DIMENSIONS") or ()
    dimensions = [str(each or "") for each in names] if len(names) == array.ndim else []
    member = member_in_chunks(array, file.reading)
    # A shard that is read whole takes one request, and otherwise one for each chunk.
    if array.shards and files.is_slow and array.shards[0] * member.row_size <= 4 * SLAB_BYTES:
        member = dataclasses.replace(member, chunk_rows=array.shards[0])
    member = described(member, attributes, dimensions)
    if array.dtype.kind not in "biufc":
        return member, None
    absent = member_in_memory(np.array([array.fill_value or 0], array.dtype))
    fill = (described(absent, attributes, ()).read(0) + 0).item()
    folder = f"{name}/".lstrip("/")
    own = (each.removeprefix(folder) for each in files.sizes if each.startswith(folder))
    chunks = Chunks(array, file.path, own, dimensions, fill)
    quantity = member.quantity._replace(unwritten=str(fill) if chunks.has_gaps else "")
    return dataclasses.replace(member, quantity=quantity), chunks


ZARR = Format(
    "Zarr", ("zarr",), lambda *_: False, members=zarr_members, extra="science", is_folder=True
)
