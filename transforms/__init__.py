"""The stages of the conversion, as Beam transforms for your own pipelines."""

from .job import Job
from .list_samples import ListSamples
from .plan_shards import PlanShards
from .publish_version import PublishVersion
from .settings import Settings
from .write_shards import WriteShards
from .write_to_dataset import WriteToDataset

__all__ = [
    "Job",
    "ListSamples",
    "PlanShards",
    "PublishVersion",
    "Settings",
    "WriteShards",
    "WriteToDataset",
]
