"""WebDataset shards: the members whose names agree up to the first dot are one sample."""

from __future__ import annotations

import collections
import json
import re

from ...formats.names import extension_of
from ..archives.archive import Archive
from ..archives.storage import SourceStorage
from ..tree import is_clutter
from .contents import Contents, Entry

_CLASS_FIELDS = ("cls", "cls2", "class")
_TEXT_EXTENSIONS = (
    *_CLASS_FIELDS,
    "txt",
    "text",
    "transcript",
    "json",
    "jsn",
    "count",
    "index",
    "inx",
    "id",
)
_NUMBERED = re.compile(r"(?:^|[-_./])0\d+(-of-\d+)?\.t[^/]+$")


def groups_in(archive: Archive) -> dict[str, dict[str, str]]:
    """Each sample's members, by what follows the first dot."""
    groups: dict[str, dict[str, str]] = collections.defaultdict(dict)
    for member in archive.members:
        folder, slash, name = member.rpartition("/")
        stem, _, field = name.partition(".")
        if (
            field
            and not any(map(is_clutter, member.split("/")))
            and archive.members[member].size >= 0
        ):
            groups[folder + slash + stem][field.lower()] = member
    return groups


def is_webdataset(path: str, archive: Archive) -> bool:
    """A tar with a text file beside each picture may as well be a folder of annotations."""
    groups = list(groups_in(archive).values())
    if any(field in _CLASS_FIELDS for group in groups for field in group):
        return True
    is_grouped = 2 * sum(len(group) > 1 for group in groups) > len(groups)
    return (
        bool(_NUMBERED.search(path))
        and (is_grouped or len(archive.folders) == 1)
        and not any(field == "xml" for group in groups for field in group)
    )


def read_webdataset(path: str, storage: SourceStorage) -> Contents:
    archive, contents = storage.archive_at(path), Contents()
    with storage.open(archive.spool or path) as stream:
        for group in groups_in(archive).values():
            files = {
                field: member
                for field, member in group.items()
                if extension_of(member) not in _TEXT_EXTENSIONS
            }
            # Pictures come first, so that a mask or an array follows the picture that it belongs
            # to.
            entry = Entry(
                {},
                {
                    _column(field, files): files[field]
                    for field in sorted(
                        files, key=lambda each: ("." in each, not each.startswith("jp"), each)
                    )
                },
            )
            for field in sorted(group.keys() - files.keys(), key=_CLASS_FIELDS.__contains__):
                stream.seek((member := archive.members[group[field]]).offset)
                try:
                    entry.cells.update(_cells(field, stream.read(member.size).decode("utf-8-sig")))
                except (ValueError, RecursionError) as error:
                    entry = entry._replace(fault=f"{group[field]} cannot be read ({error})")
            contents.entries.append(
                entry._replace(name=next(iter(entry.files.values()), min(group.values())))
            )
    contents.arrays = {
        column
        for entry in contents.entries
        for column, member in entry.files.items()
        if member.count(".") > 1 and extension_of(member) == "npy"
    }
    return contents


def _column(field: str, files: dict[str, str]) -> str:
    """`left.png` is left. JPEGs and PNGs are all the image, unless a sample has both."""
    if "." in field and field != extension_of(f"x.{field}"):
        return field[: -len(extension_of(f"x.{field}")) - 1]
    pictures = [each for each in sorted(files) if each in ("jpg", "jpeg", "png", "webp")]
    return "image" if field in pictures[:1] else "array" if field == "npy" else field


def _cells(field: str, text: str) -> dict[str, object]:
    if field in _CLASS_FIELDS:
        return {"label": int(text) if text.strip().isdecimal() else text}
    if field.endswith(("json", "jsn")):
        return parsed if isinstance(parsed := json.loads(text), dict) else {field: parsed}
    return {field: text}
