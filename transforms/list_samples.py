"""Lists a folder, glob or table as batches of samples."""

from __future__ import annotations

import os
from typing import Any

import apache_beam as beam

from ..dataset.storage import locate
from ..engine.run.inputs import Inputs, open_inputs
from ..engine.run.job import Job
from ..engine.run.route import listing_stages, pairing_stages
from ..sources.model.listing import Listing
from .job_stage import JobStage
from .shuffle import JoinListings, start


@beam.typehints.with_output_types(Listing)
class ListSamples(JobStage):
    """The first stage of a conversion, which lists `source` and gives `Listing` batches.

    `job` comes from `Job.open`. The stage adds the layout that it detects, so give its own `job`
    attribute to the later stages. Leave `look` and `opened` at their defaults; the command uses
    them to check a pipeline without running it, and to avoid opening the source twice.

    This example puts a step of your own between the stages:

    >>> def only_cats(batch):
    ...     return Listing([each for each in batch.samples if each.label == "cat"], batch.facts)
    >>> listing = ListSamples("photos", Job.open("out/cats"))
    >>> job = listing.job
    >>> with beam.Pipeline(FnApiRunner()) as pipeline:
    ...     cats = pipeline | listing | beam.Map(only_cats)
    ...     _ = cats | PlanShards(job) | WriteShards(job) | PublishVersion(job)
    >>> open_dataset("out/cats").splits
    {'train': 10}
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        job: Job,
        look: bool = True,
        opened: Inputs | None = None,
    ) -> None:
        """Without `look`, storage is left alone; such a graph is for checking, not for running."""
        self._path = locate(source)
        self._inputs = opened or open_inputs(source, job, look)
        super().__init__(self._inputs.job)

    def display_data(self) -> dict[str, Any]:
        return {**super().display_data(), "source": self._path}

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        job, source, joined_inputs = self._inputs
        listings = start(begin.pipeline, listing_stages(source, job), job.execution, Listing)
        for name, joined_input in joined_inputs.items():
            listings |= f"Pair{name}" >> JoinListings(
                pairing_stages(joined_input, job), job.execution, Listing
            )
        return listings
