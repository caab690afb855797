"""Reads tensorshard datasets and anyone's TFRecords. Nothing here imports Beam."""

from ..dataset.errors import DataError, TensorshardError, UsageError
from .compatibility import check_compatible
from .dataset import Dataset
from .foreign.tfrecords import TFRecords, open_tfrecords
from .opening import open_dataset
from .stack import stack_file

__all__ = [
    "DataError",
    "Dataset",
    "TFRecords",
    "TensorshardError",
    "UsageError",
    "check_compatible",
    "open_dataset",
    "open_tfrecords",
    "stack_file",
]
