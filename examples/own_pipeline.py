"""Feeds arrays from your own Beam code into a dataset: python own_pipeline.py DATASET"""

import sys

import apache_beam as beam
import numpy as np
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from tensorshard.reader import open_dataset
from tensorshard.transforms import WriteToDataset


def simulate(number):
    hertz = 2 + number % 7
    wave = np.sin(2 * np.pi * hertz * np.linspace(0, 1, 200))
    return f"wave-{number}", {"wave": wave, "hertz": hertz, "label": "high" if hertz > 4 else "low"}


# Any runner will do. This one runs here, and downloads nothing.
with beam.Pipeline(FnApiRunner()) as pipeline:
    pairs = pipeline | beam.Create(range(100)) | beam.Map(simulate)
    _ = pairs | WriteToDataset(sys.argv[1], split="train=80,val=20")

data = open_dataset(sys.argv[1])
print(data.splits, data.classes, data.schema)
