"""Times `table`, and `select` with half of its keys: python queries.py WORK [RECORDS [RUNS]]

Each run is a new process, and includes opening the dataset and importing pyarrow.
"""

import json
import shutil
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from inputs import CLASSES, source
from measure import TENSORSHARD, measure

from tensorshard.reader import open_dataset


def write_table(path, count, has_files):
    """A whole number, a fraction, a word and a date for each sample."""
    rng = np.random.default_rng(0)
    ages, weights = rng.integers(0, 99, count).tolist(), rng.normal(70, 9, count).tolist()
    with path.open("w") as file:
        print(f"{'file,' * has_files}label,age,weight,site,day", file=file)
        for n in range(count):
            label = f"class{n % CLASSES}"
            cells = f"{label},{ages[n]},{weights[n]:.6f},site-{n % 37},2026-03-{n % 28 + 1:02}"
            print(f"{label}/{n:07}.png," * has_files + cells, file=file)
    return path


def timed(dataset):
    start = time.perf_counter()
    data = open_dataset(dataset)
    table = data.table()
    middle = time.perf_counter()
    keys = table["key"][::2]
    assert sum(data.select(keys=keys).splits.values()) == len(keys)
    print(json.dumps([table.num_rows, middle - start, time.perf_counter() - middle]))


def main(work, count=1_000_000, runs=3):
    pictures, out = source(work, "thumbnails", count, links=True), work / "out"
    joined = write_table(work / "files.csv", count, has_files=True)
    rows = write_table(work / "rows.csv", count, has_files=False)
    sources = {
        "thumbnails": [pictures],
        "thumbnails with 4 columns": [joined, "--root", pictures],
        "4 columns alone": [rows],
        "4 columns alone, gzip": [rows, "--compression=gzip"],
    }
    for title, (src, *flags) in sources.items():
        measure([TENSORSHARD, "convert", src, out, "--json", *flags], out)
        results = [measure([sys.executable, __file__, "--timed", out]) for _ in range(runs)]
        records, table, select = map(
            statistics.median, zip(*(json.loads(each.printed) for each in results), strict=True)
        )
        assert records == count
        print(
            f"{count:,} records, {title}: table {table:.2f} s, select {select:.2f} s, "
            f"{max(each.memory for each in results):.2f} GB",
            flush=True,
        )
    shutil.rmtree(out)


if __name__ == "__main__":
    if sys.argv[1] == "--timed":
        timed(sys.argv[2])
    else:
        main(Path(sys.argv[1]).resolve(), *map(int, sys.argv[2:]))
