"""The options of `convert`. After changing one, run scripts/describe_options.py."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from . import values
from .declaration import TOPICS, declared_in, option
from .values import Limit

# A protobuf message, and so an Example, stops at 2 GiB.
_LARGEST_RECORD = 2**31 - 2**20

_shaping = functools.partial(option, shapes_records=True)
_reading = functools.partial(option, shapes_records=True, files_only=True)


@dataclasses.dataclass(frozen=True)
class Options:
    """Each field is a flag, a config key and a keyword."""

    resize: tuple[int, int] | None = _reading(
        "common",
        "HxW",
        "resize pictures, antialiased",
        values.height_and_width,
        shown=lambda size: "x".join(map(str, size)),
    )
    split: tuple[tuple[str, float], ...] = _shaping(
        "common",
        "train=80,val=20",
        "divide the samples into splits",
        values.shares,
        unset=(),
        shown=lambda shares: ",".join(f"{name}={share * 100:g}" for name, share in shares),
    )
    group_by: str | None = _shaping(
        "common", "REGEX|COLUMN|FIELD", "keep a patient or scene in one split", values.regex_or_name
    )
    annotations: str | None = _reading(
        "common", "PATH", "boxes from COCO, Pascal VOC or YOLO", values.path
    )
    masks: str | None = _reading("common", "DIR", "masks, paired by name", values.path)
    dry_run: bool = option(
        "common", None, "print the schema, classes, splits and size; write nothing", local_only=True
    )

    channels: int = _reading(
        "pictures and values", "1|3|4", "grey, RGB or RGBA", values.one_of(1, 3, 4), "3"
    )
    dtype: str | None = _shaping(
        "pictures and values", "T", "rescale pictures, and cast arrays, to this dtype", values.dtype
    )
    store: str = _reading(
        "pictures and values",
        "tensor|encoded",
        "keep pictures as pixels, or as JPEG and PNG",
        values.one_of("tensor", "encoded"),
        "tensor",
    )
    schema: Any = option(
        "pictures and values",
        "FILE",
        "JSON with the dtypes and shapes to enforce",
        values.path_or_mapping,
    )

    seed: int = _shaping(
        "labels and splits", "N", "vary the splits and the order", values.integer, "0"
    )
    stratify: bool = _shaping(
        "labels and splits", None, "divide each class in the shares of --split"
    )
    classes: tuple[str, ...] = option(
        "labels and splits", "A,B", "give these classes the first ids", values.names, unset=()
    )
    no_labels: bool = _shaping("labels and splits", None, "take no labels from folders or columns")
    allow_leaks: bool = option("labels and splits", None, "accept a group that lies in two splits")

    members: tuple[str, ...] = _reading(
        "arrays and scans",
        "X,Y",
        "the members of .npz and HDF5 files to keep",
        values.names,
        unset=(),
    )
    rows: bool = _reading("arrays and scans", None, "make a record of each row of an array")
    dicom: str = _reading(
        "arrays and scans",
        "series|files",
        "stack a series, or take each file alone",
        values.one_of("series", "files"),
        "series",
    )
    dicom_fields: tuple[str, ...] = _reading(
        "arrays and scans", "A,B", "header fields to keep, by keyword", values.names, unset=()
    )

    path_columns: tuple[str, ...] = _reading(
        "tables",
        "A,B",
        "the columns that name files, if their cells do not show it",
        values.names,
        unset=(),
    )
    label_column: str | None = _reading(
        "tables", "NAME", "the column of classes, if it is not label, labels or class", str
    )
    text_columns: tuple[str, ...] = _reading(
        "tables", "A,B", "columns to keep as text", values.names, unset=()
    )
    drop_columns: tuple[str, ...] = _reading(
        "tables", "A,B", "columns to leave out", values.names, unset=()
    )
    decimal: str | None = _reading(
        "tables",
        ".|,",
        "the decimal mark, where the table leaves it unclear",
        values.one_of(".", ","),
    )

    shard_size: int = option(
        "shards", "SIZE", "the size that a shard should have", values.byte_size, "128MB"
    )
    num_shards: int | None = option(
        "shards", "N", "the number of shards in each split", values.count
    )
    compression: str = _shaping(
        "shards", "none|gzip", "compress the shards", values.one_of("none", "gzip"), "none"
    )

    max_rejected: Limit = option(
        "limits", "N|P%", "bad samples to accept in one run", values.limit, "1%"
    )
    max_removed: Limit = option(
        "limits",
        "N|P%",
        "records, or their annotations, that one run may lose",
        values.limit,
        "50%",
    )
    max_record_size: int = option(
        "limits", "SIZE", "reject anything larger", values.byte_size, "1GiB"
    )

    duplicates: str = option(
        "findings",
        "warn|drop|refuse",
        "what to do about samples of equal content",
        values.one_of("warn", "drop", "refuse"),
        "warn",
    )
    strict: bool = option("findings", None, "refuse on any finding that is not accepted")
    accept: tuple[str, ...] = option(
        "findings",
        "CODE",
        "a finding that --strict lets pass",
        values.repeated_names,
        unset=(),
        repeatable=True,
    )

    append: bool = option(
        "later runs", None, "keep records whose files have gone, in this run and all later ones"
    )
    allow_shrink: bool = option(
        "later runs",
        None,
        "accept any loss: past --max-removed, of a split, or of appended records",
    )
    allow_replace: bool = option(
        "later runs", None, "let a reused file name overwrite an appended record"
    )
    settle: float | None = option(
        "later runs",
        "10m",
        "leave samples whose files are younger for later",
        values.duration,
        files_only=True,
    )
    ready: str | None = option(
        "later runs",
        "NAME",
        "leave folders without this marker file for later",
        values.file_name,
        files_only=True,
    )
    check_content: bool = option(
        "later runs", None, "find changes by hashing files, not by size and time"
    )
    rebuild: bool = option("later runs", None, "make the next version from scratch")
    keep: int | None = option(
        "later runs", "N", "afterwards, remove all but the last N versions", values.count
    )

    @property
    def gzip(self) -> bool:
        return self.compression == "gzip"


@dataclasses.dataclass(frozen=True)
class LaunchOptions:
    """Flags that say how the job is started. They never reach a worker."""

    workers: int | None = option(
        "running", "N", "local cores to use, in place of all", values.count, local_only=True
    )
    no_wait: bool = option(
        "running", None, "submit to a remote runner, and return", local_only=True
    )
    config: str | None = option(
        "running",
        "FILE",
        "read options, SRC and DST from a TOML file",
        values.path,
        local_only=True,
    )


OPTIONS = declared_in(Options)
FLAGS = {**OPTIONS, **declared_in(LaunchOptions)}
FLAGS_BY_TOPIC = {
    topic: [each for each in FLAGS.values() if each.topic == topic] for topic in TOPICS
}
# Options of which only one may be given. A flag replaces its rival in a config file.
RIVALS = (("shard_size", "num_shards"),)


def contradiction_in(given: Mapping[str, Any]) -> str | None:
    """Why these parsed values cannot hold together, if they cannot."""
    if given.get("store") == "encoded" and "resize" in given:
        return "--store encoded keeps each picture's bytes, so it cannot --resize."
    if given.get("store") == "encoded" and given.get("dtype", "uint8") not in ("uint8", "uint16"):
        return "--store encoded holds only uint8 or uint16. Use --store tensor."
    if given.get("max_record_size", 0) > _LARGEST_RECORD:
        return "--max-record-size must stay under 2GiB, the limit of a TFRecord Example."
    if given.get("stratify") and not given.get("split"):
        return "--stratify needs the shares that --split gives."
    for first, second in RIVALS:
        if first in given and second in given:
            return f"Give {OPTIONS[first].flag} or {OPTIONS[second].flag}, not both."
    return None
