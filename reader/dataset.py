"""A dataset, opened from its manifest."""

from __future__ import annotations

import collections
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..dataset.errors import DataError, UsageError
from ..dataset.features import Feature
from ..dataset.folder import DatasetFolder
from ..dataset.manifest import DROPPED, Rejected, Shard
from ..dataset.roles import role_of
from ..dataset.schema import Schema
from ..dataset.storage import Storage, locate
from ..dataset.stored_transforms import StoredTransform, stored_transforms
from .compatibility import merged_schema
from .dense_batches import PARALLEL_CALLS, chunk_size, join_chunks, tail_parser
from .foreign.codegen import as_foreign, parser_source
from .opened_version import OpenedVersion
from .parsing import Parser, padded, select
from .preparing import prepare
from .random_access import RandomAccess
from .streams import ReadOrder, Span, prefetched, record_stream, unconverted
from .supervised import Sides
from .transform import Transform

PathLike = str | os.PathLike[str]
Names = Iterable[str] | None


def open_dataset(
    path: PathLike | Sequence[PathLike],
    version: int | str | Sequence[int | str | None] | None = None,
    *,
    classes: Sequence[str] | None = None,
    storage: Storage | None = None,
) -> Dataset:
    """Opens the latest version, or that with this number or tag. A list of paths is read as one.

    Labels index `classes` if it is given, and else the class lists merged by name:

        old = open_dataset("data/2025")
        new = open_dataset("data/2026", classes=old.classes)
    """
    paths = [path] if isinstance(path, (str, os.PathLike)) else list(path)
    is_list = isinstance(version, Sequence) and not isinstance(version, str)
    versions: list[Any] = list(version) if is_list else [version] * len(paths)  # type: ignore[arg-type]
    if not paths or len(versions) != len(paths):
        raise UsageError("Give at least one path, and either one version or one for each path.")
    folders = [DatasetFolder(locate(each), storage or Storage()) for each in paths]
    manifests = [folder.manifest(each) for folder, each in zip(folders, versions, strict=True)]
    found = list(dict.fromkeys(name for manifest in manifests for name in manifest.classes))
    names = found if classes is None else list(classes)
    ids = {name: number for number, name in enumerate(names)}
    if len(ids) < len(names):
        raise UsageError("`classes` names a class twice.")

    members = []
    for folder, manifest in zip(folders, manifests, strict=True):
        if unknown := [name for name in manifest.used_classes() if name not in ids]:
            raise DataError(
                f"{folder.root} has records of {', '.join(map(repr, unknown[:10]))}, which "
                "`classes` lacks. Add them to the end of that list."
            )
        if manifest.options.get("palette") and names[: len(manifest.classes)] != manifest.classes:
            raise DataError(
                f"The masks of {folder.root} hold its own class ids, which cannot be "
                f"renumbered. Convert it with --classes in the order wanted."
            )
        members.append(
            OpenedVersion(folder, manifest, tuple(ids.get(n, -1) for n in manifest.classes))
        )
    return Dataset(members, names)


class Dataset:
    """`schema` maps features to dtype and shape, and `splits` maps splits to record counts."""

    def __init__(self, members: list[OpenedVersion], classes: list[str]) -> None:
        self.members = members
        self.classes = classes
        self.schema: Schema = merged_schema(members)
        self.roles = {name: role_of(name, members[0].manifest.roles).name for name in self.schema}
        self.version = members[0].manifest.version
        counts: collections.Counter[str] = collections.Counter()
        for member in members:
            counts.update(member.manifest.splits)
        self.splits = dict(counts)

    def __repr__(self) -> str:
        places = ", ".join(f"{m.folder.root} version {m.manifest.version}" for m in self.members)
        return f"<Dataset {places}: {self.splits}>"

    @property
    def compression(self) -> str:
        """The `compression_type` with which `tf.data.TFRecordDataset` reads `files()`."""
        if len({member.compression for member in self.members}) > 1:
            raise UsageError("These datasets differ in compression. Use load(), which reads both.")
        return self.members[0].compression

    @property
    def transforms(self) -> dict[str, StoredTransform]:
        """The fitted transforms by name. Of several datasets, the first one's."""
        return stored_transforms(self.members[0].folder, self.version)

    def files(self, split: str = "train") -> list[str]:
        return [member.folder.path(shard.path) for member, shard in self._shards(split)]

    def rejected(self) -> list[Rejected]:
        """The samples that were left out, each with `key`, `reason` and `remedy`."""
        return [
            r
            for member in self.members
            for r in member.folder.rejects(member.manifest)
            if r.cause != DROPPED
        ]

    def parse_fn(self, features: Names = None) -> Callable[[Any], dict[str, Any]]:
        """A function from one serialized record to a dict of tensors."""
        parser = self._standalone_parser(features)
        return unconverted(lambda record: parser.parse(record))

    def batch_parse_fn(
        self, features: Names = None, pad: bool = False
    ) -> Callable[[Any], dict[str, Any]]:
        """A function from a vector of records to batched tensors, ragged unless `pad`."""
        parser = self._standalone_parser(features)
        labels = _label_names(parser.features.items())
        if pad:
            return unconverted(lambda records: padded(parser.parse_batch(records), labels))
        return unconverted(lambda records: parser.parse_batch(records))

    def parser_source(self) -> str:
        """A module that parses the stored records, and needs only TensorFlow."""
        if len(self.members) > 1 or self.classes != self.members[0].manifest.classes:
            raise UsageError("A stand-alone parser reads one dataset, with its own class ids.")
        return parser_source(as_foreign(self.schema, self.compression), self.schema)

    def transform(self, name: str) -> Transform:
        """A fitted transform as a function on batches of raw tensors, for serving."""
        return Transform.load(self.members[0], name, self.schema, self.classes)

    def prepare(
        self, path_or_bytes: Any, *, map: Any = None, decoder: Any = None, name: str | None = None
    ) -> Any:
        """The values that `convert` would store for this file, as a dict. It needs no TensorFlow.

        A dict of files gives each named feature its own. Tiles and yielded records come as a list,
        and a dropped sample as None. `name` is the key, and gives bytes their extension.
        """
        folder, manifest, _ = self.members[0]
        return prepare(
            path_or_bytes, manifest, folder.storage, {"map": map, "decoder": decoder}, name
        )

    def load(
        self,
        split: str = "train",
        batch_size: int | None = None,
        shuffle: bool = False,
        as_supervised: bool = False,
        transform: str | None = None,
        *,
        features: Names = None,
        pad: bool = False,
        seed: int | None = None,
        shard: tuple[int, int] | None = None,
        drop_remainder: bool = False,
    ) -> Any:
        """A `tf.data.Dataset` of dicts, or of `(inputs, targets)` if `as_supervised`.

        Only the chosen `features` are decoded. Varying shapes batch as ragged tensors, or with
        `pad` as dense ones. `shard=(index, count)` gives one training worker its own records.
        """
        if batch_size is not None and batch_size < 1:
            raise UsageError(f"batch_size must be at least 1, or None, not {batch_size}.")
        fitted = self.transform(transform) if transform else None
        schema = fitted.schema if fitted else self.schema
        names = select(schema, features)
        sides = None
        if as_supervised:
            self._check_labelled(split)
            sides = Sides.of(
                {name: len(schema[name].shape) for name in names}, features is not None, self.roles
            )
            names = [*sides.inputs, *sides.targets]
        parser = self._parser(fitted.sources(names) if fitted else names)
        labels = _label_names(schema.items())

        def parse(records: Any, origins: Any = None) -> dict[str, Any]:
            if fitted:
                return fitted.from_records(records, origins, parser, names)
            return (parse_batch if batch_size else parser.parse)(records, origins)

        def finish(values: dict[str, Any]) -> Any:
            values = padded(values, labels) if pad else values
            if batch_size and drop_remainder:
                values = {name: _with_batch_size(v, batch_size) for name, v in values.items()}
            return sides.pair(values) if sides else values

        parse_batch = tail_parser(parser, [member.manifest.schema for member in self.members])
        shards = self._checked_shards(split)
        record_size = self._record_size(shards)
        chunk = batch_size
        if batch_size and not fitted and all(schema[name].is_fixed for name in names):
            chunk = chunk_size(batch_size, record_size)
        spans = [
            Span(m.folder.path(s.path), m.compression, s.size, s.records, 0, self.members.index(m))
            for m, s in shards
        ]
        order = ReadOrder(shuffle, seed, shard, chunk, batch_size if drop_remainder else None)
        storage = self.members[0].folder.storage
        stream = record_stream(spans, order, record_size, storage, parser.needs_origin)
        if batch_size and chunk and chunk < batch_size:
            stream = join_chunks(stream, parse, chunk, batch_size, finish)
        else:
            stream = stream.map(unconverted(lambda *each: finish(parse(*each))), PARALLEL_CALLS)
        return prefetched(stream)

    def source(self, split: str = "train", features: Names = None) -> RandomAccess:
        """Random access by index or key, for Grain or PyTorch. It needs no TensorFlow."""
        return RandomAccess(self._checked_shards(split), select(self.schema, features))

    def _check_labelled(self, split: str) -> None:
        if any(shard.split in member.manifest.unlabelled for member, shard in self._shards(split)):
            raise UsageError(
                f"The split {split!r} has records without labels, so it has no targets. "
                f"Load it without as_supervised."
            )

    def _shards(self, split: str) -> list[tuple[OpenedVersion, Shard]]:
        shards = [(member, shard) for member in self.members for shard in member.shards(split)]
        # A version with no records at all still has an empty training split.
        if not shards and (self.splits or split != "train"):
            raise UsageError(f"There is no split {split!r}. There are: {', '.join(self.splits)}.")
        return shards

    def _checked_shards(self, split: str) -> list[tuple[OpenedVersion, Shard]]:
        shards = self._shards(split)
        for member in self.members:
            with member.explaining_loss():
                member.folder.check_shards(member.shards(split))
        return shards

    def _record_size(self, shards: list[tuple[OpenedVersion, Shard]]) -> float:
        """Compressed records are larger in memory; a fixed shape tells by how much."""
        stored = sum(s.size for _, s in shards) / max(sum(s.records for _, s in shards), 1)
        return max(stored, sum(f.content_size for f in self.schema.values()))

    def _parser(self, names: Iterable[str]) -> Parser:
        features = {name: self.schema[name] for name in names}
        return Parser(features, tuple(member.class_ids for member in self.members))

    def _standalone_parser(self, features: Names) -> Parser:
        parser = self._parser(select(self.schema, features))
        if parser.needs_origin:
            raise UsageError(
                "These datasets number their classes differently, and a record does not say "
                "where it is from. Use load(), or open each with classes=merged.classes."
            )
        return parser


def _label_names(features: Iterable[tuple[str, Feature]]) -> list[str]:
    return [name for name, feature in features if feature.holds_classes]


def _with_batch_size(value: Any, size: int) -> Any:
    import tensorflow as tf

    is_dense = not isinstance(value, tf.RaggedTensor)
    return tf.ensure_shape(value, [size, *value.shape[1:]]) if is_dense else value
