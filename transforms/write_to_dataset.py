"""Writes the records of your own pipeline as a dataset."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterator, Mapping
from typing import Any

import apache_beam as beam
import numpy as np

from ..dataset.errors import SampleError
from ..dataset.splits import split_name
from ..formats.sample import Listing, Sample
from ..formats.sources.layout import UNLABELLED
from .job import Job
from .plan_shards import PlanShards
from .publish_version import PublishVersion
from .settings import Settings
from .shuffle import emit
from .write_shards import WriteShards


class WriteToDataset(beam.PTransform):
    """Writes `(key, {name: value})` pairs, and gives a PCollection of one `Summary`.

    A value is an array, a number or text. Text under `label` names a class, a list of texts
    under `labels` names several, and text under `split` or `group` does what the table column
    of that name does. The options are those of `tensorshard.pipeline.convert`:

        pairs | WriteToDataset("out/signals", split="train=90,val=10")

    The values cross a shuffle, so `convert` is the cheaper way for what is already in files.
    """

    def __init__(self, destination: str | os.PathLike[str], **options: Any) -> None:
        super().__init__()
        self._destination = os.fspath(destination)
        self._settings = Settings.parse(**options)

    def expand(self, pairs: beam.PCollection) -> beam.PCollection:
        job = dataclasses.replace(Job.open(self._destination, self._settings), layout=UNLABELLED)
        batches = pairs | "Batch" >> beam.BatchElements(
            1, 4 << 20, element_size_fn=_rough_size, record_metrics=False
        ).with_output_types(Any)
        return (
            batches
            | "ToSamples" >> emit(_to_listing, output=Listing)
            | PlanShards(job)
            | WriteShards(job)
            | PublishVersion(job)
        )


def _rough_size(pair: Any) -> int:
    values = pair[1].values() if isinstance(pair, tuple) and isinstance(pair[-1], Mapping) else ()
    return 200 + sum(getattr(value, "nbytes", 0) for value in values)


def _to_listing(pairs: list[Any]) -> Iterator[Listing]:
    yield Listing([_to_sample(pair) for pair in pairs])


def _to_sample(pair: Any) -> Sample:
    if not (isinstance(pair, (tuple, list)) and len(pair) == 2 and isinstance(pair[1], Mapping)):
        raise TypeError(f"WriteToDataset takes (key, dict of values) pairs, not {pair!r:.200}")
    key, given = pair
    values = dict(given)
    sample = Sample(os.fsdecode(key) if isinstance(key, bytes) else str(key))
    try:
        if isinstance(values.get("label"), str):
            sample = sample._replace(label=str(values.pop("label")))
        labels = values.get("labels")
        if isinstance(labels, (list, tuple)) and all(isinstance(name, str) for name in labels):
            sample = sample._replace(label=tuple(dict.fromkeys(values.pop("labels"))))
        if isinstance(values.get("split"), str):
            sample = sample._replace(split=split_name(values.pop("split")))
        if isinstance(values.get("group"), str):
            sample = sample._replace(group=values.pop("group"))
        return sample._replace(values={str(n): _value(n, value) for n, value in values.items()})
    except SampleError as error:
        return sample._replace(problem=error)


def _value(name: str, value: Any) -> Any:
    if isinstance(value, (str, bytes)):
        return value
    if type(value) in (int, np.int64) and -(2**63) <= value < 2**63:
        return int(value)
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "biufc":
        reason = f"{name} is {value!r:.60}, which is not an even array of numbers"
        raise SampleError("unsupported dtype", reason, "Give an array, a number or text.")
    return array
