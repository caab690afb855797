"""The lines that a first `convert` ends with run as they are printed."""

import subprocess

import numpy as np
import pytest
from support import noise, photos, put, run_main

from tensorshard.dataset.folder import DatasetFolder
from tensorshard.dataset.storage import Storage
from tensorshard.pipeline.cli import next_steps
from tensorshard.reader import open_dataset


def first_batch(printed):
    names = {}
    exec(printed.partition("To read it in Python:\n")[2], names)
    return next(iter(names["batches"]))


def report_arguments(printed):
    """As a shell reads them."""
    (line,) = [each for each in printed.split("\n") if each.startswith("tensorshard report")]
    script = f'tensorshard() {{ printf "%s\\0" "$@"; }}; {line}'
    return subprocess.check_output(["bash", "-c", script], text=True).split("\0")[:-1]


@pytest.mark.parametrize("dst", ['-it\'s "my" $HOME\\é', "two\nlines"])
def test_both_run_whatever_the_path(src, dst, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    photos(src)
    printed = run_main(capsys, "convert", src, "--", dst)
    images, labels = first_batch(printed)
    assert (images.shape, labels.shape) == ((8, 8, 6, 3), (8,))
    run_main(capsys, *report_arguments(printed))
    assert (tmp_path / "report.html").exists()


def test_unequal_pictures_without_labels_or_a_train_split(src, dst, capsys):
    for number in range(3):
        put(src / f"{number}.png", noise(number, (8 + number, 6, 3)))
    batch = first_batch(run_main(capsys, "convert", src, dst, "--split", "val=100"))
    assert batch["image"].shape == (3, 10, 6, 3)


def test_a_target_that_is_no_class(src, dst, capsys):
    src.mkdir(exist_ok=True)
    for number in range(3):
        np.savez(src / f"{number}.npz", x=noise(number, (4,)), y=np.float32(number / 2))
    _, targets = first_batch(run_main(capsys, "convert", src, dst))
    assert sorted(targets.numpy()) == [0, 0.5, 1]


def test_only_a_first_version_gets_them(src, dst, capsys):
    photos(src)
    printed = [run_main(capsys, "convert", src, dst, *flags) for flags in (["--dry-run"], [], [])]
    photos(src, first=4)
    printed.append(run_main(capsys, "convert", src, dst))
    assert "Published version 2" in printed[3]
    assert ["open_dataset" in each for each in printed] == [False, True, False, False]


def test_an_s3_service_is_named_and_its_keys_are_not(src, dst, capsys, monkeypatch):
    photos(src)
    run_main(capsys, "convert", src, dst)
    monkeypatch.setattr(next_steps, "open_dataset", lambda *_, **__: open_dataset(dst))
    url = "http://127.0.0.1:9000"
    storage = Storage((("endpoint_url", url), ("aws_secret_access_key", "hush"))).without_secrets()
    flags = [f"--s3_endpoint_url={url}", "--s3_secret_access_key=hush"]
    printed = "\n".join(
        next_steps.next_steps(DatasetFolder("s3://b/d", storage), "s3://b/d", flags)
    )
    assert report_arguments(printed) == ["report", "s3://b/d", flags[0]]
    assert f"Storage((('endpoint_url', '{url}'),))" in printed and "hush" not in printed
