"""The options of `convert`. After changing one, run scripts/describe_options.py."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import values
from .declaration import TOPICS, declared_in, option
from .values import Limit

# A protobuf message, and so an Example, stops at 2 GiB.
_LARGEST_RECORD = 2**31 - 2**20

_shaping = functools.partial(option, shapes_records=True)
_reading = functools.partial(option, shapes_records=True, files_only=True)
_listed = functools.partial(_reading, unset=(), repeatable=True)


def _pairs(pairs: Iterable[Sequence[str]]) -> str:
    return ",".join(map("=".join, pairs))


@dataclasses.dataclass(frozen=True)
class Options:
    """Each declared field is a flag, a config key and a keyword."""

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
        "common", "PATH", "boxes from COCO, VOC, YOLO and other formats", values.path
    )
    masks: str | None = _reading("common", "DIR", "masks, paired by name", values.path)
    dry_run: bool = option(
        "common", None, "print the schema, classes, splits and size; write nothing", local_only=True
    )

    pattern: tuple[str, ...] = _listed(
        "recipe",
        "[FEATURE=]PATTERN",
        "which files below SRC are samples, and what their names say",
        values.texts,
    )
    table: tuple[tuple[str, str], ...] = _listed(
        "recipe", "[SPLIT=]FILE", "a table whose rows are joined to the samples", values.tables
    )
    on: str | None = _reading(
        "recipe",
        "COLUMN[=FIELD]",
        "the column that joins a row to its file, or to a pattern's field",
        str,
    )
    root: str | None = _reading(
        "recipe", "DIR", "where a table's file names are looked for", values.path
    )
    column: tuple[tuple[str, str], ...] = _listed(
        "recipe",
        "NAME=USE",
        f"what a column or field is: {', '.join(values.COLUMN_USES)}",
        values.column_uses,
        shown=_pairs,
    )
    encoding: str | None = option(
        "recipe",
        "NAME",
        "the encoding of tables and text annotations",
        values.encoding,
        files_only=True,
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
    background: tuple[int, ...] | None = _reading(
        "pictures and values", "COLOUR", "what lies behind transparent pixels", values.colour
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
    class_order: str = _shaping(
        "labels and splits",
        "sorted|numeric",
        "the order of class ids",
        values.one_of("sorted", "numeric"),
        "sorted",
    )
    rename_class: tuple[tuple[str, str], ...] = _listed(
        "labels and splits",
        "OLD=NEW",
        "rename or merge classes; an empty NEW drops one",
        values.assignments,
        shown=_pairs,
        files_only=False,
    )
    rename_split: tuple[tuple[str, str], ...] = _listed(
        "labels and splits",
        "OLD=NEW",
        "the split that a folder or cell stands for",
        values.split_names,
        shown=_pairs,
        files_only=False,
    )
    no_labels: bool = _shaping("labels and splits", None, "take no labels from folders or columns")
    allow_leaks: bool = option("labels and splits", None, "accept a group that lies in two splits")

    annotation_fields: tuple[str, ...] = _reading(
        "boxes and masks",
        "A,B",
        f"what to store of {', '.join(values.ANNOTATION_FIELDS)}",
        values.annotation_fields,
        "boxes",
    )
    yolo_lines: str | None = _reading(
        "boxes and masks",
        "box|pose2|pose3|polygon",
        "what follows a YOLO line's class, where the files leave it unclear",
        values.one_of("box", "pose2", "pose3", "polygon"),
    )
    palette: str | None = _reading(
        "boxes and masks",
        "FILE",
        "the legend of colour masks",
        values.path,
        shown=lambda legend: f"{legend!s:.300}",
    )
    mask_values: tuple[tuple[int, int, int], ...] = _reading(
        "boxes and masks",
        "0-127=0,128-255=1",
        "turn a mask's grey values into class ids",
        values.value_ranges,
        unset=(),
        shown=lambda ranges: ",".join(f"{low}-{high}={new}" for low, high, new in ranges),
    )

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
        "short for --column A=file",
        values.names,
        unset=(),
    )
    label_column: str | None = _reading("tables", "NAME", "short for --column NAME=label", str)
    text_columns: tuple[str, ...] = _reading(
        "tables", "A,B", "short for --column A=text", values.names, unset=()
    )
    drop_columns: tuple[str, ...] = _reading(
        "tables", "A,B", "short for --column A=drop", values.names, unset=()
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

    # What --palette's file holds: each class, and its colour or its one value.
    legend: tuple[tuple[str, tuple[int, ...]], ...] = ()
    # The options that detection supplied. A pattern among them must cover every data file.
    found: tuple[str, ...] = ()
    # The dataset was begun before there were recipes, and its source is read as it was then.
    predates_recipes: bool = False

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
    if "palette" in given and "mask_values" in given:
        return "Give --palette or --mask-values, not both."
    if "background" in given and given.get("channels") == 4:
        return "--channels 4 keeps the transparency, so there is no --background."
    for first, second in RIVALS:
        if first in given and second in given:
            return f"Give {OPTIONS[first].flag} or {OPTIONS[second].flag}, not both."
    return None
