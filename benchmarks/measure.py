"""Runs a command as a whole process, and measures it."""

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

HERE = Path(__file__).parent
TENSORSHARD = Path(sys.executable).with_name("tensorshard")
Command = Sequence[object]


class Result(NamedTuple):
    """`memory` is the peak, in GB, of resident memory summed over the process and its children."""

    seconds: float
    memory: float
    printed: str = ""


def measure(command: Command, output: Path | None = None, cores: int | None = None) -> Result:
    """`output` is removed first, and earlier writes are flushed, so no run pays for another.

    The command's input, the first folder that it names, is read into the page cache.
    """
    if output:
        shutil.rmtree(output, ignore_errors=True)
    os.sync()
    for folder in [item for item in command if isinstance(item, Path) and item.is_dir()][:1]:
        read_all(folder)
    pin = (
        (lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores]))
        if cores
        else None
    )
    environment = {**os.environ, "NO_GCE_CHECK": "true", "CUDA_VISIBLE_DEVICES": "-1"}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=out,
            stderr=errors,
            env=environment,
            cwd=HERE,
            preexec_fn=pin,
        )
        root = psutil.Process(process.pid)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [root, *root.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
        seconds = time.perf_counter() - start
        for log in (out, errors):
            log.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} failed:\n{errors.read()[-3000:]}")
        return Result(seconds, peak / 1e9, out.read())


def read_all(folder: Path) -> None:
    for root, _, names in os.walk(folder):
        for name in names:
            with open(f"{root}/{name}", "rb", buffering=0) as file:
                while file.read(1 << 16):
                    pass


def in_turn(commands: Mapping[str, Command], output: Path | None, runs: int) -> dict[str, Result]:
    """Each command's median time and highest peak."""
    rounds = [
        {name: measure(command, output) for name, command in commands.items()} for _ in range(runs)
    ]
    return {name: median([each[name] for each in rounds]) for name in commands}


def median(results: list[Result]) -> Result:
    return Result(statistics.median(r.seconds for r in results), max(r.memory for r in results))


def print_table(title: str, results: Mapping[str, Result]) -> None:
    """Times are also given as multiples of the first row's."""
    first = next(iter(results.values())).seconds
    print(f"\n{title}")
    for name, (seconds, memory, _) in results.items():
        print(f"  {name:<34} {seconds:7.2f} s {seconds / first:7.3f}x {memory:6.2f} GB", flush=True)
