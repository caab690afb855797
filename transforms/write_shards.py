"""The stage that reads the source files and writes the shards."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from ..engine.core.stage import Keyed, Packed, Stage, pack
from ..engine.run.route import writing_stage
from ..engine.write.result import ShardResult
from .job_stage import JobStage, count
from .plan_shards import ShardWork
from .shuffle import Regroup, emit


@dataclasses.dataclass(frozen=True)
class PackedResult:
    """What passes from `WriteShards` to `PublishVersion`. Its content is private."""

    packed: Packed


@beam.typehints.with_input_types(ShardWork)
@beam.typehints.with_output_types(PackedResult)
class WriteShards(JobStage):
    """The third stage, which reads the source files and writes the shards.

    It takes the output of `PlanShards` and the same `job`, and gives one small result for each
    shard. Readers do not see the shards until `PublishVersion` has run.

    >>> listing = ListSamples("photos", Job.open("out/written"))
    >>> work = beam.Pipeline(FnApiRunner()) | listing | PlanShards(listing.job)
    >>> results = work | WriteShards(listing.job)
    """

    def expand(self, work: beam.PCollection) -> beam.PCollection:
        stage = functools.partial(_counting, writing_stage(self.follow(work)))
        return (
            work
            | "Unwrap" >> emit(lambda each: [each.packed], output=Packed)
            | "Write" >> Regroup(stage, PackedResult)
        )


def _counting(stage: Stage, key: int, work: Iterable[Any]) -> Iterator[Keyed]:
    for element in stage(key, work):
        result = element[1]
        if isinstance(result, ShardResult):
            count("written", result.written)
            count("rejected", len(result.rejects))
            count("bytes", result.shard.size if result.shard else 0)
        else:
            count("rejected", len(result.comparison.rejects.standing))
        yield key, PackedResult(pack(element))
