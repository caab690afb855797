"""The files that name YOLO's classes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from ...dataset.errors import DataError, DeniedError, SampleError
from ...dataset.storage import FileInfo, is_remote, join, parent
from ...formats.text import TextReader, lines_of
from ..tree import Tree, is_clutter

MOST_CLASSES = 100_000
# data.yaml usually lies two levels above labels/train.
_LEVELS_ABOVE = 2


class Legend(NamedTuple):
    """Without `classes`, the ids serve as names. `guessed` names a file whose encoding was.

    `paths` are the files that it comes from, and `rival` is one further up with other classes.
    """

    classes: list[str] | None = None
    point_count: int = 0
    form: str | None = None
    guessed: str = ""
    paths: tuple[str, ...] = ()
    rival: str = ""


def read_legend(reader: TextReader, path: str) -> Legend:
    text = reader.whole(path)
    guessed = path.rpartition("/")[2] * (path in reader.guessed)
    if not path.lower().endswith((".yaml", ".yml")):
        listed = [line.strip() for line in lines_of(text.strip())]
        return Legend(_checked(listed, path), guessed=guessed, paths=(path,))
    document = parse_yaml(text, path)
    try:
        names = _names_in(document)
        count, dimensions = map(int, document.get("kpt_shape") or (0, 0))
    except (ValueError, TypeError) as error:
        raise DataError(f"{path} is not valid YAML for YOLO: {error}. Correct it.") from error
    form = f"pose{dimensions}" if dimensions in (2, 3) else None
    return Legend(names and _checked(names, path), count, form, guessed, (path,))


def parse_yaml(text: str, path: str) -> dict[str, Any]:
    """Empty for a file that is about something else."""
    try:
        # BaseLoader builds no objects, and keeps a class called `no` or `007` as text.
        document = yaml.load(text.replace("\t", " "), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        said = " ".join(str(error).split())
        raise DataError(f"{path} is not valid YAML for YOLO: {said}. Correct it.") from error
    return document if isinstance(document, dict) else {}


def names_classes(file_name: str) -> bool:
    lower = file_name.lower()
    plain_list = lower in ("classes.txt", "labels.txt", "_classes.txt")
    return plain_list or lower.endswith((".names", ".labels", ".yaml", ".yml"))


def _names_in(document: dict[str, Any]) -> list[str] | None:
    found = document.get("names")
    if not found and document.get("nc"):
        found = {str(last := int(document["nc"]) - 1): str(last)}
    if isinstance(found, dict):
        by_id = {int(number): label for number, label in found.items()}
        if not 0 <= min(by_id) <= max(by_id) < MOST_CLASSES:
            raise ValueError("a class id is out of range")
        found = [by_id.get(number, str(number)) for number in range(max(by_id) + 1)]
    if found is None:
        return None
    if not isinstance(found, list) or not all(isinstance(item, str) for item in found):
        raise ValueError("`names` is not a list of class names")
    return [item.strip() for item in found]


def _checked(names: list[str], path: str) -> list[str]:
    if not all(names) or len(set(names)) < len(names):
        raise DataError(f"{path} has an empty or repeated class name. Give each id its own name.")
    return names


def find_legend(tree: Tree, files: list[FileInfo], reader: TextReader) -> Legend:
    """The class names kept among the label files or, failing that, just above them."""
    paths = [join(tree.root, f.name) for f in files if names_classes(f.name.rpartition("/")[2])]
    levels = folders_above(tree)
    for folder, names in levels:
        paths += [join(folder, name) for name in names if names_classes(name)]
        found = {path: read_legend(reader, path) for path in paths}
        lists = {tuple(each.classes): path for path, each in found.items() if each.classes}
        if len(lists) > 1:
            first, second, *_ = lists.values()
            raise DataError(f"{first} and {second} list different classes. Remove one of them.")
        if usable := [each for each in found.values() if each.classes or each.form]:
            posed = max(usable, key=lambda each: each.point_count)
            classes = list(next(iter(lists))) if lists else None
            above = (join(each, name) for each, names in levels for name in names)
            return posed._replace(
                classes=classes,
                paths=tuple(path for each in usable for path in each.paths),
                rival=next((each for each in above if _contradicts(each, classes, reader)), ""),
            )
        paths = []
    return Legend()


def _contradicts(path: str, classes: list[str] | None, reader: TextReader) -> bool:
    """A longer or shorter list does not, nor one that only counts them."""
    with contextlib.suppress(DataError, SampleError, OSError):
        if classes and names_classes(path.rpartition("/")[2]):
            others = enumerate((read_legend(reader, path).classes or [])[: len(classes)])
            return any(name not in (classes[n], str(n)) for n, name in others)
    return False


def folders_above(tree: Tree) -> Iterator[tuple[str, list[str]]]:
    """The tree's root and the folders just above it, with the names of their files."""
    folder = tree.root
    for _ in range(_LEVELS_ABOVE + 1):
        # A bucket's policy may end at the source.
        with contextlib.suppress(OSError, DeniedError):
            yield (
                folder,
                sorted(name for name in tree.storage.peek(folder)[0] if not is_clutter(name)),
            )
        if folder == "/" or (is_remote(folder) and folder.count("/") < 3):
            return
        folder = parent(folder)
