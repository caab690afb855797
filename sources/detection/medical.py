"""The layouts of the Medical Segmentation Decathlon, of nnU-Net, and of a scanner's export."""

from __future__ import annotations

import json
import re
from typing import Any

from ...dataset.errors import DataError
from ...dataset.storage import join
from ...formats.input_file import Reading
from ...formats.legend import read_mask_legend
from ...formats.text import TextReader, read_text
from ...options.values import column_name
from ..patterns.pattern import literally
from ..tree import Tree
from .survey import Place

_CHANNEL = re.compile(r"_(\d{4})\.[^_]+$")
DESCRIPTION = "dataset.json"


def medical_layout(root: Place, tree: Tree, reading: Reading) -> dict[str, Any] | None:
    if tree.storage.size(join(tree.root, "DICOMDIR")) is not None:
        # Its folders are patients, studies and series, and no classes.
        return {"pattern": ["**"]}
    tasks = [place for place in root.walk() if {"imagesTr", "labelsTr"} <= set(place.folders)]
    if len(tasks) != 1 or not (
        folders := {child.name: child for child in tasks[0].filled}
    ).keys() >= {"imagesTr", "labelsTr"}:
        return None
    task, prefix = tasks[0], "".join(f"{literally(name)}/" for name in tasks[0].parts)
    path = join(task.path, DESCRIPTION) if DESCRIPTION in task.others else None
    described = _described(join(tree.root, path), reading) if path else {}
    images, labels = (
        f"{prefix}images{{split:Tr|Ts}}/{{id}}",
        f"{prefix}labels{{split:Tr|Ts}}/{{id}}",
    )
    channels = [_CHANNEL.search(name) for name in folders["imagesTr"].data]
    if all(channels) and folders["imagesTr"].data[0] not in folders["labelsTr"].data:
        numbers = sorted({match[1] for match in channels if match})
        stated = described.get("channel_names") or described.get("modality")
        names = [
            re.sub(r"\W", "_", column_name(str(stated.get(str(int(each)), ""))), flags=re.ASCII)
            if isinstance(stated, dict)
            else ""
            for each in numbers
        ]
        if len(set(names) - {"", "mask", "key", "label"}) < len(names):
            names = [f"channel_{int(each)}" for each in numbers]
        patterns = [
            f"{name if len(numbers) > 1 else 'image'}={images}_{number}.*"
            for name, number in zip(names, numbers, strict=True)
        ]
    else:
        patterns = [f"image={images}.*"]
    return {
        "pattern": [*patterns, f"mask={labels}.*"],
        "rename_split": ["tr=train", "ts=test"],
        "palette": path if path and _names_classes(join(tree.root, path), reading) else None,
    }


def _described(path: str, reading: Reading) -> dict[str, Any]:
    try:
        described = json.loads(read_text(reading.storage, path))
    except (ValueError, RecursionError) as error:
        raise DataError(
            f"{path} is not valid JSON: {error}. Mend it, or remove it to convert without the "
            "names of classes and channels."
        ) from error
    return described if isinstance(described, dict) else {}


def _names_classes(path: str, reading: Reading) -> bool:
    """Only if the masks keep their values by it."""
    try:
        legend = read_mask_legend(path, TextReader(reading.storage))
    except DataError:
        return False
    return [value for _, value in legend] == [(number,) for number in range(len(legend))]
