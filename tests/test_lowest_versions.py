"""The lower bounds in pyproject.toml, installed and used."""

import importlib.metadata
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from direct import convert
from packaging.version import Version
from specimens import SPECIMENS, encoded, parquet
from support import ROOT, noise, plain, put, records

EXTRAS = ("heic", "hdf5", "medical", "geo", "science", "media")
SCRIPT = """
import json, sys

from tensorshard.pipeline import convert
from tensorshard.reader import open_dataset

for src, dst, options in json.loads(sys.argv[1]):
    summary = convert(src, dst, workers=1, sample_timeout=0, **options)
    assert len(list(open_dataset(dst).load())) == summary.records > 0, src
"""


def test_beam_is_pinned_to_the_release_that_is_tested():
    major, minor, _ = Version(importlib.metadata.version("apache-beam")).release
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert f"apache-beam>={major}.{minor},<{major}.{minor + 1}" in project["dependencies"]


def sources_in(folder):
    """Each source, and its options."""
    for name, (write, _) in SPECIMENS.items():
        (folder / name).mkdir(parents=True)
        write(folder / name / name)
        if name.rpartition(".")[2] not in ("zip", "tar", "tgz", "gz") or ".nii" in name:
            yield folder / name, {}
    pictures = [{"bytes": encoded(noise(number))} for number in range(4)]
    parquet(folder / "rows/a.parquet", {"image": pictures, "label": [0, 1, 0, 1]})
    yield folder / "rows", {"resize": "4x4", "compression": "gzip"}
    put(folder / "table/é.png", noise(0))
    yield put(folder / "table/t.csv", "path,label\né.png,owl\n"), {}


@pytest.mark.slow
def test_the_lowest_versions_give_the_same_records(tmp_path):
    uv, python = Path(sys.executable).with_name("uv"), tmp_path / "env/bin/python"
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, tmp_path / "env"], check=True)
    install = [uv, "pip", "install", "--python", python, "--resolution", "lowest-direct"]
    extras = [f"--extra={name}" for name in EXTRAS]
    subprocess.run([*install, "-r", ROOT / "pyproject.toml", *extras], check=True)
    (tmp_path / "code").mkdir()
    (tmp_path / "code/tensorshard").symlink_to(ROOT)

    jobs = [
        (str(src), str(tmp_path / f"lowest/{number}"), options)
        for number, (src, options) in enumerate(sources_in(tmp_path / "sources"))
    ]
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "code")}
    command = [python, "-c", SCRIPT, json.dumps(jobs)]
    subprocess.run(command, check=True, cwd=tmp_path, env=environment)
    for src, dst, options in jobs:
        convert(src, f"{dst}-locked", **options)
        assert plain(records(dst)) == plain(records(f"{dst}-locked")), src
