"""gs:// on an emulator and s3:// on moto, behind a proxy that can fail."""

import io
import json
import secrets

import numpy as np
import pytest
from servers import every, object_store
from support import noise, photos, plain, put, records, run_main, shard_bytes

from tensorshard.dataset.storage import Storage
from tensorshard.pipeline import TensorshardError, convert, transform
from tensorshard.reader import open_dataset, open_tfrecords

STORAGE = Storage()


@pytest.fixture(scope="module", params=["gs", "s3"])
def server(request):
    with object_store(request.param) as proxy:
        yield proxy


@pytest.fixture
def root(server, monkeypatch):
    server.fails = lambda *_: False
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    return f"{server.scheme}://bucket/{secrets.token_hex(4)}"


def npy(value):
    buffer = io.BytesIO()
    np.save(buffer, value)
    return buffer.getvalue()


@pytest.mark.slow
def test_a_build_and_a_rerun_of_over_a_page_with_503s(server, root, capsys):
    for number in range(1010):
        STORAGE.write(f"{root}/src/a/{number}.npy", npy([number]))
    server.fails = every(23)
    assert convert(f"{root}/src", f"{root}/dst", num_shards=3).records == 1010
    STORAGE.write(f"{root}/src/a/5.npy", npy([-5]))
    STORAGE.write(f"{root}/src/b/new [1]*?#ü.npy", npy([7]))
    STORAGE.delete(f"{root}/src/a/6.npy")
    summary = convert(f"{root}/src", f"{root}/dst", num_shards=3)
    assert (summary.written, summary.removed, summary.rejected) == (2, 1, 0)
    assert convert(f"{root}/src", f"{root}/dst", num_shards=3).outcome == "unchanged"

    data = open_dataset(f"{root}/dst")
    ((values, labels),) = data.load(batch_size=2000, shuffle=True, as_supervised=True)
    assert sorted(values.numpy().ravel()) == sorted([*set(range(1010)) - {5, 6}, -5, 7])
    assert labels.numpy().sum() == 1 and data.source()["a/5.npy"]["array"] == -5
    assert run_main(capsys, "gc", f"{root}/dst", "--keep", 1, "--json")["versions"] == [1]
    assert "is whole" in run_main(capsys, "verify", f"{root}/dst")
    assert run_main(capsys, "inspect", f"{root}/dst", "--json")["records"] == 1010
    assert len(list(open_tfrecords(f"{root}/dst/shards/train/*.tfrecord").load())) == 1010


def test_tables_annotations_and_transforms_equal_local_ones(root, src, dst):
    photos(src, 2)
    put(src / "t.csv", "path,age\ncat/0.png,1\ncat\\..\\dog\\1.png,2")
    put(src / "labels/cat/0.txt", "0 .5 .5 .2 .2")
    STORAGE.copy_tree(str(src), root)
    convert(src / "t.csv", dst, annotations=src / "labels", compression="gzip")
    convert(f"{root}/t.csv", f"{root}/dst", annotations=f"{root}/labels", compression="gzip")
    assert shard_bytes(f"{root}/dst") == shard_bytes(dst)
    assert plain(records(f"{root}/dst")) == plain(records(dst))
    transform(f"{root}/dst", "z", standardize="age")
    assert sorted(r["age"] for r in open_dataset(f"{root}/dst").load(transform="z")) == [-1, 1]


@pytest.mark.parametrize("failing", ["0.npy", "shards"])
def test_a_lasting_503_fails_the_job_and_leaves_no_shard(server, root, monkeypatch, failing):
    monkeypatch.setenv("TENSORSHARD_ATTEMPTS", "2")
    for number in range(3):
        STORAGE.write(f"{root}/src/{number}.npy", npy(noise(number, (3_000_000,))))
    server.fails = lambda method, path: (
        failing in path or (failing == "shards" and "resumable" in path)
    )
    with pytest.raises(TensorshardError, match="kept failing") as caught:
        convert(f"{root}/src", f"{root}/dst", max_rejected="100%")
    server.fails = lambda *_: False
    assert caught.value.status == 1
    assert {file.name.partition("/")[0] for file in STORAGE.walk(f"{root}/dst")} <= {
        "tensorshard.json",
        "runs",
    }
    assert convert(f"{root}/src", f"{root}/dst").records == 3


def test_a_manifest_is_created_only_if_absent_and_a_retry_knows_its_own(server, root):
    STORAGE.write(f"{root}/src/a.npy", npy([1]))
    requests = []

    def lose_the_first_answer(method, path):
        is_create = "ifGenerationMatch=0" in path or (method == "PUT" and "/versions/" in path)
        requests.extend([path] * is_create)
        return is_create and len(requests) == 1 and "late"

    server.fails = lose_the_first_answer
    assert convert(f"{root}/src", f"{root}/dst").outcome == "published" and len(requests) == 2
    if server.scheme == "s3":  # The GCS emulator ignores the condition that was just seen sent.
        assert not STORAGE.create(f"{root}/dst/versions/000001.json", b"{}")
    assert json.loads(STORAGE.read(f"{root}/dst/versions/000001.json"))["version"] == 1


def test_beams_endpoint_flag(src, monkeypatch, capsys):
    photos(src)
    with object_store("s3") as proxy:
        run_main(capsys, "convert", src, "s3://bucket/out", f"--s3_endpoint_url={proxy.url}")
        assert "8 records" in run_main(
            capsys, "verify", "s3://bucket/out", "--s3_endpoint_url", proxy.url
        )
