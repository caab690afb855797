"""Today's code on what commit c12125d stored. See released.py for the cases."""

import gzip
import shutil

import pytest
from direct import convert
from released import CASES, arguments, lay_out, store
from support import ROOT, plain, records, run_main, shard_bytes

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
