"""Datasets that released versions stored. These files never change."""

import shutil

import numpy as np
import pytest
from support import ROOT, put, records, rejects, run_main

from tensorshard.pipeline import DataError, convert
from tensorshard.reader import open_dataset

FORMAT_1 = ROOT / "tests/fixtures/format-1"


def test_format_1_tables(capsys):
    path = FORMAT_1 / "table"
    run_main(capsys, "verify", path)
    data = open_dataset(path)
    assert (data.version, data.classes, data.splits) == (
        2,
        ["cat", "dog", "ant"],
        {"train": 2, "test": 1},
    )
    assert list(records(path, 1)) == ["a.npy", "b.npy"] and list(rejects(path)) == ["gone.npy"]
    for record in (data.source("test")[0], next(data.load("test").as_numpy_iterator())):
        values = {name: np.asarray(value).tolist() for name, value in record.items()}
        assert values == {
            "key": b"b.npy",
            "array": [[2, 3], [4, 5]],
            "label": 1,
            "age": -4,
            "dose": 0.1,
            "site": b"y",
        }
    (record,) = data.load("test", transform="z").as_numpy_iterator()
    np.testing.assert_allclose(record["array"], [[1, 1], [3, 3]])


def test_format_1_encoded_pictures_with_boxes_in_gzip(capsys):
    run_main(capsys, "verify", FORMAT_1 / "pictures")
    data = open_dataset(FORMAT_1 / "pictures")
    for record in (data.source()["a.png"], next(data.load().as_numpy_iterator())):
        assert record["image"].tolist() == [[[1, 2, 3]], [[4, 5, 6]]]
        assert record["mask"].tolist() == [[0], [7]] and record["box_labels"].tolist() == [1]
        assert record["boxes"].tolist() == [[0.25, 0.25, 0.75, 0.75]]


def test_a_format_1_dataset_takes_a_later_run(src, dst):
    shutil.copytree(FORMAT_1 / "table", dst)
    put(src / "d.npy", np.int16([[7, 7]]))
    convert(
        put(src / "t.csv", "path,label,split,age,dose,site\nd.npy,dog,val,1,1,z"),
        dst,
        append=True,
        keep=1,
    )
    assert sorted(records(dst)) == ["a.npy", "b.npy", "c.npy", "d.npy"]


def test_a_newer_format_is_refused(src, dst):
    manifest = shutil.copytree(FORMAT_1 / "table", dst) / "versions/000002.json"
    put(manifest, manifest.read_text().replace('"format": 1', '"format": 99'))
    for attempt in (lambda: open_dataset(dst), lambda: convert(src, dst, rebuild=True)):
        with pytest.raises(DataError, match=r"format version 99.*Upgrade"):
            attempt()


@pytest.mark.parametrize("place", ['"options": {', '"label": {'])
def test_an_unknown_stored_field_is_refused(src, dst, place):
    manifest = shutil.copytree(FORMAT_1 / "table", dst) / "versions/000002.json"
    put(manifest, manifest.read_text().replace(place, place + '"sharpen": 2,', 1))
    with pytest.raises(DataError, match="sharpen"):
        convert(src, dst)
