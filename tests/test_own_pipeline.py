"""The stages inside a user's own Beam pipeline."""

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from support import ROOT, photos, python, records, rejects

from tensorshard.reader import open_dataset
from tensorshard.transforms import (
    Job,
    ListSamples,
    PlanShards,
    PublishVersion,
    WriteShards,
    WriteToDataset,
)


def write(pairs, dst, **options):
    with beam.Pipeline(FnApiRunner()) as pipeline:
        _ = pipeline | beam.Create(pairs) | WriteToDataset(dst, **options)


def test_the_example(dst):
    assert "['high', 'low']" in python(ROOT / "examples/own_pipeline.py", dst)
    record = records(dst)["wave-3"]
    assert (record["hertz"], record["label"], len(records(dst))) == (5, "high", 100)
    np.testing.assert_array_equal(record["wave"], np.sin(2 * np.pi * 5 * np.linspace(0, 1, 200)))


def test_values_of_every_kind_and_a_second_run(dst):
    def pair(key, value):
        array = np.array([[value, 1]], ">i2").T
        return key, {"x": array, "ratio": 0.1, "note": "é", "labels": ["b", "a"], "split": "Test"}

    write([pair("a", 1), pair("b", 2), ("odd", {"x": [[1], [2, 3]]})], dst, max_rejected=1)
    record = records(dst)["b"]
    assert (record["x"].tolist(), record["ratio"], record["note"]) == (
        [[2], [1]],
        0.1,
        "é".encode(),
    )
    assert (list(record["labels"]), record["split"], list(rejects(dst))) == (
        ["b", "a"],
        "test",
        ["odd"],
    )
    write([pair("a", 1), pair("b", 9)], dst)
    changes = open_dataset(dst).members[0].manifest.changes
    assert (changes["changed"], changes["added"], records(dst)["b"]["x"][0]) == (1, 0, 9)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [([], "source is empty"), ([("a", {"x": 1}), ("a", {"x": 2})], "duplicate")],
)
def test_a_refusal_fails_the_pipeline(dst, pairs, message):
    with pytest.raises(Exception, match=message):
        write(pairs, dst)
    assert not list(dst.glob("versions/*"))


def drop_dogs(listing):
    listing.samples = [sample for sample in listing.samples if sample.label != "dog"]
    return listing


def test_a_step_of_ones_own_between_the_stages(src, dst):
    photos(src, 2)
    listing = ListSamples(src, Job.open(dst))
    job = listing.job
    with beam.Pipeline(FnApiRunner()) as pipeline:
        kept = pipeline | listing | beam.Map(drop_dogs)
        _ = kept | PlanShards(job) | WriteShards(job) | PublishVersion(job)
    assert records(dst).keys() == {"cat/0.png", "cat/1.png"}
