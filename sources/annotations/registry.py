"""The table of annotation formats, and how --annotations is matched to one."""

from __future__ import annotations

from ...dataset.errors import DataError
from ...dataset.storage import Storage
from ...formats.names import extension_of
from ..tree import Tree
from .base import AnnotationFiles, files_in
from .coco import Coco
from .voc import Voc
from .yolo import Yolo

# The last is assumed for a single file that shows no format.
ANNOTATION_FORMATS: tuple[type[AnnotationFiles], ...] = (Coco, Voc, Yolo)


def open_annotations(path: str, storage: Storage, skipped: tuple[str, ...] = ()) -> AnnotationFiles:
    if storage.size(path) is not None:
        return _open_file(path, storage, skipped)
    tree = Tree.of(path, storage, skipped)
    files = list(files_in(tree))
    for each in ANNOTATION_FORMATS:
        if each.found_among(tree, files):
            return each.open(tree, files, single_file=False)
    raise DataError(
        f"{tree.root} holds no COCO JSON, Pascal VOC XML or YOLO text. Check --annotations."
    )


def _open_file(path: str, storage: Storage, skipped: tuple[str, ...]) -> AnnotationFiles:
    for each in ANNOTATION_FORMATS:
        if described := each.described_by(path, storage, skipped):
            return described
    with storage.open(path) as file:
        start = file.read(4096).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")
    by_content = [each for each in ANNOTATION_FORMATS if start.startswith(each.first_bytes)]
    by_name = [each for each in ANNOTATION_FORMATS if each.extension == extension_of(path)]
    chosen = (*by_content, *by_name, ANNOTATION_FORMATS[-1])[0]
    return chosen.open(Tree.of(path, storage), [], single_file=True)
