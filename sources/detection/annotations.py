"""Finds annotation files, and the lists that divide their pictures into splits."""

from __future__ import annotations

import collections
import posixpath
import re

from ...dataset.splits import dated_split, hinted_split, split_named_in, split_order, usual_split
from ...dataset.storage import Storage, join, parent
from ...formats.input_file import Reading
from ...formats.names import extension_of
from ...formats.registry import stem_of
from ...formats.text import TextReader
from ..annotations.registry import ANNOTATION_FORMATS, format_among
from ..annotations.yolo_legend import folders_above, parse_yaml
from ..patterns.pattern import literally
from ..tables.reading import read_start
from ..tree import Tree
from .folders import FolderLayout, split_patterns
from .survey import Place
from .words import is_telling, names_masks, names_pictures

_PROBED_FILES = 6


def annotated_layout(root: Place, tree: Tree) -> tuple[str, FolderLayout] | None:
    """The folder that holds the annotations, and the patterns of their pictures."""
    by_format = collections.defaultdict(list)
    # Ultralytics leaves its plots and predictions there.
    outputs = [child for place in root.walk() for child in place.children if child.name == "runs"]
    for place in (
        each for each in root.walk() if not any(each in output.walk() for output in outputs)
    ):
        by_extension = collections.defaultdict(list)
        for name in place.others:
            by_extension[extension_of(name)].append(name)
        names = [
            name
            for each in by_extension.values()
            for name in each[:: max(1, len(each) // _PROBED_FILES)][:12]
        ]
        if found := format_among(
            [join(tree.root, place.path, name) for name in names], tree.storage
        ):
            by_format[found].append(place)
    if not (chosen := next((each for each in ANNOTATION_FORMATS if each in by_format), None)):
        return None
    places = by_format[chosen]
    # What was not looked at may hold more of the same, if they lie among the pictures.
    is_scattered = any(place.leaves() for place in places)
    folder = (
        "" if is_scattered else posixpath.commonpath([_widened(place, root) for place in places])
    )
    left_out = [
        place.path
        for place in root.walk()
        if place in outputs or _holds_other_pictures(place, root)
    ]
    outermost = [
        path for path in left_out if not any(path.startswith(f"{each}/") for each in left_out)
    ]
    layout = split_patterns(root, outermost)
    if chosen.files_in_batch > 1:
        stems = {stem_of(name) for place in places for name in place.others}
        named = [leaf for leaf in root.leaves() if not stems.isdisjoint(map(stem_of, leaf.data))]
        if not named and all(
            place.is_whole and len(place.children) == len(place.folders) for place in places
        ):
            return None
        layout = layout._replace(patterns=layout.patterns[:-1] + _covering(root, named, outermost))
    legends = [
        place.path
        for place in root.walk()
        if place not in outputs and any(map(chosen.is_legend, place.others))
    ]
    if legends and folder.count("/") - legends[0].count("/") + (not legends[0]) > 2:
        folder = posixpath.commonpath([folder, legends[0]])
    return folder or ".", layout


def _covering(root: Place, annotated: list[Place], left_out: list[str]) -> list[str]:
    """A folder beside `images` in which nothing is annotated may hold previews. It stays out."""
    filled = [child for child in root.filled if child.path not in left_out]
    known = [
        child
        for child in filled
        if is_telling(child.name) or not set(child.leaves()).isdisjoint(annotated)
    ]
    if (
        len(known) == len(filled)
        or not any(names_pictures(child.name) for child in known)
        or len(root.children) < len(root.folders)
    ):
        return ["**"]
    return [f"{literally(child.name)}/**" for child in known]


def _widened(place: Place, root: Place) -> str:
    """From labels/train to labels, and from train/labels to what holds every split."""
    parts, by_path = place.parts, {each.path: each for each in root.walk()}
    for depth, name in enumerate(parts):
        above = by_path["/".join(parts[:depth])]
        if hinted_split(name) or len(above.children) < len(above.folders):
            return above.path
    return place.path


def _holds_other_pictures(place: Place, root: Place) -> bool:
    """Masks, or the same scenes from KITTI's other cameras."""
    if not place.path or not place.leaves() or len(place.leaves()) == len(root.leaves()):
        return False
    siblings = next(each for each in root.walk() if place in each.children).folders
    if re.fullmatch(r"image_[013]|prev_[23]", place.name) and "image_2" in siblings:
        return True
    return (
        names_masks(place.name)
        and not (hinted_split(place.name) or names_pictures(place.name))
        and any(names_pictures(n) or hinted_split(n) for n in siblings)
    )


def declared_splits(
    annotations: str, source: str, reading: Reading, sets: str = "Main"
) -> tuple[list[tuple[str, str]], list[str]]:
    """The file that lists each split's pictures, and renames for splits' folders with odd names."""
    storage = reading.storage
    is_file = storage.size(annotations) is not None and not storage.is_archive(annotations)
    tree = Tree(parent(annotations) if is_file else annotations, storage)
    for folder, names in folders_above(tree):
        for name in (each for each in names if each.lower().endswith((".yaml", ".yml", ".data"))):
            if entries := _entries_in(join(folder, name), reading):
                return _resolved(entries, folder, source, storage)
        for place in (join(folder, "ImageSets", sets), join(folder, "ImageSets"), folder):
            present = names if place == folder else storage.names_in(place)
            lists = {
                split: join(place, name)
                for name in present
                if name.endswith(".txt") and (split := dated_split(name[:-4]))
            }
            if "trainval.txt" in present and not lists.keys() & {"train", "val"}:
                lists["train"] = join(place, "trainval.txt")
            if lists and all(_is_list(path, reading) for path in lists.values()):
                return sorted(lists.items(), key=lambda each: split_order(each[0])), []
        if f"{source}/".startswith(f"{folder}/"):
            break
    return [], []


def _is_list(path: str, reading: Reading) -> bool:
    sheet = read_start(path, reading)
    return reading.storage.size(path) == 0 or bool(
        sheet and sheet.is_list and len(sheet.columns) == 1
    )


def _entries_in(path: str, reading: Reading) -> list[tuple[str, str]]:
    """What data.yaml, or Darknet's obj.data, gives for each split."""
    text = TextReader(reading.storage, reading.options.encoding).whole(path)
    document = (
        dict(re.findall(r"(?m)^\s*(\w+)\s*=\s*(.*?)\s*$", text))
        if path.endswith(".data")
        else parse_yaml(text, path)
    )
    if not document.keys() & {"names", "nc", "classes"}:
        return []
    base = document["path"] if isinstance(document.get("path"), str) else ""
    return [
        (split, posixpath.join(base, each).replace("\\", "/"))
        for name, value in document.items()
        if (split := usual_split(name))
        for each in (value if isinstance(value, list) else [value])
        if each and isinstance(each, str)
    ]


def _resolved(
    entries: list[tuple[str, str]], folder: str, source: str, storage: Storage
) -> tuple[list[tuple[str, str]], list[str]]:
    """The paths were written on another machine, so only their ends are trusted."""
    lists: dict[str, str] = {}
    renames: dict[str, str] = {}
    for split, written in sorted(entries, key=lambda entry: split_order(entry[0])):
        parts = [name for name in written.split("/") if name not in ("", ".", "..")]
        for path in (join(folder, *parts[start:]) for start in range(len(parts))):
            if storage.size(path) is not None:
                lists.setdefault(path, split)
                break
            if not path.endswith(".txt") and _is_folder(path, storage):
                own = [
                    name
                    for name in path.removeprefix(source).split("/")
                    if name and name.lower() != "images"
                ]
                if own and path.startswith(f"{source}/"):
                    renames.setdefault(own[-1], "" if split_named_in(own) == split else split)
                break
    return [(split, path) for path, split in lists.items()], [
        f"{old}={new}" for old, new in renames.items() if new
    ]


def _is_folder(path: str, storage: Storage) -> bool:
    try:
        return any(storage.peek(path, 1))
    except OSError:
        return False
