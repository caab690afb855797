"""Parse functions, built from a schema."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from ..dataset.features import Feature


@dataclasses.dataclass(frozen=True)
class Parser:
    """`class_ids[origin][stored]` is the id under which a stored class id is read."""

    features: Mapping[str, Feature]
    class_ids: tuple[tuple[int, ...], ...] = ()

    @property
    def needs_origin(self) -> bool:
        """Whether a stored id means different classes in different datasets."""
        longest = max(self.class_ids, key=len, default=())
        labelled = any(feature.holds_classes for feature in self.features.values())
        return labelled and any(ids != longest[: len(ids)] for ids in self.class_ids)

    def description(self) -> dict[str, Any]:
        return {
            key: spec
            for name, feature in self.features.items()
            for key, spec in feature.description(name).items()
        }

    def parse(self, record: Any, origin: Any = None) -> dict[str, Any]:
        import tensorflow as tf

        parsed = tf.io.parse_single_example(record, self.description())
        values = {name: feature.parse(name, parsed) for name, feature in self.features.items()}
        return self._remapped(values, origin)

    def parse_batch(self, records: Any, origins: Any = None) -> dict[str, Any]:
        import tensorflow as tf

        return self.decode_batch(tf.io.parse_example(records, self.description()), origins)

    def decode_batch(self, parsed: Mapping[str, Any], origins: Any = None) -> dict[str, Any]:
        values = {
            name: feature.parse_batch(name, parsed) for name, feature in self.features.items()
        }
        return self._remapped(values, origins)

    def _remapped(self, values: dict[str, Any], origin: Any) -> dict[str, Any]:
        import tensorflow as tf

        if all(ids == tuple(range(len(ids))) for ids in self.class_ids):
            return values
        longest = max(self.class_ids, key=len)
        rows = [longest] if origin is None else self.class_ids
        table = tf.constant(
            [[-1, *ids, *[-1] * (len(longest) - len(ids))] for ids in rows], tf.int64
        )
        for name, feature in self.features.items():
            if feature.holds_classes:
                # The table's rows start with -1, which stands for no label.
                ids = values[name] + 1
                if origin is not None:
                    is_batch_of_lists = origin.shape.rank and feature.shape
                    ids += (origin[:, None] if is_batch_of_lists else origin) * (len(longest) + 1)
                values[name] = tf.gather(tf.reshape(table, [-1]), ids)
        return values
