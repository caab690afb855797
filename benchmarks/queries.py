"""Times `table` and `select`: python queries.py WORK [RECORDS [RUNS [PARTS]]]

Converting takes far longer than a query. So one of PARTS parts of the records is converted, and
opened PARTS times over as one dataset, which reads its files each time. Each run is a new process,
and includes opening the dataset and importing pyarrow. `select` gets half of the table's rows.
"""

import json
import shutil
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from inputs import CLASSES
from measure import TENSORSHARD, measure

from tensorshard.reader import open_dataset

# The index repeats the scalars of a large record. Small records are read.
CASES = {
    "1.2 kB with 5 scalars": ((20, 20, 3),),
    "48 bytes with 5 scalars": ((4, 4, 3),),
    "48 bytes with 5 scalars, gzip": ((4, 4, 3), "--compression=gzip"),
}


def write_rows(path, count, shape):
    """Rows of one file are the quickest way to many records."""
    rng, numbers = np.random.default_rng(0), np.arange(count)
    np.savez(
        path,
        x=rng.integers(0, 256, (count, *shape), np.uint8),
        y=numbers % CLASSES,
        age=rng.integers(0, 99, count),
        weight=rng.normal(70, 9, count),
        site=np.char.mod("site-%d", numbers % 37),
        day=np.char.mod("2026-03-%02d", numbers % 28 + 1),
    )


def timed(datasets):
    start = time.perf_counter()
    data = open_dataset(datasets)
    table = data.table()
    middle = time.perf_counter()
    keys = table.take(np.arange(0, len(table), 2))
    assert sum(data.select(keys=keys).splits.values()) == len(keys)
    print(json.dumps([table.num_rows, middle - start, time.perf_counter() - middle]))


def main(work, count=1_000_000, runs=3, parts=10):
    src, out = work / "rows", work / "out"
    src.mkdir(parents=True, exist_ok=True)
    for title, (shape, *flags) in CASES.items():
        write_rows(src / "rows.npz", count // parts, shape)
        measure([TENSORSHARD, "convert", src, out, "--rows", "--json", *flags], out)
        command = [sys.executable, __file__, "--timed", *[out] * parts]
        results = [measure(command) for _ in range(runs)]
        records, table, select = map(
            statistics.median, zip(*(json.loads(each.printed) for each in results), strict=True)
        )
        assert records == count
        print(
            f"{count:,} records, {title}: table {table:.2f} s, select {select:.2f} s, "
            f"{max(each.memory for each in results):.2f} GB",
            flush=True,
        )
    shutil.rmtree(src)
    shutil.rmtree(out)


if __name__ == "__main__":
    if sys.argv[1] == "--timed":
        timed(sys.argv[2:])
    else:
        main(Path(sys.argv[1]).resolve(), *map(int, sys.argv[2:]))
