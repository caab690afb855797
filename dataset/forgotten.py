"""The list of what was forgotten. It stands outside the versions, so no rollback undoes it."""

from __future__ import annotations

import dataclasses
import functools
import secrets
from dataclasses import field
from typing import Any

from .commit import Draft
from .folder import DatasetFolder
from .marks import group_mark, mark

_FILE = "forgotten.json"


@dataclasses.dataclass
class Forgotten:
    """Salted hashes only.

    `marks` keep samples out. `requests` gives, for each key, glob or group that was asked for, the
    digests of the records erased. With `by_digest`, some samples are known only once decoded.
    """

    salt: str = field(default_factory=lambda: secrets.token_hex(8))
    marks: set[str] = field(default_factory=set)
    requests: dict[str, list[str]] = field(default_factory=dict)
    by_digest: bool = False

    @classmethod
    def read(cls, folder: DatasetFolder) -> Forgotten:
        def parse(fields: dict[str, Any]) -> Forgotten:
            return cls(**{**fields, "marks": set(fields["marks"])})

        try:
            return folder.read_json(
                _FILE, parse, "Restore it from a copy, or delete it and forget again."
            )
        except (FileNotFoundError, NotADirectoryError):
            return cls()

    def save(self, folder: DatasetFolder) -> None:
        folder.write_json(_FILE, {**vars(self), "marks": sorted(self.marks)})

    def __bool__(self) -> bool:
        return bool(self.marks)

    def mark(self, what: str, value: str) -> str:
        return (group_mark if what == "group" else mark)(value, self.salt + what)

    def add(self, what: str, value: str) -> None:
        if value:
            self.marks.add(self.mark(what, value))

    def has(self, what: str, value: str | None) -> bool:
        return bool(value and self.marks) and self.mark(what, str(value)) in self.marks

    def add_record(self, key: str, digest: str) -> None:
        self.add("record", f"{digest} {key}")

    def has_record(self, key: str, digest: str) -> bool:
        """Its key alone may be another sample's in another version."""
        return self.has("record", f"{digest} {key}")

    def has_key(self, key: str) -> bool:
        """Also for a row of a forgotten file, and a slice in a forgotten series' folder."""
        return any(self.has("key", each) for each in (key, *(key.rpartition(c)[0] for c in "#/")))

    def is_named_by(self, path: str) -> bool:
        """Whether a file, such as an annotation, bears a forgotten sample's name."""
        return self.has("name", name_in(path))


def name_in(key: str) -> str:
    return key.rpartition("/")[2].partition(".")[0]


@functools.lru_cache(maxsize=2)
def forgotten_before(draft: Draft) -> Forgotten:
    return Forgotten.read(draft.folder)
