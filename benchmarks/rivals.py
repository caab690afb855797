"""The commands of what tensorshard is measured against: the peers, and its last release."""

import compileall
import io
import subprocess
import sys
import tarfile
from pathlib import Path

from measure import HERE

RELEASE = "c36e24b"
# benchmarks/run.sh installs the peers here.
PEERS_PYTHON = Path(sys.prefix, "peers/bin/python")


def peer(name, src, dst, *flags):
    python = sys.executable if name == "tensorflow_datasets" else PEERS_PYTHON
    return [python, "peers.py", name, src, dst, *flags]


def released_python(work):
    """A Python in which `tensorshard` is that release, from this checkout's history."""
    folder = work / RELEASE
    if not folder.exists():
        packed = subprocess.check_output(["git", "archive", RELEASE], cwd=HERE.parent)
        with tarfile.open(fileobj=io.BytesIO(packed)) as files:
            files.extractall(folder / "tensorshard", filter="data")
        (folder / "tensorshard/__init__.py").touch()
        compileall.compile_dir(folder, quiet=1)
    return ["env", f"PYTHONPATH={folder}", sys.executable]


def released_convert(work, src, dst, *flags):
    return [*released_python(work), "-m", "tensorshard.pipeline", "convert", src, dst, *flags]
