"""Each benchmark. benchmarks/run.sh runs them: python suites.py [NAME ...] [--work FOLDER]"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from inputs import add_files, archive, raster, source
from measure import TENSORSHARD, in_turn, measure, median, print_table

RESIZE = ["--resize", "224x224"]
PYTHON = sys.executable


def convert(src, dst, *flags):
    return [TENSORSHARD, "convert", src, dst, "--json", *flags]


def writing(work, runs, kind, count, resize=False, gzip=False):
    src, out = source(work, kind, count), work / "out"
    peers = {"Beam": "beam_pipeline", "plain loop": "plain_loop"}
    if kind == "volumes":
        peers["TensorFlow Datasets"] = "tensorflow_datasets"
    if not gzip:
        peers["floor"] = "floor"
    flags = ["--resize"] * resize + ["--gzip"] * gzip
    commands = {"tensorshard": convert(src, out, *RESIZE * resize, *["--compression=gzip"] * gzip)}
    commands |= {name: [PYTHON, "peers.py", peer, src, out, *flags] for name, peer in peers.items()}
    print_table(f"Writing {count:,} {kind}{' with gzip' * gzip}", in_turn(commands, out, runs))


def encoded(work, runs):
    src, out = source(work, "photos", 12_000), work / "out"
    commands = {
        "tensorshard": convert(src, out, "--store=encoded"),
        "TensorFlow Datasets": [PYTHON, "peers.py", "tensorflow_datasets", src, out],
    }
    print_table("Storing 12,000 photos encoded", in_turn(commands, out, runs))


def reading(work, runs, kind, count, *flags):
    epochs, names = 5, ("ours", "by_hand", "unparsed")
    measure(convert(source(work, kind, count), work / "out", *flags), work / "out")
    rounds = [
        [measure([PYTHON, "readers.py", n, work / "out", epochs]) for n in names]
        for _ in range(runs)
    ]
    results = dict(zip(("tensorshard", "by hand", "floor"), zip(*rounds, strict=True), strict=True))
    print_table(
        f"Reading {kind}, {epochs} epochs, whole process",
        {n: median(r) for n, r in results.items()},
    )
    inner = {
        name: median([r._replace(seconds=float(r.printed)) for r in each])
        for name, each in results.items()
    }
    print_table(f"Reading {kind}, {epochs} epochs, without imports", inner)


def cores(work, runs):
    """Start-up is the time that the same command takes on 600 files, and is subtracted.

    The floor shares no work between its processes, so its gain is what the machine allows.
    """
    out = work / "out"
    for kind, count, resize in (("photos", 12_000, True), ("thumbnails", 100_000, False)):
        sources = [source(work, kind, size) for size in (count, 600)]
        writers = {
            "tensorshard": [convert(src, out, *RESIZE * resize) for src in sources],
            "floor": [
                [PYTHON, "peers.py", "floor", src, out, *["--resize"] * resize] for src in sources
            ],
        }
        for name, commands in writers.items():
            rounds = {2: [], 1: []}
            for _ in range(runs):
                for number, results in rounds.items():
                    full, small = (measure(command, out, number) for command in commands)
                    results.append(full._replace(seconds=full.seconds - small.seconds))
            print_table(
                f"{count:,} {kind}, {name}, start-up aside",
                {f"{number} core(s)": median(results) for number, results in rounds.items()},
            )


def growth(work, runs, title, kind, counts, *flags, links=False):
    out = work / "out"
    commands = {f"{n:,} {kind}": convert(source(work, kind, n, links), out, *flags) for n in counts}
    print_table(title, in_turn(commands, out, runs))


def incremental(work, runs):
    src, out = source(work, "photos", 100_000, links=True), work / "out"
    command, rounds = convert(src, out, *RESIZE), []
    for _ in range(runs):
        full, unchanged = measure(command, out), measure(command)
        add_files(src, "photos", range(100_000, 101_000), links=True)
        try:
            rounds.append((full, measure(command), unchanged))
        finally:
            for path in src.glob("*/01?????.jpg"):
                path.unlink()
        assert [json.loads(result.printed)["written"] for result in rounds[-1]] == [
            100_000,
            1000,
            0,
        ]
    names = ("full build", "1% added", "no change")
    print_table(
        "100,000 photos", dict(zip(names, map(median, zip(*rounds, strict=True)), strict=True))
    )


def on_a_dataset(work, runs, title, kind, count, *arguments):
    measure(convert(source(work, kind, count), work / "out"), work / "out")
    command = [TENSORSHARD, arguments[0], work / "out", *arguments[1:]]
    print_table(title, in_turn({f"{count:,} {kind}": command}, None, runs))


def report(work, runs):
    on_a_dataset(work, runs, "Report", "thumbnails", 100_000, "report", "-o", work / "report.html")
    print(f"  the page has {(work / 'report.html').stat().st_size / 1e6:.2f} MB")


def tiles(work, runs):
    out = work / "out"
    command = convert(raster(work, 30_000), out, "--tile=512x512")
    rounds = [[measure(command, out, number) for number in (2, 1)] for _ in range(runs)]
    results = map(median, zip(*rounds, strict=True))
    print_table("Tiling 30,000 x 30,000", dict(zip(("2 cores", "1 core"), results, strict=True)))


def mapped(work, runs):
    plain = convert(source(work, "photos", 12_000), work / "out", *RESIZE)
    commands = {"plain": plain, "an identity --map": [*plain, "--map=identity.py:same"]}
    print_table("12,000 photos", in_turn(commands, work / "out", runs))


def archives(work, runs):
    src, out = source(work, "photos", 12_000), work / "out"
    commands = {"folder": convert(src, out, *RESIZE)}
    for kind in ("zip", "gztar"):
        commands[kind] = convert(archive(src, kind), out, *RESIZE)
        commands[f"{kind}, a tenth"] = convert(
            archive(source(work, "photos", 1200), kind), out, *RESIZE
        )
    print_table("12,000 photos", in_turn(commands, out, runs))


SUITES = {
    "tiles": tiles,
    "map": mapped,
    "archives": archives,
    "mutants": lambda work, _: print(
        measure([PYTHON, "mutants.py", work / "out"], work / "out").printed
    ),
    "photos": lambda *a: writing(*a, "photos", 12_000, resize=True),
    "thumbnails": lambda *a: writing(*a, "thumbnails", 100_000),
    "volumes": lambda *a: writing(*a, "volumes", 400),
    "gzip": lambda *a: writing(*a, "photos", 12_000, resize=True, gzip=True),
    "encoded": encoded,
    "read-thumbnails": lambda *a: reading(*a, "thumbnails", 100_000),
    "read-photos": lambda *a: reading(*a, "photos", 12_000, *RESIZE),
    "cores": cores,
    "growth": lambda *a: growth(
        *a, "Ten times the files", "thumbnails", (100_000, 1_000_000), links=True
    ),
    "memory": lambda *a: growth(*a, "300 MB and 3 GB of arrays", "volumes", (43, 430), links=True),
    "listing": lambda *a: growth(
        *a, "Listing and planning", "thumbnails", (100_000, 1_000_000), "--dry-run", links=True
    ),
    "incremental": incremental,
    "transform": lambda *a: on_a_dataset(
        *a,
        "Analysing 3 GB",
        "volumes",
        430,
        "transform",
        "--name=z",
        "--standardize=array",
        "--overall",
    ),
    "report": report,
    "latency": lambda work, _: print(
        measure([PYTHON, "latency.py", work / "out"], work / "out").printed
    ),
    "kills": lambda work, _: print(
        measure([PYTHON, "kills.py", work / "out"], work / "out").printed
    ),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=f"Benchmarks: {', '.join(SUITES)}")
    parser.add_argument("names", nargs="*", default=list(SUITES), help="default: all")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--work", type=Path, default=Path(tempfile.gettempdir(), "tensorshard-benchmarks")
    )
    options = parser.parse_args()
    if unknown := set(options.names) - SUITES.keys():
        parser.error(f"there is no benchmark {min(unknown)}")
    options.work.mkdir(parents=True, exist_ok=True)
    print(f"{len(os.sched_getaffinity(0))} cores; median of {options.runs} runs")
    for name in options.names:
        SUITES[name](options.work.resolve(), options.runs)
    shutil.rmtree(options.work / "out", ignore_errors=True)
