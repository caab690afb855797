"""The stage that makes the version exist."""

from __future__ import annotations

import apache_beam as beam

from ..engine.core.stage import Packed
from ..engine.core.summary import Summary
from ..engine.run.job import Job
from ..engine.run.route import publishing_stages
from .job_stage import JobStage
from .plan_shards import PlanShards
from .shuffle import chain, emit
from .write_shards import PackedResult, WriteShards


@beam.typehints.with_input_types(PackedResult)
@beam.typehints.with_output_types(Summary)
class PublishVersion(JobStage):
    """The last stage, which checks the new version and makes it visible to readers.

    It takes the output of `WriteShards` and the same `job`, and gives one `Summary`. If a check
    refuses the data, the pipeline fails.

    >>> listing = ListSamples("photos", Job.open("out/published"))
    >>> job = listing.job
    >>> with beam.Pipeline(FnApiRunner()) as pipeline:
    ...     results = pipeline | listing | PlanShards(job) | WriteShards(job)
    ...     _ = results | PublishVersion(job) | beam.Map(lambda each: print(each.outcome))
    published
    """

    def expand(self, results: beam.PCollection) -> beam.PCollection:
        packed = results | "Unwrap" >> emit(lambda each: [each.packed], output=Packed)
        return chain(packed, publishing_stages(self.follow(results)), Summary)


def plan_write_publish(listings: beam.PCollection, job: Job) -> beam.PCollection:
    return listings | PlanShards(job) | WriteShards(job) | PublishVersion(job)
