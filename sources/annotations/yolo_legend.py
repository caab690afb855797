"""The files that name YOLO's classes."""

from __future__ import annotations

import re
from typing import NamedTuple

import yaml

from ...dataset.errors import DataError
from ...dataset.storage import FileInfo, is_remote, join, parent
from ...formats.text import lines_of, read_text
from ..tree import Tree, is_clutter

MOST_CLASSES = 100_000
# data.yaml usually lies two levels above labels/train.
_LEVELS_ABOVE = 2


class Legend(NamedTuple):
    """Without `classes`, the ids serve as names. With `pose`, key points follow each box."""

    classes: list[str] | None = None
    pose: bool = False


def read_legend(text: str, name: str) -> Legend:
    return Legend(_class_names(text, name), bool(re.search(r"^kpt_shape\s*:", text, re.MULTILINE)))


def names_classes(file_name: str) -> bool:
    lower = file_name.lower()
    plain_list = lower in ("classes.txt", "labels.txt", "_classes.txt")
    return plain_list or lower.endswith((".names", ".labels", ".yaml", ".yml"))


def _class_names(text: str, name: str) -> list[str] | None:
    """None for a YAML file that is about something else."""
    if not name.lower().endswith((".yaml", ".yml")):
        names = [line.strip() for line in lines_of(text.strip())]
    else:
        try:
            # BaseLoader builds no objects, and keeps a class called `no` or `007` as text.
            document = yaml.load(text.replace("\t", " "), yaml.BaseLoader)
            found = document.get("names") if isinstance(document, dict) else None
            if isinstance(found, dict):
                by_id = {int(number): label for number, label in found.items()}
                if not 0 <= min(by_id) <= max(by_id) < MOST_CLASSES:
                    raise ValueError("a class id is out of range")
                found = [by_id.get(number, str(number)) for number in range(max(by_id) + 1)]
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            said = " ".join(str(error).split())
            raise DataError(f"{name} is not valid YAML for YOLO: {said}. Correct it.") from error
        if found is None:
            return None
        if not isinstance(found, list) or not all(isinstance(item, str) for item in found):
            raise DataError(f"In {name}, `names` is not a list of class names. Correct it.")
        names = [item.strip() for item in found]
    if not all(names) or len(set(names)) < len(names):
        raise DataError(f"{name} has an empty or repeated class name. Give each id its own name.")
    return names


def find_legend(tree: Tree, files: list[FileInfo]) -> Legend:
    """The class names kept among the label files or, failing that, just above them."""
    storage, folder = tree.storage, tree.root
    paths = [join(folder, f.name) for f in files if names_classes(f.name.rpartition("/")[2])]
    for _ in range(_LEVELS_ABOVE + 1):
        paths += [
            join(folder, n)
            for n in storage.names_in(folder)
            if names_classes(n) and not is_clutter(n)
        ]
        found = {path: read_legend(read_text(storage, path), path) for path in paths}
        lists = {tuple(each.classes): path for path, each in found.items() if each.classes}
        if len(lists) > 1:
            first, second, *_ = lists.values()
            raise DataError(f"{first} and {second} list different classes. Remove one of them.")
        if lists:
            return Legend(list(next(iter(lists))), any(each.pose for each in found.values()))
        if is_remote(folder) and folder.count("/") < 3:
            break
        folder, paths = parent(folder), []
    return Legend()
