"""Each benchmark. benchmarks/run.sh runs them: python suites.py [NAME ...] [--work FOLDER]"""

import argparse
import compileall
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from inputs import add_files, archive, long_video, raster, source
from measure import TENSORSHARD, in_turn, measure, median, print_table, read_all
from one_grid import NAMES, case
from rivals import PEERS_PYTHON, RELEASE, peer, released_convert, released_python

from tensorshard.options.folders import installed_folders

RESIZE = ["--resize", "224x224"]
PYTHON = sys.executable
PEERS = ("lance", "floor")


def convert(src, dst, *flags):
    return [TENSORSHARD, "convert", src, dst, "--json", *flags]


def writing(work, runs, kind, count, peers, resize=False, gzip=False, links=False):
    src, out = source(work, kind, count, links), work / "out"
    flags = [*RESIZE * resize, *["--compression=gzip"] * gzip]
    commands = {
        "tensorshard": convert(src, out, *flags),
        RELEASE: released_convert(work, src, out, *flags),
        **{
            name: peer(name, src, out, *["--resize"] * resize, *["--gzip"] * gzip) for name in peers
        },
    }
    print_table(f"Writing {count:,} {kind}{' with gzip' * gzip}", in_turn(commands, out, runs))


def encoded(work, runs):
    src, out = source(work, "photos", 12_000), work / "out"
    commands = {
        "tensorshard": convert(src, out, "--store=encoded"),
        "TensorFlow Datasets": peer("tensorflow_datasets", src, out),
    }
    print_table("Storing 12,000 photos encoded", in_turn(commands, out, runs))


def three_epochs(title, readers, count, batch_size, runs):
    """`readers` gives each name its Python, its function in readers.py, and its data."""

    def timed(python, reader, data):
        result = measure([*python, "readers.py", reader, data, batch_size, 3])
        records, seconds = result.printed.split()[-2:]
        assert int(records) == count * 3
        return result._replace(seconds=float(seconds))

    rounds = [{name: timed(*each) for name, each in readers.items()} for _ in range(runs)]
    results = {name: median([each[name] for each in rounds]) for name in readers}
    print_table(f"{title}, 3 shuffled epochs", results)


def reading(work, runs, kind, count, batch_size, resize=False, with_slow=False):
    """litdata and `source` are left out on pictures, where they take minutes."""
    src, out = source(work, kind, count), work / "out"
    measure(convert(src, out / "ours", *RESIZE * resize), out)
    for name in ("lance", *["litdata"] * with_slow):
        measure(peer(name, src, out / name, *["--resize"] * resize))
    readers = {
        "batches": ([PYTHON], "batches", out / "ours"),
        "lance": ([PEERS_PYTHON], "lance", out / "lance"),
        "load": ([PYTHON], "load", out / "ours"),
    }
    if with_slow:
        readers["source"] = ([PYTHON], "source", out / "ours")
        readers["litdata"] = ([PEERS_PYTHON], "litdata", out / "litdata")
    three_epochs(f"Reading {count:,} {kind}", readers, count, batch_size, runs)


def training(work, runs):
    src, out = source(work, "photos", 12_000), work / "out"
    measure(convert(src, out / "ours", "--store=encoded"), out)
    measure(released_convert(work, src, out / RELEASE, "--store=encoded"))
    readers = {
        "PyTorch's DataLoader": ([PEERS_PYTHON], "data_loader", src),
        "batches": ([PYTHON], "resized_batches", out / "ours"),
        "load": ([PYTHON], "resized_load", out / "ours"),
        f"load of {RELEASE}": (released_python(work), "resized_load", out / RELEASE),
    }
    three_epochs("Decoding and resizing 12,000 JPEGs", readers, 12_000, 128, runs)


def cores(work, runs):
    """Start-up is the time that the same command takes on 600 files."""
    out, sources = work / "out", [source(work, "thumbnails", size) for size in (100_000, 600)]
    rounds = [
        {
            (number, src): measure(convert(src, out), out, number)
            for number in (2, 1)
            for src in sources
        }
        for _ in range(runs)
    ]
    whole, start_up = (
        {f"{n} core(s)": median([each[n, src] for each in rounds]) for n in (2, 1)}
        for src in sources
    )
    print_table("100,000 thumbnails", whole)
    aside = {
        n: each._replace(seconds=each.seconds - start_up[n].seconds) for n, each in whole.items()
    }
    print_table("100,000 thumbnails, start-up aside", aside)
    floor = peer("floor", sources[0], out)
    rounds = [[measure(floor, out, number) for number in (2, 1)] for _ in range(runs)]
    results = map(median, zip(*rounds, strict=True))
    print_table("The floor", dict(zip(("2 cores", "1 core"), results, strict=True)))


def quiet(work, runs):
    src, out = source(work, "thumbnails", 1_000_000, links=True), work / "out"
    commands = {
        "tensorshard": convert(src, out / "ours"),
        RELEASE: released_convert(work, src, out / RELEASE),
    }
    shutil.rmtree(out, ignore_errors=True)
    for command in commands.values():
        measure(command)
    commands["a walk that stats"] = [PYTHON, "stat_walk.py", src]
    print_table("No change among 1,000,000 files", in_turn(commands, None, runs))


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


def rebuild(work, runs):
    """The source is a table of the photos, which gains a column of numbers."""
    photos, out, table = source(work, "photos", 12_000), work / "out", work / "photos.csv"
    files = sorted(path.relative_to(work) for path in photos.glob("*/*.jpg"))
    rows = [f"{file},{file.parent.name}" for file in files]
    command, rounds = convert(table, out, *RESIZE), []
    for _ in range(runs):
        table.write_text("\n".join(["path,label", *rows]))
        read_all(photos)
        first = measure(command, out)
        weights = (f"{row},{number / 8}" for number, row in enumerate(rows))
        table.write_text("\n".join(["path,label,weight", *weights]))
        # As its first folder, the dataset is read into the page cache.
        rounds.append((first, measure([*command, "--rebuild"])))
        summary = json.loads(rounds[-1][1].printed)
        assert (summary["written"], summary["reused"]) == (0, 12_000)
        assert "weight" in summary["schema"]
    names = ("first build", "rebuild for a new column")
    print_table(
        "12,000 photos", dict(zip(names, map(median, zip(*rounds, strict=True)), strict=True))
    )


def on_a_dataset(work, runs, title, kind, count, *arguments):
    measure(convert(source(work, kind, count), work / "out"), work / "out")
    command = [TENSORSHARD, arguments[0], work / "out", *arguments[1:]]
    print_table(title, in_turn({f"{count:,} {kind}": command}, None, runs))


def report(work, runs):
    print(measure([PYTHON, "report.py", str(work), f"--runs={runs}"]).printed)


def tiles(work, runs):
    out = work / "out"
    command = convert(raster(work, 30_000), out, "--tile=512x512")
    rounds = [[measure(command, out, number) for number in (2, 1)] for _ in range(runs)]
    results = map(median, zip(*rounds, strict=True))
    print_table("Tiling 30,000 x 30,000", dict(zip(("2 cores", "1 core"), results, strict=True)))


def one_grid(work, runs):
    out, libraries = work / "out", ("SimpleITK", "tensorshard")
    for is_oblique in (False, True):
        folder = case(work, is_oblique)
        rounds = [
            [measure([PYTHON, "one_grid.py", name, folder]) for name in libraries]
            for _ in range(runs)
        ]
        for column, clock in enumerate(("CPU", "wall")):
            results = {
                name: median([r._replace(seconds=float(r.printed.split()[column])) for r in each])
                for name, each in zip(libraries, zip(*rounds, strict=True), strict=True)
            }
            print_table(f"Reading and resampling {folder.parent.name}, {clock} time", results)
    folder, patterns = case(work, False), [f"--pattern={n}={{id}}/{n}.nii" for n in NAMES]
    commands = {
        "SimpleITK": [PYTHON, "one_grid.py", "SimpleITK", folder, out],
        "tensorshard": convert(folder.parent, out, *patterns, "--grid=ct"),
    }
    print_table("The whole command, with start-up and writing", in_turn(commands, out, runs))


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


def video(work, runs):
    """Both write the same 600 frames of RGB to the disk."""
    src, out = long_video(work), work / "out"
    raw = ["-f", "rawvideo", "-pix_fmt", "rgb24", work / "frames.rgb"]
    ffmpeg = ["ffmpeg", "-nostdin", "-y", "-i", src / "film.mp4", "-vf", "fps=1", *raw]
    rounds = []
    for _ in range(runs):
        theirs = measure(ffmpeg, out)
        size = raw[-1].stat().st_size
        raw[-1].unlink()
        ours = measure(convert(src, out, "--fps=1"), out)
        assert json.loads(ours.printed)["records"] == size / (1280 * 720 * 3) == 600
        rounds.append((theirs, ours))
    results = map(median, zip(*rounds, strict=True))
    print_table("Ten minutes of 720p", dict(zip(("ffmpeg", "tensorshard"), results, strict=True)))


def packages_of_peers():
    script = "import sysconfig; print(sysconfig.get_path('purelib'))"
    return measure([PEERS_PYTHON, "-c", script]).printed.strip()


SUITES = {
    "tiles": tiles,
    "grid": one_grid,
    "map": mapped,
    "archives": archives,
    "mutants": lambda work, _: print(
        measure([PYTHON, "mutants.py", work / "out"], work / "out").printed
    ),
    "media-mutants": lambda work, _: print(
        measure([PYTHON, "mutants.py", work / "out", "--media"], work / "out").printed
    ),
    "video": video,
    "photos": lambda *a: writing(*a, "photos", 12_000, PEERS, resize=True),
    "camera": lambda *a: writing(*a, "camera", 400, PEERS, resize=True),
    "thumbnails": lambda *a: writing(*a, "thumbnails", 100_000, PEERS),
    "million": lambda *a: writing(*a, "thumbnails", 1_000_000, PEERS, links=True),
    "slower-peers": lambda *a: writing(*a, "photos", 12_000, ("litdata", "pool"), resize=True),
    "volumes": lambda *a: writing(*a, "volumes", 400, PEERS),
    "gzip": lambda *a: writing(*a, "photos", 12_000, ("pool",), resize=True, gzip=True),
    "encoded": encoded,
    "read-thumbnails": lambda *a: reading(*a, "thumbnails", 100_000, 128),
    "read-photos": lambda *a: reading(*a, "photos", 12_000, 128, resize=True),
    "read-volumes": lambda *a: reading(*a, "volumes", 400, 4, with_slow=True),
    "read-jpegs": training,
    "read-bucket": lambda work, runs: print(
        measure([PYTHON, "bucket.py", str(work), runs], work / "out").printed
    ),
    "cores": cores,
    "quiet": quiet,
    "memory": lambda *a: growth(*a, "300 MB and 3 GB of arrays", "volumes", (43, 430), links=True),
    "listing": lambda *a: growth(
        *a, "Listing and planning", "thumbnails", (100_000, 1_000_000), "--dry-run", links=True
    ),
    "incremental": incremental,
    "rebuild": rebuild,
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
    "table": lambda work, runs: print(
        measure([PYTHON, "queries.py", str(work), 1_000_000, runs], work / "out").printed
    ),
    "copies": lambda work, _: print(
        measure([PYTHON, "copies.py", work / "out", packages_of_peers()], work / "out").printed
    ),
    "scale": lambda work, _: print(
        measure([PYTHON, "scale.py", "--work", work / "out"], work / "out").printed
    ),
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
    for folder in installed_folders():
        compileall.compile_dir(folder, quiet=1)
    options.work.mkdir(parents=True, exist_ok=True)
    print(f"{len(os.sched_getaffinity(0))} cores; median of {options.runs} runs")
    for name in options.names:
        SUITES[name](options.work.resolve(), options.runs)
    shutil.rmtree(options.work / "out", ignore_errors=True)
