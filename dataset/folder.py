"""A dataset's folder: where each kind of file lives, and how it is read and written."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Iterable, Iterator

import xxhash
from isal import isal_zlib

from .errors import DataError, UsageError
from .index import Index
from .manifest import Manifest, Rejected, Shard
from .storage import Storage, is_remote, join

MARKER = "tensorshard.json"
_MARKER_TEXT = b'{"about": "A tensorshard dataset. The manifests are in versions/."}\n'
_MANIFEST_NAME = re.compile(r"(\d{6,})\.json")
_CLUTTER = {"lost+found", "Thumbs.db", "desktop.ini"}
_REPAIR = "Restore it from a copy, or convert again with --rebuild."


@dataclasses.dataclass(frozen=True)
class DatasetFolder:
    root: str
    storage: Storage = dataclasses.field(default_factory=Storage)

    def path(self, *relative: str) -> str:
        return join(self.root, *relative)

    def versions(self) -> list[int]:
        matches = map(_MANIFEST_NAME.fullmatch, self.storage.names_in(self.path("versions")))
        return sorted(int(match[1]) for match in matches if match)

    def latest_version(self) -> int:
        """0 if nothing is published."""
        return max(self.versions(), default=0)

    def exists(self) -> bool:
        return self.storage.size(self.path(MARKER)) is not None or bool(self.versions())

    def check_usable(self) -> None:
        """Refuses a destination that holds someone else's files."""
        if not is_remote(self.root) and self.storage.size(self.root) is not None:
            raise UsageError(f"{self.root} is a file. Give a new or empty folder as DST.")
        names = self.storage.names_in(self.root)
        others = [name for name in names if name[0] != "." and name not in _CLUTTER]
        if others and MARKER not in names and not self.versions():
            raise UsageError(
                f"{self.root} holds files that are not a tensorshard dataset, such as "
                f"{others[0]}. Give a new or empty folder as DST."
            )

    def claim(self) -> None:
        if self.storage.size(self.path(MARKER)) is None:
            self.storage.write(self.path(MARKER), _MARKER_TEXT)

    def manifest_path(self, version: int) -> str:
        return self.path("versions", f"{version:06}.json")

    def manifest(self, version: int | None = None) -> Manifest:
        """The given version, or the latest."""
        path = self.manifest_path(self.latest_version() if version is None else version)
        try:
            return Manifest.from_bytes(self.storage.read(path), path)
        except (FileNotFoundError, NotADirectoryError) as error:
            if kept := self.versions():
                raise DataError(
                    f"{self.root} has no version {version}. It keeps {', '.join(map(str, kept))}."
                ) from error
            raise DataError(
                f"{self.root} holds no published tensorshard dataset. Check the path, or run "
                "`tensorshard convert` to make one. Other TFRecords open with open_tfrecords."
            ) from error

    def index(self, relative: str) -> Index:
        try:
            return Index.from_bytes(self.storage.read(self.path(relative)))
        except FileNotFoundError as error:
            raise self.damaged(relative, "is missing") from error
        except (ValueError, KeyError, EOFError, isal_zlib.error, OSError) as error:
            if isinstance(error, OSError) and error.errno:
                raise
            raise self.damaged(relative, "is corrupt") from error

    def indexes(self, shards: Iterable[Shard]) -> Iterator[Index]:
        return self.storage.map(lambda shard: self.index(shard.index_path), shards, self.root)

    def check_shard(self, shard: Shard) -> None:
        """The quick check: the file is there, and as long as the manifest says."""
        size = self.storage.size(self.path(shard.path))
        if size is None:
            raise self.damaged(shard.path, "is missing")
        if size != shard.size:
            fault = "is cut short" if size < shard.size else "has grown"
            raise self.damaged(shard.path, f"{fault}: it has {size} bytes, not {shard.size}")

    def check_shards(self, shards: list[Shard]) -> None:
        for _ in self.storage.map(self.check_shard, shards, self.root):
            pass

    def damaged(self, relative: str, fault: str) -> DataError:
        return DataError(f"{self.path(relative)} {fault}. {_REPAIR}")

    def rejects(self, manifest: Manifest) -> list[Rejected]:
        if not manifest.rejects:
            return []
        try:
            lines = self.storage.read(self.path(manifest.rejects)).splitlines()
            rejects = [Rejected(**json.loads(line)) for line in lines]
        except FileNotFoundError as error:
            raise self.damaged(manifest.rejects, "is missing") from error
        except (ValueError, TypeError) as error:
            raise self.damaged(manifest.rejects, "is corrupt") from error
        if len(rejects) != manifest.rejected:
            raise self.damaged(manifest.rejects, "is cut short")
        return rejects

    def write_rejects(self, rejects: list[Rejected]) -> str | None:
        if not rejects:
            return None
        data = "".join(json.dumps(reject._asdict()) + "\n" for reject in rejects).encode()
        relative = f"rejects/{xxhash.xxh3_128_hexdigest(data)}.jsonl"
        self.storage.write(self.path(relative), data)
        return relative
