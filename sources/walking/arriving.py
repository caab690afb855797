"""Tells files that have arrived whole from those still on their way."""

from __future__ import annotations

import dataclasses
import re
import time
from dataclasses import field

from ...dataset.storage import FileInfo, join, parent
from ...formats.input_file import ReadContext
from ...formats.names import UPLOAD_SUFFIXES, extension_of
from ...formats.registry import is_data
from ...options.conversion import Options

_RANDOM_SUFFIX = re.compile(r"(.+)\.[0-9a-fA-F]{8}")


def name_after_upload(name: str) -> str | None:
    """The name that an upload under way will have, or None if the file is no such upload."""
    stem, _, suffix = name.rpartition(".")
    is_upload = suffix.lower() in UPLOAD_SUFFIXES
    final = stem.rstrip("_") if is_upload else name
    if (match := _RANDOM_SUFFIX.fullmatch(final)) and is_data(extension_of(match[1])):
        return match[1]
    return final if is_upload and final else None


def is_young(file: FileInfo, options: Options) -> bool:
    return bool(options.settle and time.time() - file.modified < options.settle)


@dataclasses.dataclass
class Markers:
    """Finds the folders that --ready admits: those with the marker, or below one that has it."""

    root: str
    reading: ReadContext
    _known: dict[str, bool] = field(default_factory=dict)

    def admit(self, folder: str) -> bool:
        if not (name := self.reading.options.ready):
            return True
        if (folder := folder.rstrip("/")) not in self._known:
            is_below_root = folder.startswith(join(self.root).rstrip("/") + "/")
            has_marker = self.reading.storage.size(join(folder or "/", name)) is not None
            self._known[folder] = has_marker or (is_below_root and self.admit(parent(folder)))
        return self._known[folder]
