"""The table of annotation formats, and how --annotations is matched to one."""

from __future__ import annotations

import itertools
import re

from ...dataset.errors import DataError
from ...dataset.storage import FileInfo, Storage, join, parent
from ...formats.input_file import Reading
from ...formats.names import extension_of
from ...formats.registry import is_data
from ..tree import Tree
from .base import AnnotationFiles
from .coco import Coco
from .createml import CreateMl
from .cvat import Cvat
from .kitti import Kitti
from .labelme import LabelMe
from .voc import Voc
from .yolo import Yolo

ANNOTATION_FORMATS: tuple[type[AnnotationFiles], ...] = (
    LabelMe,
    CreateMl,
    Coco,
    Cvat,
    Voc,
    Kitti,
    Yolo,
)
# What a stated file is taken for if it shows no format, so that its fault can be named.
_BY_FIRST_BYTE: dict[bytes, type[AnnotationFiles]] = {b"{": Coco, b"[": Coco, b"<": Voc}
_PROBED_FILES = 20
_LISTED_FILES = 5000


def open_annotations(
    path: str, reading: Reading, skipped: tuple[str, ...] = (), split: str | None = None
) -> AnnotationFiles:
    storage, options = reading.storage, reading.options
    is_file = storage.size(path) is not None and not storage.is_archive(path)
    if described := next(
        (each for each in ANNOTATION_FORMATS if is_file and each.is_legend(path)), None
    ):
        return described(Tree.of(parent(path), storage, skipped), options, split=split).opened([])
    tree = Tree.of(path, storage, skipped)
    files = _first_files(tree)
    if is_file:
        start = start_of(path, storage)
        chosen = format_shown_by(start) or _BY_FIRST_BYTE.get(start.lstrip()[:1], Yolo)
        return chosen(tree, options, True, split).opened(files)
    if not (
        found := format_among(
            [join(tree.root, file.name) for file in files], storage, is_stated=True
        )
    ):
        raise DataError(
            f"{tree.root} holds no COCO JSON, Pascal VOC or CVAT XML, YOLO or KITTI text, "
            f"LabelMe or "
            "Create ML JSON. Check --annotations."
        )
    return found(tree, options, split=split).opened(files)


def format_among(
    paths: list[str], storage: Storage, is_stated: bool = False
) -> type[AnnotationFiles] | None:
    """The format of the first few files with each extension."""
    for extension in dict.fromkeys(each.extension for each in ANNOTATION_FORMATS):
        # Label Studio puts a notes.json with only categories beside YOLO files.
        fitting = (
            p for p in paths if extension_of(p) == extension and not p.endswith("notes.json")
        )
        probed = list(itertools.islice(fitting, _PROBED_FILES))
        for start in storage.map(lambda path: start_of(path, storage), probed, "".join(probed[:1])):
            if (shown := format_shown_by(start)) and shown.extension == extension:
                return shown
            if (
                is_stated
                and extension == Coco.extension
                and re.search(rb'"(images|categories|annotations)"', start)
            ):
                return Coco
    return Yolo if is_stated and probed else None


def format_shown_by(start: bytes) -> type[AnnotationFiles] | None:
    return next((each for each in ANNOTATION_FORMATS if each.sign.search(start)), None)


def start_of(path: str, storage: Storage) -> bytes:
    """In lower case, and as if it were ASCII."""
    try:
        with storage.open(path) as file:
            return file.read(1 << 16).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").lower()
    except OSError:
        return b""


def _first_files(tree: Tree) -> list[FileInfo]:
    """Enough names to know the format by. The workers list the rest."""
    return [
        FileInfo(name, 0, "", 0.0)
        for name in tree.first_names(lambda name: not is_data(extension_of(name)), _LISTED_FILES)
    ]
