"""All of `convert`, as one transform."""

from __future__ import annotations

import os
from typing import Any

import apache_beam as beam

from ..dataset.storage import locate
from ..engine.core.settings import Settings
from ..engine.core.summary import Summary
from ..engine.run.job import Job
from .list_samples import ListSamples
from .pipeline_storage import storage_for
from .publish_version import plan_write_publish


@beam.typehints.with_output_types(Summary)
class ConvertFiles(beam.PTransform):
    """Converts the files of `src` into the dataset `dst`, inside your own Beam pipeline.

    `options` are those of `tensorshard.pipeline.convert`. The output is one `Summary`.

    >>> with beam.Pipeline(FnApiRunner()) as pipeline:
    ...     _ = pipeline | ConvertFiles("photos", "out/converted", resize="16x16")
    >>> open_dataset("out/converted").splits
    {'train': 20}
    """

    def __init__(
        self, src: str | os.PathLike[str], dst: str | os.PathLike[str], **options: Any
    ) -> None:
        super().__init__()
        self._src, self._dst, self._options = locate(src), locate(dst), options
        # Wrong values are refused now. A schema's file may need the pipeline's storage.
        Settings.parse(**{**options, "schema": None, "palette": None})

    def display_data(self) -> dict[str, Any]:
        return {"source": self._src, "dataset": self._dst}

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        storage = storage_for(begin.pipeline.options)
        job = Job.open(self._dst, Settings.parse(storage, **self._options), storage)
        listing = ListSamples(self._src, job)
        return plan_write_publish(begin | listing, listing.job)
