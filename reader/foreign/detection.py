"""The layout of TensorFlow's Object Detection API, which Roboflow and CVAT export."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Mapping
from typing import Any

from ...dataset.errors import DataError
from ...dataset.storage import Storage, join, parent
from ...dataset.text import decode_text

IMAGE = "image/encoded"
CORNERS = tuple(f"image/object/bbox/{name}" for name in ("ymin", "xmin", "ymax", "xmax"))
CLASS_ID = "image/object/class/label"
CLASS_TEXT = "image/object/class/text"

_TOKEN = re.compile(r"""#[^\n]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[\w.-]+|[{}]""")


def classes_in(features: Mapping[str, Any]) -> tuple[set[tuple[int | None, bytes | None]], bool]:
    """A record's class ids with their names, and whether all its box lists are equally long."""
    ids = features[CLASS_ID].int64_list.value if CLASS_ID in features else []
    texts = features[CLASS_TEXT].bytes_list.value if CLASS_TEXT in features else []
    lengths = {len(features[key].float_list.value) if key in features else 0 for key in CORNERS}
    lengths |= {len(values) for values in (ids, texts) if values}
    return set(itertools.zip_longest(ids, texts)), len(lengths) == 1


def find_label_map(paths: list[str], storage: Storage) -> dict[int, str]:
    """The label map beside the records or one folder up, if they agree on one."""
    beside = sorted({parent(path) for path in paths})
    for folders in (beside, sorted({parent(folder) for folder in beside} - {"gs:/", "s3:/"})):
        found = [
            join(folder, name)
            for folder in folders[:20]
            for name in storage.names_in(folder)
            if name.endswith(".pbtxt") and not name.startswith(".")
        ]
        maps = [label_map for path in found if (label_map := read_label_map(path, storage))]
        if maps:
            return maps[0] if all(other == maps[0] for other in maps) else {}
    return {}


def read_label_map(path: str, storage: Storage) -> dict[int, str]:
    """Class names by id. Empty if the file is some other text proto."""
    tokens = (t for t in _TOKEN.findall(decode_text(storage.read(path))) if not t.startswith("#"))
    names: dict[int, str] = {}
    fields: dict[str, str] = {}
    depth, previous = 0, ""
    try:
        for token in tokens:
            depth += (token == "{") - (token == "}")
            if token == "}" and depth == 0:
                if "id" in fields and ("name" in fields or "display_name" in fields):
                    name = _unquote(fields.get("name") or fields["display_name"])
                    # COCO's own map keeps machine ids under `name`.
                    use_display = name.startswith("/m/") and "display_name" in fields
                    names[int(fields["id"])] = (
                        _unquote(fields["display_name"]) if use_display else name
                    )
                fields = {}
            elif depth == 1 and previous in ("id", "name", "display_name"):
                fields[previous] = token
            previous = token
    except (ValueError, SyntaxError) as error:
        raise DataError(
            f"{path} is not a valid label map ({error}). Correct or remove it."
        ) from error
    return names


def class_names(
    seen: set[tuple[int | None, bytes | None]], label_map: Mapping[int, str]
) -> dict[int, str] | list[str]:
    """Names by stored id, in order of id. Just a list if the records hold names and no ids."""
    texts = {(number, text.decode(errors="replace")) for number, text in seen if text is not None}
    ids = {number for number, _ in seen}
    if None in ids:
        listed = [label_map[number] for number in sorted(label_map)]
        return list(dict.fromkeys([*listed, *sorted({text for _, text in texts})]))
    names = dict(label_map)
    for number, text in sorted(texts):
        assert number is not None
        known = names.setdefault(number, text)
        # A map may spell a name differently, but must not give it another id.
        if known != text and (number not in label_map or text in label_map.values()):
            raise DataError(
                f"The class id {number} means both {known!r} and {text!r} in these records and "
                "their label map. Open only files from one export, with the label map made for it."
            )
    names.update(
        {number: str(number) for number in ids if number is not None and number not in names}
    )
    return dict(sorted(names.items()))


def _unquote(token: str) -> str:
    """Text protos escape the bytes of UTF-8 as C does."""
    escaped = "".join(
        c if c.isascii() else "".join(f"\\x{b:02x}" for b in c.encode()) for c in token
    )
    return bytes(ast.literal_eval(f"b{escaped}")).decode(errors="replace")
