"""The time that the report of many photos takes, its size, and how soon Chromium shows it.

It also times the comparison for drift that the night of the last 1% of the photos made.

python report.py FOLDER [--count 100000] [--runs 3]

The dataset stays in FOLDER for the next run. 100,000 photos need 11 GB while it is made.
"""

import argparse
import multiprocessing
import shutil
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import simplejpeg
from inputs import picture
from measure import measure
from PIL import Image
from playwright.sync_api import sync_playwright

from tensorshard.dataset.diff import differences
from tensorshard.dataset.drift import drift_between
from tensorshard.dataset.folder import DatasetFolder

COMMAND = [
    sys.executable,
    "-c",
    "import sys; from tensorshard.pipeline.cli import main; sys.exit(main(sys.argv[1:]))",
]
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
SHOWN = """async () => {
    await Promise.all([...document.querySelectorAll("#gallery img")].map((each) => each.decode()));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
}"""
DETAIL = np.asarray(picture(0, 700, 700)) // 2


def write_photo(job):
    """Each has its own coarse shapes, so that none is a copy of another."""
    folder, number = job
    rng = np.random.default_rng(number)
    height, width = ((375, 500), (333, 500), (500, 375))[number % 3]
    coarse = Image.fromarray(rng.integers(0, 128, (8, 8, 3), np.uint8))
    top, left = rng.integers(200, size=2)
    pixels = DETAIL[top : top + height, left : left + width] + np.asarray(
        coarse.resize((width, height), Image.BILINEAR)
    )
    path = folder / f"class{number % 100}/{number:07}.jpg"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(simplejpeg.encode_jpeg(pixels, 92, colorsubsampling="420"))


def dataset(work, count):
    """Its second version adds 1%, so that the report has a time line to draw."""
    src, out = work / f"source-{count}", work / f"photos-{count}"
    if src.exists() or not out.exists():
        for folder in (src, out):
            shutil.rmtree(folder, ignore_errors=True)
        for numbers in (range(count * 99 // 100), range(count * 99 // 100, count)):
            with multiprocessing.Pool() as pool:
                pool.map(write_photo, [(src, number) for number in numbers])
            measure(
                [*COMMAND, "convert", str(src), out, "--store=encoded", "--split=train=90,val=10"]
            )
        shutil.rmtree(src)
    return out


def seconds_for_drift(path, runs):
    folder = DatasetFolder(str(path))
    old, new = map(folder.manifest, folder.versions())
    found = differences(folder, old, new)
    for _ in range(runs):
        start = time.perf_counter()
        assert drift_between(DatasetFolder(str(path)), old, new, found).new
        yield time.perf_counter() - start


def seconds_to_open(path, runs):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        for _ in range(runs):
            page = browser.new_page(viewport={"width": 1400, "height": 900})
            start = time.perf_counter()
            page.goto(path.as_uri())
            page.evaluate(SHOWN)
            yield time.perf_counter() - start
            page.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    work = options.work.resolve()
    command = [*COMMAND, "report", dataset(work, options.count), "-o", work / "report.html"]
    results = [measure(command) for _ in range(options.runs)]
    opening = statistics.median(seconds_to_open(work / "report.html", options.runs))
    print(
        f"The report of {options.count:,} photos takes "
        f"{statistics.median(each.seconds for each in results):.1f} s and "
        f"{max(each.memory for each in results):.2f} GB, has "
        f"{(work / 'report.html').stat().st_size / 1e6:.1f} MB, and opens in {opening:.2f} s."
    )
    drift = statistics.median(seconds_for_drift(dataset(work, options.count), options.runs))
    print(f"Looking for drift takes {drift:.2f} s.")
