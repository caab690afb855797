"""Finds out what --annotations and --masks point to, and reads it in batches."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator

from ...dataset.errors import DataError, SampleError
from ...dataset.storage import FileInfo, Storage, is_remote, join, overlapped, parent
from ...dataset.text import read_text
from ...dataset.tree import Tree, is_clutter
from ..kinds import extension_of, is_data
from ..sample import Boxes, Findings, Part
from . import coco, voc, yolo
from .pairing import Companion, Pairing, has_mask_suffix

_BATCH_SIZE = 2000
_PROBED_FILES = 20
# data.yaml usually lies two levels above labels/train.
_LEVELS_ABOVE = 2
_NO_FILE = ("no annotation file, kept with no boxes",)

PAIRINGS = {
    "COCO": Pairing(
        "annotation",
        SampleError(
            "not annotated",
            "the COCO file does not list it under images",
            "Add it there, even with no boxes, or leave it out of SRC.",
        ),
    ),
    "VOC": Pairing("annotation", Boxes(flag_name=voc.FLAG_NAME, notes=_NO_FILE)),
    "YOLO": Pairing("annotation", Boxes(relative=True, notes=_NO_FILE)),
    "masks": Pairing(
        "mask", SampleError("no mask", "no mask has its name", "Add one, or leave it out of SRC.")
    ),
}
_EXTENSIONS = {"COCO": "json", "VOC": "xml", "YOLO": "txt"}


@dataclasses.dataclass(frozen=True)
class CompanionSource:
    """Annotation or mask files of one `kind`. `legend` is for YOLO."""

    tree: Tree
    kind: str
    legend: yolo.Legend = dataclasses.field(default_factory=yolo.Legend)
    single_file: bool = False
    # Masks that lie among the pictures are told from them by a suffix such as _mask.
    beside_pictures: bool = False

    @classmethod
    def of_annotations(
        cls, path: str, storage: Storage, skipped: tuple[str, ...]
    ) -> CompanionSource:
        if storage.size(path) is None:
            tree = Tree.of(path, storage, skipped)
            files = list(_files(tree))
            kind = _kind_in_folder(tree, files)
            return cls(tree, kind, _find_legend(tree, files, kind))
        if yolo.names_classes(path.rpartition("/")[2]):
            legend = yolo.read_legend(read_text(storage, path), path)
            return cls(Tree.of(parent(path), storage, skipped), "YOLO", legend)
        tree = Tree.of(path, storage)
        with storage.open(path) as file:
            start = file.read(4096).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1]
        by_name = {"json": "COCO", "xml": "VOC"}.get(extension_of(path), "YOLO")
        kind = {b"{": "COCO", b"[": "COCO", b"<": "VOC"}.get(start, by_name)
        return cls(tree, kind, _find_legend(tree, [], kind), True)

    def batches(self) -> Iterator[list[FileInfo]]:
        files = [file for file in _files(self.tree) if self._is_mine(file.name)]
        step = 1 if self.kind == "COCO" else _BATCH_SIZE
        for start in range(0, len(files), step):
            yield files[start : start + step]

    def read(self, files: list[FileInfo], findings: Findings) -> list[Companion]:
        if self.kind == "masks":
            return [
                Companion(name, Part(self._path(name), size, stamp, role="mask", named=name))
                for name, size, stamp, _ in files
            ]
        if self.kind == "COCO":
            return [companion for file in files for companion in self._read_coco(file, findings)]
        companions = list(overlapped(self._read_one, files, is_remote(self.tree.root)))
        if self.kind == "YOLO":
            boxes = [c.payload for c in companions if isinstance(c.payload, Boxes)]
            names = self.legend.classes or _numbers_up_to(
                label for b in boxes for label in b.labels
            )
            findings.class_orders[f"{len(names):09}"] = names
        return companions

    def _is_mine(self, name: str) -> bool:
        if self.kind == "masks":
            is_mask = has_mask_suffix(name) or not self.beside_pictures
            return is_mask and bool(is_data(extension_of(name)))
        base = name.rpartition("/")[2]
        is_other = yolo.names_classes(base) or base.lower().startswith(("readme", "license"))
        return self.single_file or (extension_of(name) == _EXTENSIONS[self.kind] and not is_other)

    def _path(self, name: str) -> str:
        return join(self.tree.root, name)

    def _read_coco(self, file: FileInfo, findings: Findings) -> list[Companion]:
        path = self._path(file.name)
        try:
            document = json.loads(read_text(self.tree.storage, path, file.size))
        except (ValueError, RecursionError) as error:
            raise DataError(f"{path} is not valid JSON: {error}. Export it again.") from error
        if coco.is_coco(document):
            return coco.read_coco(document, file.name, findings)
        if self.single_file:
            raise DataError(f"{path} is not COCO: it lacks `images` or `categories`.")
        findings.warn("JSON files that are not COCO boxes", file.name)
        return []

    def _read_one(self, file: FileInfo) -> Companion:
        try:
            text = read_text(self.tree.storage, self._path(file.name), file.size)
        except DataError as error:
            reason, _, remedy = str(error).rpartition(". ")
            return Companion(file.name, SampleError("bad annotation", reason, remedy))
        if self.kind == "VOC":
            return Companion(file.name, voc.read_voc(text, file.name))
        return Companion(file.name, yolo.read_yolo(text, file.name, self.legend))


def _numbers_up_to(labels: Iterator[str]) -> list[str]:
    return [str(number) for number in range(max(map(int, labels), default=-1) + 1)]


def _files(tree: Tree) -> Iterator[FileInfo]:
    for folder, contents in tree.walk():
        for file in sorted(contents.files):
            if not is_clutter(file.name):
                yield file._replace(name=f"{folder.path}/{file.name}".lstrip("/"))


def _kind_in_folder(tree: Tree, files: list[FileInfo]) -> str:
    signs = {"COCO": (b'"images"', b'"categories"', b'"annotations"'), "VOC": (b"<annotation",)}
    for kind, marks in signs.items():
        for file in [f for f in files if extension_of(f.name) == _EXTENSIONS[kind]][:_PROBED_FILES]:
            with tree.storage.open(join(tree.root, file.name)) as stream:
                start = stream.read(1 << 16).replace(b"\0", b"").lower()
            # Label Studio puts a notes.json with only categories beside YOLO files.
            if any(mark in start for mark in marks) and not file.name.endswith("notes.json"):
                return kind
    if any(extension_of(file.name) == "txt" for file in files):
        return "YOLO"
    raise DataError(
        f"{tree.root} holds no COCO JSON, Pascal VOC XML or YOLO text. Check --annotations."
    )


def _find_legend(tree: Tree, files: list[FileInfo], kind: str) -> yolo.Legend:
    """The class names kept among the label files or, failing that, just above them."""
    if kind != "YOLO":
        return yolo.Legend()
    storage, folder = tree.storage, tree.root
    paths = [join(folder, f.name) for f in files if yolo.names_classes(f.name.rpartition("/")[2])]
    for _ in range(_LEVELS_ABOVE + 1):
        paths += [
            join(folder, n)
            for n in storage.names_in(folder)
            if yolo.names_classes(n) and not is_clutter(n)
        ]
        found = {path: yolo.read_legend(read_text(storage, path), path) for path in paths}
        lists = {tuple(each.classes): path for path, each in found.items() if each.classes}
        if len(lists) > 1:
            first, second, *_ = lists.values()
            raise DataError(f"{first} and {second} list different classes. Remove one of them.")
        if lists:
            return yolo.Legend(list(next(iter(lists))), any(each.pose for each in found.values()))
        if is_remote(folder) and folder.count("/") < 3:
            break
        folder, paths = parent(folder), []
    return yolo.Legend()
