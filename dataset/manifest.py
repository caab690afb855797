"""The manifest: one JSON file that makes a version exist."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import field
from typing import Any, NamedTuple

from .errors import DataError
from .schema import Schema

FORMAT = 1


class Shard(NamedTuple):
    """Paths are relative to the dataset. `checksum` is the XXH3-128 of the file."""

    split: str
    path: str
    records: int
    size: int
    checksum: str
    index_path: str


class Rejected(NamedTuple):
    """A sample that is not in the dataset, why, and what to do about it."""

    key: str
    reason: str
    remedy: str
    cause: str
    fingerprint: str = ""
    retry: bool = False
    split: str | None = None
    label: str | None = None

    def __str__(self) -> str:
        return f"{self.key}: {self.reason}. {self.remedy}"


@dataclasses.dataclass(frozen=True)
class Manifest:
    """docs/format.md describes each field."""

    version: int = 0
    run: str = ""
    created: str = ""
    schema: Schema = field(default_factory=lambda: Schema({}))
    classes: list[str] = field(default_factory=list)
    source_class_ids: dict[str, int] = field(default_factory=dict)
    class_counts: dict[str, list[int]] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    layout: str = ""
    append: bool = False
    changes: dict[str, Any] = field(default_factory=dict)
    rejects: str | None = None
    rejected: int = 0
    shards: list[Shard] = field(default_factory=list)

    @property
    def records(self) -> int:
        return sum(shard.records for shard in self.shards)

    @property
    def splits(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        for shard in self.shards:
            counts[shard.split] = counts.get(shard.split, 0) + shard.records
        return counts

    @property
    def gzip(self) -> bool:
        return self.options.get("compression") == "gzip"

    def to_bytes(self) -> bytes:
        fields = {"format": FORMAT, **vars(self), "schema": self.schema.to_json()}
        fields["shards"] = [shard._asdict() for shard in self.shards]
        return json.dumps(fields, indent=1).encode() + b"\n"

    @classmethod
    def from_bytes(cls, data: bytes, path: str) -> Manifest:
        try:
            fields = json.loads(data)
            if fields["format"] > FORMAT:
                raise DataError(
                    f"{path} has format version {fields['format']}, which is newer than this "
                    f"tensorshard reads ({FORMAT}). Upgrade tensorshard."
                )
            fields["schema"] = Schema.from_json(fields["schema"], strict=True)
            fields["shards"] = [
                Shard(*(shard[name] for name in Shard._fields)) for shard in fields["shards"]
            ]
            manifest = cls(**{each.name: fields[each.name] for each in dataclasses.fields(cls)})
            for relative in manifest.files():
                if relative.startswith("/") or ".." in relative.split("/"):
                    raise ValueError(f"{relative} lies outside the dataset")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DataError(
                f"{path} is not a valid manifest ({error!r}). Restore it from a copy, or open "
                "an earlier version."
            ) from error
        return manifest

    def files(self) -> set[str]:
        """Every file that this version needs, besides the manifest."""
        files = {path for shard in self.shards for path in (shard.path, shard.index_path)}
        return files | {self.rejects} if self.rejects else files
