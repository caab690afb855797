"""A bucket gives what a folder gives: on MinIO, and on the GCS emulator."""

import json
import os
import random
import re
import subprocess
import threading

import boto3
import direct
import numpy as np
import pytest
import released
from downloads import DOWNLOADS, lay_out_download
from films import film, panning
from servers import new_root, object_store
from specimens import PIXELS, SPECIMENS, VOLUME, dicom, encoded, nifti, pack
from support import COMMAND, ROOT, noise, photos, put, records, run_main, series, shard_bytes

from tensorshard.dataset.storage import Storage
from tensorshard.pipeline import TensorshardError, convert
from tensorshard.reader import open_dataset

pytestmark = pytest.mark.slow
STORAGE = Storage()
on_minio = pytest.mark.parametrize("server", ["minio"], indirect=True)


@pytest.fixture(scope="module", params=["gs", "minio"])
def server(request):
    with object_store(request.param) as proxy:
        yield proxy


@pytest.fixture
def root(server, monkeypatch):
    return new_root(server, monkeypatch)


def assert_equal_shards(src, dst, root, inside="", **options):
    STORAGE.copy_tree(str(src), f"{root}/src")
    summaries = []
    for source, output in ((src, dst), (f"{root}/src", f"{root}/dst")):
        paths = {
            flag: f"{source}/{options[flag]}" for flag in options.keys() & {"annotations", "masks"}
        }
        summary = direct.convert(f"{source}/{inside}", output, **{**options, **paths})
        summaries.append(
            (
                summary.records,
                summary.rejected,
                summary.ignored,
                [f["code"] for f in summary.findings],
            )
        )
    assert summaries[0] == summaries[1] and summaries[0][0]
    assert shard_bytes(f"{root}/dst") == shard_bytes(dst)


@pytest.mark.parametrize("name", SPECIMENS)
def test_every_format_archive_and_container(root, src, dst, name):
    SPECIMENS[name][0](src / name)
    assert_equal_shards(src, dst, root)


def test_a_video_that_is_read_in_spans(root, src, dst):
    film(src / "a.mp4", panning(8, size=(480, 640)) * 6)
    pack(src / "b.zip", {"b.mkv": film(src / "b.mkv", panning(24, 1, (480, 640))).read_bytes()})
    (src / "b.mkv").unlink()
    assert_equal_shards(src, dst, root, fps=10, archives=True, resize="16x16", no_labels=True)
    assert len(records(dst)) == 72


@pytest.mark.parametrize("name", DOWNLOADS)
def test_every_download(root, src, dst, name):
    lay_out_download(name, src)
    assert_equal_shards(src, dst, root)


@pytest.mark.parametrize("name", released.CASES)
def test_every_stated_source(root, dst, name):
    inside, options = released.CASES[name]
    assert_equal_shards(
        ROOT / "tests/fixtures/format-2/released/sources", dst, root, inside, **options
    )


def test_a_table_whose_paths_lead_upwards(root, src, dst):
    put(src / "pictures/a.png", PIXELS)
    put(src / "lists/t.csv", "path,label\n../pictures/a.png,owl")
    assert_equal_shards(src, dst, root, "lists/t.csv")


def test_a_missing_bucket_is_named(root, src):
    photos(src)
    with pytest.raises(TensorshardError, match="bucket absent does not exist"):
        convert(src, f"{root[:5]}absent/dst")


def test_patterns_shards_and_files_that_are_read_by_ranges(root, src, dst):
    for patient in ("p1", "p2"):
        nifti(src / f"scans/{patient}/t1.nii.gz", VOLUME)
        nifti(src / f"scans/{patient}/seg.nii.gz", np.uint8(VOLUME > 0))
    pack(
        src / "shards/train-000.tar",
        {
            f"{n}.{ending}": data
            for n in "ab"
            for ending, data in (("png", encoded(PIXELS)), ("cls", b"1"))
        },
    )
    dicom(src / "large/a.dcm", noise(0, (17, 1024, 1024), np.uint16))
    series(src / "bare", 1, range(3))
    for path in (src / "bare").iterdir():
        path.rename(path.with_suffix(""))
    put(src / "raster/a.tif", noise(0, (64, 64, 3)))
    options = {
        "scans": {"pattern": ["array={id}/t1.nii.gz", "mask={id}/seg.nii.gz"]},
        "raster": {"tile": "32x32"},
    }
    for folder in src.iterdir():
        assert_equal_shards(
            folder, dst / folder.name, f"{root}/{folder.name}", **options.get(folder.name, {})
        )


def look_after(capsys, src, dst, out, upload):
    """Runs each command on a dataset that changes once, and gives what is left of it."""
    assert run_main(capsys, "convert", src, dst, "--json")["records"] == 8
    run_main(capsys, "tag", dst, "first")
    upload()
    assert run_main(capsys, "convert", src, dst, "--json")["written"] == 2
    assert "cat/4.png" in run_main(capsys, "diff", dst, "first", 2)
    run_main(capsys, "transform", dst, "--name=z", "--standardize=image")
    run_main(capsys, "export", dst, out, "--as=tfds")
    run_main(capsys, "rollback", dst, "--to=first")
    run_main(capsys, "forget", dst, "cat/0.png")
    run_main(capsys, "gc", dst, "--keep", 1)
    STORAGE.delete(open_dataset(dst).files()[0])
    run_main(capsys, "verify", dst, status=3)
    run_main(capsys, "verify", dst, "--repair")
    assert run_main(capsys, "convert", src, dst, "--json")["records"] == 9
    look_at(capsys, dst)
    return shard_bytes(dst), {
        name: STORAGE.read(f"{out}/{name}") for name in STORAGE.names_in(str(out))
    }


def look_at(capsys, dst):
    for command in (
        ["verify"],
        ["inspect"],
        ["history", "--runs"],
        ["report", "-o", "report.html"],
    ):
        run_main(capsys, command[0], dst, *command[1:])
    assert len(list(open_dataset(dst).load())) == len(records(dst))


def test_every_command(root, src, dst, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photos(src)
    STORAGE.copy_tree(str(src), f"{root}/src")
    local = look_after(capsys, src, dst, tmp_path / "out", lambda: photos(src, 1, first=4))
    photos(more := tmp_path / "more", 1, first=4)
    assert local == look_after(
        capsys,
        f"{root}/src",
        f"{root}/dst",
        f"{root}/out",
        lambda: STORAGE.copy_tree(str(more), f"{root}/src"),
    )


def limit_to(policy, server, monkeypatch):
    """Makes this process and its children a user with only this policy.

    Gives the owner's access.
    """
    owner = {"aws_access_key_id": "test", "aws_secret_access_key": "test-secret"}
    tokens = boto3.client("sts", endpoint_url=server.url, **owner)
    keys = tokens.assume_role(
        RoleArn="arn:minio:iam:::role/any", RoleSessionName="test", Policy=json.dumps(policy)
    )["Credentials"]
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", keys["AccessKeyId"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", keys["SecretAccessKey"])
    monkeypatch.setenv("AWS_SESSION_TOKEN", keys["SessionToken"])
    return Storage(tuple(owner.items()))


def documented_policy(root):
    text = re.search(
        r"```json\n(.*?)```", (ROOT / "docs/reference/storage.md").read_text(), re.DOTALL
    )[1]
    prefix = root.rpartition("/")[2]
    return json.loads(
        text.replace("BUCKET", "bucket")
        .replace("photos/", f"{prefix}/src/")
        .replace("datasets/", f"{prefix}/ours/")
    )


@on_minio
def test_the_documented_policy_is_enough(server, root, src, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    policy = documented_policy(root)
    # Exactly the dataset's and the export's own folders, and not the one above them.
    policy = json.loads(re.sub(r'"([^"]*/ours/)\*"', r'"\1dst/*", "\1out/*"', json.dumps(policy)))
    owner = limit_to(policy, server, monkeypatch)
    photos(src)
    photos(more := tmp_path / "more", 1, first=4)
    owner.copy_tree(str(src), f"{root}/src")
    look_after(
        capsys,
        f"{root}/src",
        f"{root}/ours/dst",
        f"{root}/ours/out",
        lambda: owner.copy_tree(str(more), f"{root}/src"),
    )
    assert "permissions" in run_main(capsys, "convert", f"{root}/src", f"{root}/other", status=1)
    limit_to({**policy, "Statement": policy["Statement"][:2]}, server, monkeypatch)
    look_at(capsys, f"{root}/ours/dst")


@on_minio
@pytest.mark.parametrize(
    "name", [name for name in DOWNLOADS if re.search("YOLO|COCO|VOC|Kaggle|masks", name)]
)
def test_annotations_need_nothing_above_the_source(server, root, src, dst, monkeypatch, name):
    lay_out_download(name, src)
    STORAGE.copy_tree(str(src), f"{root}/src")
    limit_to(documented_policy(root), server, monkeypatch)
    direct.convert(src, dst)
    direct.convert(f"{root}/src", f"{root}/ours/dst")
    assert shard_bytes(f"{root}/ours/dst") == shard_bytes(dst)


@on_minio
def test_a_forbidden_object_is_a_reject_that_is_retried(server, root, src, dst, monkeypatch):
    photos(src)
    STORAGE.copy_tree(str(src), f"{root}/src")
    policy = documented_policy(root)
    denial = {
        "Effect": "Deny",
        "Action": "s3:GetObject",
        "Resource": "arn:aws:s3:::bucket/*/cat/1.png",
    }
    limit_to({**policy, "Statement": [*policy["Statement"], denial]}, server, monkeypatch)
    assert convert(f"{root}/src", dst, max_rejected=1).rejected == 1
    limit_to(policy, server, monkeypatch)
    assert convert(f"{root}/src", dst).records == 8


@on_minio
def test_two_writers_at_once_leave_one_whole_version(server, root, tmp_path, capsys):
    # Each waits at its commit for the other.
    meeting = threading.Barrier(2, timeout=120)
    server.fails = lambda method, path: (
        method == "PUT" and "/versions/" in path and meeting.wait() is None
    )
    made = [photos(tmp_path / name, classes=[name]) for name in ("cat", "dog")]
    runs = [
        subprocess.Popen([COMMAND, "convert", tmp_path / name, f"{root}/dst"])
        for name in ("cat", "dog")
    ]
    statuses = [run.wait() for run in runs]
    assert sorted(statuses) == [0, 4] and open_dataset(f"{root}/dst").version == 1
    assert records(f"{root}/dst").keys() == made[statuses.index(0)].keys()
    assert "is whole" in run_main(capsys, "verify", f"{root}/dst")


@pytest.mark.parametrize("seed", range(int(os.environ.get("BAD_NIGHTS", "1"))))
def test_throttling_and_lost_replies_change_no_byte(server, root, src, dst, seed):
    for number in range(18):
        put(src / f"{number}.npy", noise(number, (7_200_000,)))
    STORAGE.copy_tree(str(src), f"{root}/src")
    rng = random.Random(seed)
    server.fails = lambda *_: rng.choices([True, "lost", False], [20, 5, 75])[0]
    convert(f"{root}/src", f"{root}/dst", num_shards=1)
    server.fails = lambda *_: False
    convert(src, dst, num_shards=1)
    ((_, data),) = expected = shard_bytes(dst)
    is_equal = shard_bytes(f"{root}/dst") == expected
    assert is_equal and len(data) > 128e6
