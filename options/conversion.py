"""The options of `convert`. After changing one, run scripts/describe_options.py."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import boundaries
from . import values as parsers
from .declaration import TOPICS, declared_in, option
from .policy import RerunPolicy, rerun_policy
from .values import Limit

_shaping = functools.partial(option, shapes_records=True)
_lasting = functools.partial(option, lasting=True)
_reading = functools.partial(option, shapes_records=True, files_only=True)
_per_feature = functools.partial(_reading, per_feature=True)
_listed = functools.partial(_reading, unset=(), repeatable=True)
# No decoder or step obeys these, so a rebuild that changes them can reuse the stored values.
_choosing = functools.partial(_reading, shapes_values=False)
_choosing_many = functools.partial(_listed, shapes_values=False)
_arranging = functools.partial(_shaping, shapes_values=False)
_keeping = functools.partial(_lasting, shapes_values=False)
_steering = functools.partial(option, shapes_values=False)


def _extent(size: Iterable[int]) -> str:
    return "x".join(map(str, size))


def _pairs(pairs: Iterable[Sequence[str]]) -> str:
    return ",".join(map("=".join, pairs))


@dataclasses.dataclass(frozen=True)
class Options:
    """Each declared field is a flag, a config key and a keyword."""

    resize: tuple[int, int] | None = _per_feature(
        "common",
        "HxW",
        "resize pictures, antialiased",
        parsers.height_and_width,
        shown=_extent,
    )
    split: boundaries.Division = _arranging(
        "common",
        "train=80,val=20",
        "divide the samples into splits",
        boundaries.division,
        unset=(),
        shown=boundaries.shown,
    )
    group_by: str | None = _arranging(
        "common",
        "REGEX|COLUMN|FIELD",
        "keep a patient or scene in one split",
        parsers.regex_or_name,
    )
    annotations: str | None = _choosing(
        "common", "PATH", "boxes from COCO, VOC, YOLO and other formats", parsers.path
    )
    masks: str | None = _choosing(
        "common", "DIR|FILE", "masks, paired by name, or one GeoJSON file", parsers.path
    )
    dry_run: bool = _steering(
        "common", None, "print the schema, classes, splits and size; write nothing", local_only=True
    )

    pattern: tuple[str, ...] = _choosing_many(
        "recipe",
        "[FEATURE=]PATTERN",
        "which files below SRC are samples, and what their names say",
        parsers.texts,
    )
    table: tuple[tuple[str, str], ...] = _choosing_many(
        "recipe", "[SPLIT=]FILE", "a table whose rows are joined to the samples", parsers.tables
    )
    on: str | None = _choosing(
        "recipe",
        "COLUMN[=FIELD]",
        "the column that joins a row to its file, or to a pattern's field",
        str,
    )
    root: str | None = _choosing(
        "recipe", "DIR", "where a table's file names are looked for", parsers.path
    )
    column: tuple[tuple[str, str], ...] = _choosing_many(
        "recipe",
        "NAME=USE",
        f"what a column or field is: {', '.join(parsers.COLUMN_USES)}, or part of a box",
        parsers.column_uses,
        shown=_pairs,
    )
    archives: bool = _choosing("recipe", None, "read the zip and tar files below SRC as folders")
    containers: bool = _choosing(
        "recipe",
        None,
        "read the samples in Parquet, TFRecord and IDX files, and in WebDataset shards",
    )
    encoding: str | None = _keeping(
        "recipe",
        "NAME",
        "the encoding of tables and text annotations",
        parsers.encoding,
        files_only=True,
    )

    channels: int = _per_feature(
        "pictures and values",
        "1|3|4",
        "grey, RGB or RGBA; 1 also mixes sound down",
        parsers.one_of(1, 3, 4),
        "3",
    )
    dtype: str | None = _shaping(
        "pictures and values",
        "T",
        "rescale pictures, and cast arrays, to this dtype",
        parsers.dtype,
        per_feature=True,
    )
    store: str = _per_feature(
        "pictures and values",
        "tensor|encoded|jpeg|png",
        "keep pictures as pixels or as their files' bytes, or encode them after the steps",
        parsers.one_of("tensor", "encoded", "jpeg", "png"),
        "tensor",
    )
    quality: int = _reading(
        "pictures and values", "N", "the quality of --store jpeg", parsers.quality, "90"
    )
    values: str | None = _reading(
        "pictures and values",
        "rescale|keep",
        "what --dtype does to pictures; unless given, it rescales",
        parsers.one_of("rescale", "keep"),
        stored=lambda chosen: chosen or "rescale",
    )
    bands: tuple[int, ...] = _per_feature(
        "pictures and values",
        "4,3,2",
        "the bands to keep, counted from 1",
        parsers.band_numbers,
        unset=(),
    )
    aspect: str = _reading(
        "steps",
        "stretch|crop|pad",
        "how --resize meets another aspect ratio",
        parsers.one_of("stretch", "crop", "pad"),
        "stretch",
    )
    short_side: int | None = _per_feature(
        "steps", "N", "resize so that the shorter side has N pixels", parsers.count
    )
    long_side: int | None = _per_feature(
        "steps", "N", "resize so that the longer side has N pixels", parsers.count
    )
    tile: tuple[int, ...] = _reading(
        "steps",
        "HxW[xD]|N",
        "cut pictures and volumes into records of this size, or sound into N samples each",
        parsers.extent,
        unset=(),
        shown=_extent,
    )
    stride: tuple[int, ...] = _reading(
        "steps",
        "HxW[xD]|N",
        "the step from one tile to the next, if it is not their size",
        parsers.extent,
        unset=(),
        shown=_extent,
    )
    tile_axes: str | None = _reading(
        "steps",
        "first",
        "cut along the first axes, even where a file names its dimensions",
        parsers.one_of("first"),
    )
    pad_value: int | None = _per_feature(
        "steps",
        "N",
        "what --aspect pad, --tile and --grid fill data with, unless it has a no-data value",
        parsers.integer,
    )
    grid: str | None = _reading(
        "steps",
        "FEATURE",
        "resample a sample's other scans, rasters and masks onto this feature's grid",
        parsers.name_or_none,
    )
    spacing: tuple[float, ...] = _reading(
        "steps", "X,Y,Z", "resample scans to this voxel size", parsers.spacing, unset=()
    )
    orient: str | None = _reading(
        "steps", "RAS", "turn scans so that their axes point this way", parsers.axis_codes
    )
    geometry: bool = _reading("steps", None, "store `affine`, and a raster's `crs`")
    map: Any = _reading(
        "steps",
        "FILE:FUNCTION",
        "run your function on each sample, last",
        parsers.function,
        stored=lambda function: function and str(function),
    )
    decoder: tuple[tuple[str, Any], ...] = _listed(
        "steps",
        ".EXT=FILE:FUNCTION",
        "read files of this extension with your function",
        parsers.decoders,
        stored=lambda decoders: [f".{extension}={function}" for extension, function in decoders],
    )
    background: tuple[int, ...] | None = _reading(
        "pictures and values", "COLOUR", "what lies behind transparent pixels", parsers.colour
    )
    schema: Any = _steering(
        "pictures and values",
        "FILE",
        "JSON with the dtypes and shapes to enforce",
        parsers.path_or_mapping,
    )

    seed: int = _arranging(
        "labels and splits", "N", "vary the splits and the order", parsers.integer, "0"
    )
    stratify: bool = _arranging(
        "labels and splits", None, "divide each class in the shares of --split"
    )
    split_by: str | None = _arranging(
        "labels and splits",
        "COLUMN|FIELD",
        "divide by a date or number, with --split train,val=2025-01-01",
        parsers.name_or_none,
    )
    classes: tuple[str, ...] = _steering(
        "labels and splits", "A,B", "give these classes the first ids", parsers.names, unset=()
    )
    class_order: str | None = _arranging(
        "labels and splits",
        "sorted|numeric",
        "the order of class ids; unless given, numeric if all names are numbers",
        parsers.one_of("sorted", "numeric"),
        stored=lambda chosen: chosen or "sorted",
    )
    rename_class: tuple[tuple[str, str], ...] = _choosing_many(
        "labels and splits",
        "OLD=NEW",
        "rename or merge classes; an empty NEW drops one",
        parsers.assignments,
        shown=_pairs,
        files_only=False,
    )
    rename_split: tuple[tuple[str, str], ...] = _choosing_many(
        "labels and splits",
        "OLD=NEW",
        "the split that a folder or cell stands for",
        parsers.split_names,
        shown=_pairs,
        files_only=False,
    )
    no_labels: bool = _arranging(
        "labels and splits", None, "take no labels from folders or columns"
    )
    allow_leaks: bool = _keeping(
        "labels and splits", None, "accept a group that lies in two splits"
    )

    annotation_fields: tuple[str, ...] = _reading(
        "boxes and masks",
        "A,B",
        f"what to store of {', '.join(parsers.ANNOTATION_FIELDS)}",
        parsers.annotation_fields,
        "boxes",
    )
    yolo_lines: str | None = _reading(
        "boxes and masks",
        "box|pose2|pose3|polygon",
        "what follows a YOLO line's class, where the files leave it unclear",
        parsers.one_of("box", "pose2", "pose3", "polygon"),
    )
    class_attribute: str | None = _reading(
        "boxes and masks",
        "NAME",
        "the attribute in VIA, Label Studio or GeoJSON that is the class",
        str,
    )
    palette: str | None = _choosing(
        "boxes and masks",
        "FILE",
        "the legend of colour masks",
        parsers.path,
        shown=lambda legend: f"{legend!s:.300}",
    )
    mask_values: tuple[tuple[int, int, int], ...] = _reading(
        "boxes and masks",
        "0-127=0,128-255=1",
        "turn a mask's grey values into class ids",
        parsers.value_ranges,
        unset=(),
        shown=lambda ranges: ",".join(f"{low}-{high}={new}" for low, high, new in ranges),
    )
    mask_colours: tuple[str, ...] = _reading(
        "boxes and masks",
        "000000,ff0000",
        "turn these colours of masks into the class ids 0, 1 and so on",
        parsers.hex_colours,
        unset=(),
    )
    mask_foreground: int | None = _reading(
        "boxes and masks",
        "1|255",
        "store masks of two values as 0 and this, whichever two their files have",
        parsers.one_of(1, 255),
    )
    mask_padding: int | None = _reading(
        "boxes and masks",
        "N",
        "what --aspect pad and --tile fill a mask with, in place of the value for unknown",
        parsers.byte,
    )
    blank_masks: tuple[str, ...] = _reading(
        "boxes and masks",
        "A,B",
        "classes whose pictures get a mask of zeros, if the mask's pattern finds none",
        parsers.names,
        unset=(),
    )

    members: tuple[str, ...] = _reading(
        "arrays and scans",
        "X,Y",
        "the members of .npz and HDF5 files to keep",
        parsers.names,
        unset=(),
    )
    rows: bool = _reading("arrays and scans", None, "make a record of each row of an array")
    dicom: str = _reading(
        "arrays and scans",
        "series|files",
        "stack a series, or take each file alone",
        parsers.one_of("series", "files"),
        "series",
    )
    structures: str | None = _reading(
        "arrays and scans",
        "masks|ignore",
        "make DICOM-SEG and RTSTRUCT files the masks of their series, or leave them out",
        parsers.one_of("masks", "ignore"),
    )
    invert_monochrome1: bool = _reading(
        "arrays and scans", None, "invert DICOM files in which low values are white"
    )
    suv: bool = _reading("arrays and scans", None, "store PET values as body-weight SUV")
    file_units: bool = _reading(
        "arrays and scans", None, "keep each file's own unit, and a GeoTIFF's stored numbers"
    )
    dicom_fields: tuple[str, ...] = _reading(
        "arrays and scans", "A,B", "header fields to keep, by keyword", parsers.names, unset=()
    )

    fps: float | None = _reading(
        "video and sound",
        "N",
        "the frames to take from each second of a video; unless given, 1",
        parsers.rate,
        shown=lambda rate: f"{rate:.15g}",
    )
    clip: int | None = _reading(
        "video and sound", "N", "make one record, `video`, of every N frames", parsers.count
    )
    sample_rate: int | None = _reading(
        "video and sound", "HZ", "resample sound to this rate", parsers.count
    )
    media: bool = _reading(
        "video and sound", None, "read video and sound even where the source holds other data"
    )

    decimal: str | None = _choosing(
        "tables",
        ".|,",
        "the decimal mark, where the table leaves it unclear",
        parsers.one_of(".", ","),
    )

    shard_size: int = _keeping(
        "shards", "SIZE", "the size that a shard should have", parsers.byte_size, "128MB"
    )
    num_shards: int | None = _keeping(
        "shards", "N", "the number of shards in each split", parsers.count
    )
    compression: str = _arranging(
        "shards", "none|gzip", "compress the shards", parsers.one_of("none", "gzip"), "none"
    )

    max_rejected: Limit = _steering(
        "limits", "N|P%", "bad samples to accept in one run", parsers.limit, "1%"
    )
    max_removed: Limit = _steering(
        "limits",
        "N|P%",
        "records, or their annotations, that one run may lose",
        parsers.limit,
        "50%",
    )
    max_record_size: int = _lasting(
        "limits", "SIZE", "reject anything larger", parsers.byte_size, "1GiB"
    )

    sample_timeout: float = _steering(
        "limits",
        "TIME",
        "reject a sample that takes longer; 0 decodes in this process, unguarded",
        parsers.duration,
        "10m",
    )
    duplicates: str = _keeping(
        "findings",
        "safe|warn|drop|refuse",
        "keep copies out of each other's splits; or store them as they are, keep one, or stop",
        parsers.one_of("safe", "warn", "drop", "refuse"),
        "safe",
    )
    strict: bool = _steering("findings", None, "stop on notes too, unless they are accepted")
    accept: tuple[str, ...] = option(
        "findings",
        "CODE",
        "store the source as it is despite this finding, now and in later runs",
        parsers.repeated_names,
        unset=(),
        repeatable=True,
    )

    append: bool = _steering(
        "later runs", None, "keep records whose files have gone, in this run and all later ones"
    )
    allow_shrink: bool = _steering(
        "later runs",
        None,
        "accept any loss: past --max-removed, of a split, or of appended records",
    )
    allow_replace: bool = _steering(
        "later runs", None, "let a reused file name overwrite an appended record"
    )
    settle: float | None = _steering(
        "later runs",
        "10m",
        "leave samples whose files are younger for later",
        parsers.duration,
        files_only=True,
    )
    ready: str | None = _steering(
        "later runs",
        "NAME",
        "leave folders without this marker file for later",
        parsers.file_name,
        files_only=True,
    )
    check_content: bool = _steering(
        "later runs", None, "find changes by hashing files, not by size and time"
    )
    rebuild: bool = _steering(
        "later runs", None, "make the next version anew, and decode only what that needs"
    )
    keep: int | None = _steering(
        "later runs", "N", "afterwards, remove all but the last N versions", parsers.count
    )

    # Each value that names a feature: the option, the feature and the value. See `of`.
    named: tuple[tuple[str, str, Any], ...] = ()
    # The dataset holds its masks as plain tensors, so --store encoded leaves them so.
    has_plain_masks: bool = False
    # What --palette's file holds: each class, and its colour or its one value.
    legend: tuple[tuple[str, tuple[int, ...]], ...] = ()
    # The `Origin` of the samples, if the source is a dataset.
    origin: Any = None
    # The options that detection supplied. A pattern among them must cover every data file.
    found: tuple[str, ...] = ()
    # The version that is being written has several splits.
    has_splits: bool = False
    # What the dataset's features are brought to: a kind such as "unit", its value and the feature.
    conventions: tuple[tuple[str, Any, str], ...] = ()

    def convention(self, kind: str, feature: str) -> Any:
        return next((v for k, v, each in self.conventions if (k, each) == (kind, feature)), None)

    def of(self, feature: str) -> Options:
        """The options as they hold for one feature."""
        return self._by_feature.get(feature, self) if self.named else self

    @functools.cached_property
    def _by_feature(self) -> dict[str, Options]:
        own: dict[str, dict[str, Any]] = {}
        for name, feature, value in self.named:
            unset = {each: getattr(Options, each) for each in rivals_of(name)}
            own[feature] = unset | own.get(feature, {}) | {name: value}
        return {
            feature: dataclasses.replace(self, named=(), **values)
            for feature, values in own.items()
        }

    def names(self, feature: str, *options: str) -> bool:
        """Whether one of these options is given for the feature by name."""
        return bool(self.named) and any(
            n in options and each == feature for n, each, _ in self.named
        )

    def value_of(self, name: str) -> Any:
        """An option's parsed value, with those for single features."""
        value = getattr(self, name)
        if not (own := {feature: each for option, feature, each in self.named if option == name}):
            return value
        return own if value == getattr(Options, name) else {"": value, **own}

    @functools.cached_property
    def resizes(self) -> bool:
        """Whether anything gets another size."""
        is_named = any(name in SIZES for name, _, _ in self.named)
        return bool(self.resize or self.short_side or self.long_side or is_named)

    def scaled_size(self, old: tuple[int, int]) -> tuple[int, int] | None:
        """What an upright picture is scaled to, before it is cropped or padded."""
        if self.resize and self.aspect == "stretch":
            return self.resize
        if self.resize:
            factors = (new / was for new, was in zip(self.resize, old, strict=True))
            factor = max(factors) if self.aspect == "crop" else min(factors)
        elif self.short_side:
            factor = self.short_side / min(old)
        elif self.long_side:
            factor = self.long_side / max(old)
        else:
            return None
        return max(round(old[0] * factor), 1), max(round(old[1] * factor), 1)

    @property
    def reads_media(self) -> bool:
        """Whether video and sound are samples, and not strays among other files.

        Nothing strays into a container's rows.
        """
        return self.containers or any(getattr(self, name) for name in MEDIA_OPTIONS)

    @property
    def own_extensions(self) -> tuple[str, ...]:
        """The endings of the files that --decoder reads."""
        return tuple(f".{extension}" for extension, _ in self.decoder)

    @property
    def policy(self) -> RerunPolicy:
        return rerun_policy(self.append, self.rebuild, self.allow_shrink, self.allow_replace)

    @property
    def separates_copies(self) -> bool:
        return self.duplicates in ("safe", "drop")

    @property
    def shares(self) -> tuple[tuple[str, float], ...]:
        """Empty under --split-by, where each sample's own value states its split."""
        return () if boundaries.has_boundaries(self.split) else self.split

    @property
    def divided_splits(self) -> tuple[str, ...]:
        """The splits between which we choose, and not the source."""
        return tuple(name for name, _ in self.shares)

    @property
    def accepted(self) -> tuple[str, ...]:
        """The codes that do not stop a run. To store copies as they are accepts their stops."""
        of_copies = ("duplicates-across-labels", "patient-across-splits")
        return self.accept if self.separates_copies else (*self.accept, *of_copies)

    @property
    def gzip(self) -> bool:
        return self.compression == "gzip"


@dataclasses.dataclass(frozen=True)
class LaunchOptions:
    """Flags that say how the job is started. They never reach a worker."""

    workers: int | None = option(
        "running", "N", "local cores to use, in place of all", parsers.count, local_only=True
    )
    no_wait: bool = option(
        "running", None, "submit to a remote runner, and return", local_only=True
    )
    config: str | None = option(
        "running",
        "FILE",
        "read options, SRC and DST from a TOML file",
        parsers.path,
        local_only=True,
    )


OPTIONS = declared_in(Options)
FLAGS = {**OPTIONS, **declared_in(LaunchOptions)}
FLAGS_BY_TOPIC = {
    topic: [each for each in FLAGS.values() if each.topic == topic] for topic in TOPICS
}
SIZES = ("resize", "short_side", "long_side")
MEDIA_OPTIONS = ("media", "fps", "clip", "sample_rate")
# Options of which only one may be given. A flag replaces its rival in a config file.
RIVALS = (("shard_size", "num_shards"), SIZES)
# The options that decide how samples are divided.
SPLIT_OPTIONS = frozenset({"split", "seed", "group_by", "stratify", "split_by"})


def rivals_of(name: str) -> tuple[str, ...]:
    """With the option itself."""
    return next((each for each in RIVALS if name in each), (name,))


def fields_of(values: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `Options` for these parsed values. See `Options.value_of` for the reverse."""
    fields, named = dict(values), []
    for name, value in sorted(values.items()):
        if OPTIONS[name].per_feature and isinstance(value, dict):
            fields[name] = value.get("", getattr(Options, name))
            named += [(name, feature, each) for feature, each in value.items() if feature]
    return fields | {"named": tuple(named)}
