"""Anyone's TFRecords, opened by scanning them."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ...dataset.errors import DataError, UsageError
from ...dataset.storage import Storage, is_remote, locate
from ...formats import object_detection as detection
from ..dense_batches import PARALLEL_CALLS
from ..parsing import padded, select
from ..streams import ReadOrder, Span, prefetched, record_stream, unconverted
from ..supervised import Sides
from .codegen import compile_parser, parser_source
from .diagnose import Problem, diagnose
from .files import RecordFile, find_record_files
from .outputs import detection_outputs, plain_outputs
from .scan import Scan, scan
from .schema import ForeignSchema

PathLike = str | os.PathLike[str]
Names = Iterable[str] | None


def open_tfrecords(
    path_or_glob: PathLike | Sequence[PathLike],
    *,
    sample: int | None = None,
    label_map: PathLike | None = None,
    storage: Storage | None = None,
) -> TFRecords:
    """Opens a file, folder or glob, or a list of them, by scanning every record.

    With `sample`, only about that many are scanned, so a rare key or length may be missed.
    """
    from tqdm import tqdm

    storage = storage or Storage()
    patterns = [path_or_glob] if isinstance(path_or_glob, (str, os.PathLike)) else path_or_glob
    found = (find_record_files(locate(each), storage) for each in patterns)
    files = list(dict.fromkeys(file for each in found for file in each))
    if not files or (sample is not None and sample < 1):
        raise UsageError("Give at least one path, and a sample of at least one record.")
    total = sum(file.size for file in files)
    with tqdm(
        desc="Scanning", total=total, unit="B", unit_scale=True, delay=1, disable=None, leave=False
    ) as bar:
        scanned = scan(files, storage, sample, bar.update)
    if not scanned.features:
        raise DataError(
            f"{files[0].path} holds no records with features. Check how it was written."
        )
    return TFRecords(files, scanned, storage, locate(label_map) if label_map else None)


class TFRecords:
    """`records` is the number scanned: all of them, unless `sampled`."""

    def __init__(
        self, files: list[RecordFile], scanned: Scan, storage: Storage, label_map: str | None
    ) -> None:
        self.record_files = files
        self.storage = storage
        self.records = scanned.records
        self.sampled = scanned.sampled
        self.classes: list[str] = []
        self._scan = scanned
        raw = list(scanned.features.values())
        has_boxes = self._prepare_boxes()
        outputs = plain_outputs(raw, [detection.IMAGE] if has_boxes else [])
        if has_boxes:
            known = (
                detection.read_label_map(label_map, storage)
                if label_map
                else detection.find_label_map(self.files(), storage)
            )
            names = detection.class_names(scanned.box_classes, known)
            self.classes = list(names.values() if isinstance(names, dict) else names)
            outputs = {**detection_outputs(outputs, names), **outputs}
        self.schema = ForeignSchema(
            outputs,
            raw,
            any(feature.in_sequence for feature in raw),
            sorted({file.compression for file in files if file.size} or {""}),
            storage if any(map(is_remote, self.files())) else None,
        )

    def __repr__(self) -> str:
        scanned = f"a sample of {self.records}" if self.sampled else self.records
        return f"<TFRecords: {len(self.record_files)} files, {scanned} records>"

    @property
    def splits(self) -> dict[str, int]:
        return {"train": self.records}

    def files(self, split: str = "train") -> list[str]:
        _check_split(split)
        return [file.path for file in self.record_files]

    def parse_fn(self, features: Names = None) -> Callable[[Any], dict[str, Any]]:
        """A function from one serialized record to a dict of tensors."""
        return compile_parser(self.schema, select(self.schema, features))

    def batch_parse_fn(
        self, features: Names = None, pad: bool = False
    ) -> Callable[[Any], dict[str, Any]]:
        """A function from a vector of records to batched tensors, ragged unless `pad`."""
        import tensorflow as tf

        parse = self.parse_fn(features)

        def parse_batch(records: Any) -> Any:
            examples = tf.data.Dataset.from_tensor_slices(records).map(parse)
            return _batched(examples, tf.size(records, tf.int64), False, pad).get_single_element()

        return unconverted(parse_batch)

    def parser_source(self) -> str:
        """The source of `parse_fn()`, as a module that needs only TensorFlow."""
        note = f"\n\nMade from a sample of {self.records} records.\n" if self.sampled else ""
        return parser_source(self.schema, self.schema, note)

    def diagnose(self, feature_description: Mapping[str, Any]) -> list[Problem]:
        """Each key that cannot parse, what it really holds, and what to write instead."""
        return diagnose(feature_description, self.schema.raw, self.records)

    def load(
        self,
        split: str = "train",
        batch_size: int | None = None,
        shuffle: bool = False,
        as_supervised: bool = False,
        *,
        features: Names = None,
        resize: tuple[int, int] | None = None,
        pad: bool = False,
        seed: int | None = None,
        shard: tuple[int, int] | None = None,
        drop_remainder: bool = False,
    ) -> Any:
        """Like `Dataset.load`. `resize=(height, width)` gives every decoded picture one size."""
        _check_split(split)
        names = select(self.schema, features)
        sides = None
        if as_supervised:
            if features is None and "boxes" in self.schema:
                names = [name for name in names if not name.startswith("image/")]
            sides = Sides.of(
                {n: len(self.schema[n].shape or ()) for n in names}, features is not None
            )
            names = [*sides.inputs, *sides.targets]
        parse = self.parse_fn(names)
        pictures = [name for name in names if self.schema[name].is_picture] if resize else []
        if resize and not pictures:
            raise UsageError("resize needs an encoded picture among the features.")

        def prepare(record: Any) -> dict[str, Any]:
            values = parse(record)
            return {**values, **{name: _resized(values[name], resize) for name in pictures}}

        spans = [
            Span(file.path, file.compression, file.size, count)
            for file, count in zip(self.record_files, self._scan.counts, strict=True)
        ]
        record_size = self._scan.payload_size / self.records
        stream = record_stream(spans, ReadOrder(shuffle, seed, shard), record_size, self.storage)
        stream = stream.map(unconverted(prepare), PARALLEL_CALLS)
        if batch_size:
            stream = _batched(stream, batch_size, drop_remainder, pad)
        return prefetched(stream.map(unconverted(sides.pair)) if sides else stream)

    def _prepare_boxes(self) -> bool:
        """Whether these have the Object Detection keys, whose lists are then read as varying."""
        features = self._scan.features
        image = features.get((detection.IMAGE, False))
        corners = [features.get((key, False)) for key in detection.CORNERS]
        if not (image and image.length == 1 and image.content and image.content.kind == "image"):
            return False
        if not all(corner and corner.kinds <= {"float_list"} for corner in corners):
            return False
        if self._scan.uneven_boxes:
            warnings.warn(
                f"boxes and box_labels are left out: in {self._scan.uneven_boxes} records the "
                "lists of corners and classes differ in length.",
                stacklevel=4,
            )
            return False
        for (key, _), feature in features.items():
            feature.per_object = key.startswith("image/object/")
            if key in detection.CORNERS:
                feature.kinds.add("float_list")
        return True


def _check_split(split: str) -> None:
    if split != "train":
        raise UsageError(f"These files have no split {split!r}. Open that split's own files.")


def _resized(image: Any, size: Any) -> Any:
    import tensorflow as tf

    return tf.saturate_cast(tf.round(tf.image.resize(image, size, antialias=True)), image.dtype)


def _batched(examples: Any, size: Any, drop_remainder: bool, pad: bool) -> Any:
    batches = examples.ragged_batch(size, drop_remainder)
    if not pad:
        return batches
    labels = [name for name in examples.element_spec if "label" in name.lower()]
    return batches.map(unconverted(lambda batch: padded(batch, labels)))
