"""The table of the layouts that `export` writes."""

from __future__ import annotations

from typing import Any

from ...dataset.commit import PendingVersion
from ...dataset.errors import UsageError
from .coco import Coco
from .file_export import FileExport
from .file_layout import FileLayout
from .folders import Folders
from .layout import ShardLayout
from .object_detection import ObjectDetection
from .shard_export import ShardExport
from .stages import Export
from .tfds import Tfds
from .yolo import Yolo

LAYOUTS: dict[str, type[FileLayout | ShardLayout]] = {
    "folders": Folders,
    "coco": Coco,
    "yolo": Yolo,
    "tfds": Tfds,
    "object-detection": ObjectDetection,
}


def export_of(pending: PendingVersion, out: str, name: str) -> Export[Any]:
    if not (layout := LAYOUTS.get(name)):
        raise UsageError(f"--as needs {' or '.join(LAYOUTS)}, not {name!r}.")
    if issubclass(layout, FileLayout):
        return FileExport(pending, out, layout)
    return ShardExport(pending, out, layout)
