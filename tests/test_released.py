"""Today's code on what commit c12125d stored. See released.py for the cases."""

import gzip
import json
import os
import shutil

import numpy as np
import pytest
from direct import convert
from released import CASES, arguments, lay_out, store, write_slice
from support import ROOT, noise, plain, put, records, run_main, shard_bytes

from tensorshard.dataset.folder import DatasetFolder
from tensorshard.reader import open_dataset

FIXTURES = ROOT / "tests/fixtures/format-1/released"
pytestmark = pytest.mark.parametrize("name", CASES)


@pytest.fixture
def sources(tmp_path):
    return lay_out(FIXTURES / "sources", tmp_path / "sources")


def unpacked_shards(dataset):
    """Deflate's output depends on the processor."""
    return [
        (path.split("/")[1], gzip.decompress(data) if path.endswith(".gz") else data)
        for path, data in shard_bytes(dataset)
    ]


def test_it_opens_whole(name, capsys):
    data = open_dataset(FIXTURES / name)
    assert run_main(capsys, "verify", FIXTURES / name, "--json")["records"] == len(
        records(FIXTURES / name)
    )
    for transform in data.transforms:
        assert len(list(data.load(transform=transform))) == data.splits["train"]


def test_a_rerun_finds_nothing_to_do(name, sources, dst):
    shutil.copytree(FIXTURES / name, dst)
    src, options = arguments(name, sources)
    summary = convert(src, dst, **options)
    assert (summary.outcome, summary.written) == ("unchanged", 0)


def test_a_fresh_conversion_gives_the_same_bytes(name, sources, dst):
    store(name, sources, dst)
    assert unpacked_shards(dst) == unpacked_shards(FIXTURES / name)
    assert plain(records(dst)) == plain(records(FIXTURES / name))
    assert open_dataset(dst).schema == open_dataset(FIXTURES / name).schema


def add_one_sample(name, sources):
    src, options = arguments(name, sources)
    picture = noise(99, (4, 6, 3))
    if name == "dicom":
        for depth in range(2):
            write_slice(src / f"new/{depth}.dcm", 9, depth)
    elif name == "rows":
        np.savez(src / "new.npz", x=np.ones((1, 2)), y=[1])
    elif src.name in ("arrays", "inbox"):
        put(src / "ill/p0_new.npy", np.ones((2, 3)) if src.name == "arrays" else np.arange(3))
    elif src.is_file():
        put(src.parent / "new.png", picture)
        row = (
            "new.png,a,train,g0,1,0.5,x"
            if name == "table"
            else '{"file": "new.png", "labels": [], "site": "s0", "at": [1, 2]}'
        )
        put(src, f"{src.read_text('utf-8')}\n{row}")
    else:
        put(src / ("cat/new.png" if src.name == "folders" else "new.png"), picture)
    if name == "masks":
        put(sources / "masks/new.png", picture[..., 0] % 2)
    if name == "coco":
        document = json.loads(options["annotations"].read_text())
        document["images"].append({"id": 9, "file_name": "new.png"})
        put(options["annotations"], json.dumps(document))


def test_a_new_file_is_all_that_is_decoded(name, sources, dst, capsys):
    shutil.copytree(FIXTURES / name, dst)
    before, (src, options) = plain(records(dst)), arguments(name, sources)
    add_one_sample(name, sources)
    summary = convert(src, dst, **options)
    assert (summary.written, summary.added, summary.changed, summary.removed) == (1, 1, 0, 0)
    assert {key: r for key, r in plain(records(dst)).items() if key in before} == before
    assert DatasetFolder(str(dst)).manifest().format == 2
    run_main(capsys, "verify", dst)
    assert convert(src, dst, **options).outcome == "unchanged"


def test_a_copy_of_the_source_with_new_times_publishes_nothing(name, sources, dst):
    shutil.copytree(FIXTURES / name, dst)
    for path in sources.rglob("*"):
        if path.name not in ("empty.png", "text.png"):
            os.utime(path, (7, 7))
    src, options = arguments(name, sources)
    assert convert(src, dst, **options).outcome == "unchanged"
    assert convert(src, dst, **options).written == 0
