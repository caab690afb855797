"""A dataset, opened from its manifest."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..dataset.errors import UsageError
from ..dataset.findings.cases import described_findings
from ..dataset.manifest import DROPPED, Rejected
from ..dataset.no_data import agreed
from ..dataset.roles import role_of
from ..dataset.schema import Schema
from ..dataset.splits import usual_split
from ..dataset.stored_transforms import StoredTransform, stored_transforms
from . import copies
from .arguments import Names, names_in, select, switch, whole_number, worker_share
from .batch_shaping import BatchShaping
from .batches import Batches
from .choosing import chosen_records, strata_of
from .columns import stored_columns, transformed_columns, with_alpha
from .compatibility import merged_schema
from .epochs import EpochOrder, steps_of
from .foreign.codegen import as_foreign, parser_source
from .graph_padding import padded
from .layout import Column, Columns
from .loading import load_records
from .opened_version import OpenedVersion
from .padding import Padding
from .parsing import Parser
from .random_access import RandomAccess
from .records import Chosen, Places, Records
from .shaping import LoadOptions, Shaping
from .streams import unconverted
from .transform import Transform
from .workers import distribute

Splits = str | Sequence[str]
_FOLD = ("train", "val")


class Dataset:
    """`schema` maps features to dtype and shape, and `splits` maps splits to record counts."""

    def __init__(
        self,
        members: list[OpenedVersion],
        classes: list[str],
        weights: Sequence[float] | None = None,
        chosen: list[Chosen] | None = None,
    ) -> None:
        self.members = members
        self.classes = classes
        self.weights = weights
        self.schema: Schema = merged_schema(members)
        self.roles = {name: role_of(name, members[0].manifest.roles).name for name in self.schema}
        self.version = members[0].manifest.version
        self.no_data = agreed(each for m in members for each in m.manifest.no_data.items())
        self.units = {
            name: unit
            for name, unit in members[0].manifest.units.items()
            if all(each.manifest.units.get(name) == unit for each in members)
        }
        self.sample_rates = dict(members[0].manifest.sample_rates)
        # That of all its sound, if it has any and they agree.
        rates = set(self.sample_rates.values())
        self.sample_rate = rates.pop() if len(rates) == 1 else None
        self.source_class_ids = dict(
            collections.ChainMap(*(member.manifest.source_class_ids for member in members))
        )
        self.origins = [member.folder.root for member in members]
        self._is_selection = chosen is not None
        if chosen is None:
            chosen = [Chosen(m, s, n) for n, m in enumerate(members) for s in m.manifest.shards]
        self._chosen = chosen
        self._places: Places = {}
        counts: collections.Counter[str] = collections.Counter()
        for each in self._chosen:
            counts[each.split] += each.records
        self.splits = dict(counts)

    def __repr__(self) -> str:
        places = ", ".join(f"{m.folder.root} version {m.manifest.version}" for m in self.members)
        return f"<Dataset {places}: {self.splits}>"

    @functools.cached_property
    def findings(self) -> list[dict[str, Any]]:
        """What was found out about this version, in the form of a run's summary."""
        return [each for m in self.members for each in described_findings(m.folder, m.manifest)]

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

    def files(self, split: Splits = "train") -> list[str]:
        if self._is_selection:
            raise UsageError(
                "A selection has no files of its own. Use load(), batches() or source()."
            )
        return [each.path for each in self._shards(split)]

    def rejected(self) -> list[Rejected]:
        """The samples that were left out, each with `key`, `reason` and `remedy`."""
        rejects = (each for m in self.members for each in m.folder.rejects(m.manifest))
        return [each for each in rejects if each.cause != DROPPED]

    def parse_fn(self, features: Names = None) -> Callable[[Any], dict[str, Any]]:
        """A function from one serialized record to a dict of tensors."""
        parser = self._standalone_parser(features)
        return unconverted(lambda record: parser.parse(record))

    def batch_parse_fn(
        self, features: Names = None, pad: Any = False, pad_values: Any = None
    ) -> Callable[[Any], dict[str, Any]]:
        """A function from a vector of records to batched tensors, ragged unless `pad`."""
        parser = self._standalone_parser(features)
        padding = Padding.of(self._columns, pad, pad_values)
        return unconverted(lambda records: padded(parser.parse_batch(records), padding))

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
        from .preparing import prepare

        return prepare(path_or_bytes, self._conventions, {"map": map, "decoder": decoder}, name)

    def restore(self, values: Any, like: Any, *, source: Any = None, decoder: Any = None) -> Any:
        """An array on the grid that `prepare` gives for the file `like`, back on that file's own.

        `values` may have a class axis, and may be a list of all tiles. Whole numbers are never
        blended. To restore onto another scan than the prepared one, give the latter as `source`.
        """
        from .restoring import restore

        return restore(values, like, source, self._conventions, decoder)

    @functools.cached_property
    def _conventions(self) -> Any:
        from .conforming import Conventions

        return Conventions(self.members)

    def load(
        self,
        split: Splits = "train",
        batch_size: int | None = None,
        shuffle: bool = False,
        as_supervised: bool = False,
        transform: str | Transform | None = None,
        *,
        features: Names = None,
        inputs: Names = None,
        targets: Names = None,
        resize: tuple[int, int] | str | None = None,
        aspect: str = "stretch",
        balance: bool = False,
        pad: bool | Mapping[str, Any] = False,
        pad_values: Mapping[str, Any] | None = None,
        mask_channel: bool = False,
        seed: int | None = None,
        shard: tuple[int, int] | None = None,
        drop_remainder: bool = False,
    ) -> Any:
        """A `tf.data.Dataset` of dicts, or of `(inputs, targets)` if `as_supervised`.

        Only the chosen `features` are decoded. Varying shapes batch as ragged tensors, or with
        `pad` as dense ones. `shard=(index, count)` gives one training worker its own records.
        """
        options = LoadOptions.among(locals())
        fitted, records = self._fitted(transform), self._records(split)
        if (as_supervised or targets is not None) and any(
            each.shard.split in each.member.manifest.unlabelled for each in records.shards
        ):
            raise UsageError(
                f"The split {split!r} has records without labels, so it has no targets. "
                f"Load it without as_supervised."
            )
        stored = self._columns_for(resize)
        shaping = Shaping(self._columns_of(fitted, stored), options)
        if fitted and shaping.resizing:
            # As in `convert`, the picture is resized first.
            shaping.transform_after_resizing(fitted, stored)
        order, parser = self._order(records, balance), self._parser(self.schema)
        return load_records(records, order, parser, fitted, shaping)

    def batches(
        self,
        split: Splits,
        batch_size: int,
        *,
        shuffle: bool = False,
        seed: int = 0,
        epoch: int = 0,
        start: int = 0,
        shard: tuple[int, int] | None = None,
        features: Names = None,
        resize: tuple[int, int] | str | None = None,
        aspect: str = "stretch",
        pad: bool | Mapping[str, Any] = False,
        pad_values: Mapping[str, Any] | None = None,
        drop_remainder: bool = False,
        balance: bool = False,
        transform: str | Transform | None = None,
    ) -> Batches:
        """One epoch as dicts of NumPy arrays. Only a `transform` needs TensorFlow.

        The order depends on `seed` and `epoch` alone. `start` is the number of records that all
        workers together have consumed, so a job can resume on another number of workers.
        `resize` and `aspect` give the very values of `convert --resize`.
        """
        fitted, records = self._fitted(transform), self._records(split)
        if whole_number("start", start, 0) > len(records):
            raise UsageError(
                f"start is {start}, but an epoch has {len(records)} records. Count from the "
                f"start of this epoch."
            )
        steps = steps_of(
            len(records),
            start,
            whole_number("batch_size", batch_size, 1),
            worker_share(shard) or (0, 1),
            switch("drop_remainder", drop_remainder),
        )
        order = self._order(records, balance).positions(
            switch("shuffle", shuffle),
            whole_number("seed", seed, None),
            whole_number("epoch", epoch, 0),
        )
        stored, parser = self._columns_for(resize), self._parser(self.schema)
        shaping = BatchShaping(
            self._columns_of(fitted, stored), features, resize, aspect, pad, pad_values
        )
        if fitted:
            shaping.transform(fitted, stored, records, parser)
        return Batches(records, order, steps, shaping)

    def source(self, split: Splits = "train", features: Names = None) -> RandomAccess:
        """Random access by index or key, for Grain or PyTorch. It needs no TensorFlow."""
        return RandomAccess(self._records(split), select(self._columns, features))

    def collate(
        self, records: Sequence[Mapping[str, Any]], pad: Any = True, pad_values: Any = None
    ) -> dict[str, Any]:
        """Makes a padded batch of NumPy arrays from records of `source()`."""
        return Padding.of(self._columns, pad, pad_values).collate(records)

    def distribute(
        self, strategy: Any, split: Splits, global_batch_size: int, **load_options: Any
    ) -> Any:
        """`load` for a `tf.distribute` strategy.

        Each record comes once, and all replicas end together.
        """
        return distribute(self, strategy, split, global_batch_size, load_options)

    def select(
        self, classes: Names = None, keys: Any = None, since: int | str | None = None
    ) -> Dataset:
        """The records that meet every condition given. It reads only indexes, and class ids stay.

        They hold one of the `classes`, have one of the `keys` or globs, and were added or changed
        after the version `since`. `keys` may be a filtered `table()`, or its column `key`,
        which holds no globs.
        """
        if classes is not None and not any(each.holds_classes for each in self.schema.values()):
            raise UsageError(
                "Only labels and boxes are indexed by class, and these records have "
                "neither. Select them by `keys`."
            )
        chosen = chosen_records(self.members, self._chosen, self.classes, classes, keys, since)
        return Dataset(self.members, self.classes, self.weights, chosen)

    def table(self, split: Splits | None = None) -> Any:
        """A `pyarrow.Table` with a row for each record, of all splits unless some are named.

        It has `key`, `split`, classes by name, scalar features, and `NAME_shape` for the other
        features. No picture or array is decoded.

            rows = data.table().to_pandas()
            old_cats = data.select(keys=rows[(rows.label == "cat") & (rows.age > 10)].key)
        """
        from .queries.table import table_of

        is_empty = split is None and not self.splits
        shards = [] if is_empty else self._shards(list(self.splits) if split is None else split)
        return table_of(shards, self.schema, len(self.members) > 1)

    def statistics(self, split: Splits = "train") -> Any:
        """The `DatasetFeatureStatisticsList` that TFX's tools read, of every record in the split.

        It needs no TensorFlow.

            schema = tfdv.infer_schema(data.statistics("train"))
            anomalies = tfdv.validate_statistics(data.statistics("test"), schema)
        """
        from .queries.statistics import summaries_of
        from .queries.statistics_proto import statistics_proto

        records = self._records(split)
        summaries = summaries_of(records, self.schema, len(self.classes))
        return statistics_proto("+".join(names_in("split", split)), len(records), summaries)

    def alike(self, other: Dataset | None = None) -> list[Any]:
        """Lists of keys, one for each set of samples that are the same or look alike.

        Given another dataset, it gives pairs of a key here and a key there:

            leaked = data.alike(open_dataset("benchmark"))
        """
        if other is None:
            return copies.alike_keys(self._samples)
        if not isinstance(other, Dataset):
            raise UsageError(f"alike needs what open_dataset gives, not {other!r:.80}.")
        return copies.alike_between(self._samples, other._samples)

    def fold(self, i: int, of: int = 5) -> Dataset:
        """A dataset whose `train` and `val` divide this one's `train`, for cross-validation.

        Groups and copies stay whole, and each class is spread evenly:

            folds = [data.fold(i, of=5) for i in range(5)]
        """
        if whole_number("i", i, 0) >= whole_number("of", of, 2):
            raise UsageError(f"There is no fold {i} of {of}. Count them from 0 to {of - 1}.")
        if of not in self._folds:
            training = copies.samples_of(self._shards("train"))
            self._folds[of] = training, copies.folds_of(training, of)
        chosen = list(copies.in_fold(*self._folds[of], i))
        return Dataset(self.members, self.classes, self.weights, chosen)

    @functools.cached_property
    def _samples(self) -> list[copies.ShardSamples]:
        return copies.samples_of(self._chosen)

    @functools.cached_property
    def _folds(self) -> dict[int, tuple[list[copies.ShardSamples], dict[int, int]]]:
        return {}

    @functools.cached_property
    def _columns(self) -> dict[str, Column]:
        return stored_columns(self.members, self.schema, self.roles, self.no_data)

    def _columns_for(self, resize: Any) -> Columns:
        return self._columns if resize is None else with_alpha(self._columns, self.members[0])

    def _columns_of(self, fitted: Transform | None, stored: Columns) -> Columns:
        if not fitted:
            return stored
        return transformed_columns(fitted, stored, self.roles, len(self.members) > 1)

    def _fitted(self, transform: Any) -> Transform | None:
        if isinstance(transform, Transform):
            return transform.for_schema(self.schema, self.classes)
        if not isinstance(transform, str | None):
            raise UsageError(
                f"transform needs the name of a fitted transform, not {transform!r:.80}. "
                f"Map a function yourself."
            )
        return (
            Transform.load(self.members[0], transform, self.schema, self.classes)
            if transform
            else None
        )

    def _shards(self, splits: Splits) -> list[Chosen]:
        found: dict[tuple[int, str, str], Chosen] = {}
        # A version with no records at all still has an empty training split.
        is_empty = not any(member.manifest.shards for member in self.members)
        for split in names_in("split", splits):
            stored = [member.stored_split(split) for member in self.members]
            if any(each.in_fold for each in self._chosen):
                stored = [name if (name := usual_split(split)) in _FOLD else None] * len(stored)
            if not (any(stored) or (is_empty and split == "train")):
                raise UsageError(
                    f"There is no split {split!r}. There are: {', '.join(self.splits)}."
                )
            chosen = [each for each in self._chosen if each.split == stored[each.origin]]
            found |= {(each.origin, each.shard.path, each.split): each for each in chosen}
        return list(found.values())

    def _records(self, splits: Splits) -> Records:
        shards = self._shards(splits)
        for origin, member in enumerate(self.members):
            member.check_shards([each.shard for each in shards if each.origin == origin])
        return Records(shards, self._places)

    def _order(self, records: Records, balance: Any) -> EpochOrder:
        """Weights would repeat or leave out records of a validation split, so they spare those."""
        is_training = any(usual_split(each.split) == "train" for each in records.shards)
        weights = self.weights if is_training else None
        strata = strata_of(records.shards, weights, switch("balance", balance))
        return EpochOrder(len(records), strata)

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
