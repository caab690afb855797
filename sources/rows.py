"""Makes a sample of each row of an array, for --rows."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator

from ..dataset.errors import SampleError
from ..formats.input_file import Reading
from ..formats.read import rows_in
from .sample import Sample


def split_into_rows(samples: Iterable[Sample], reading: Reading) -> Iterator[Sample]:
    """For --rows: one sample for each index of the first axis, keyed `file#row`."""
    for sample in samples:
        try:
            counts = set() if sample.problem else {rows_in(part, reading) for part in sample.parts}
            if len(counts) > 1:
                reason = f"its files have different numbers of rows: {sorted(counts)}"
                raise SampleError("uneven rows", reason, "Pair arrays of equal length.")
        except SampleError as error:
            sample, counts = sample._replace(problem=error), set()
        if not counts:
            yield sample
        for row in range(max(counts, default=0)):
            parts = tuple(part._replace(row=row) for part in sample.parts)
            yield sample._replace(key=f"{sample.key}#{row}", parts=parts)


def join_sibling_arrays(samples: list[Sample], members: tuple[str, ...]) -> list[Sample]:
    """Makes x.npy and y.npy one sample when --members names x and y."""
    by_name = collections.defaultdict(list)
    for sample in samples:
        by_name[sample.key.rpartition("/")[2]].append(sample)
    if not all(f"{member}.npy" in by_name for member in members):
        return samples
    chosen = [by_name.pop(f"{member}.npy")[0] for member in members]
    parts = tuple(s.parts[0]._replace(feature=m) for s, m in zip(chosen, members, strict=True))
    problem = next(filter(None, (sample.problem for sample in chosen)), None)
    return [
        chosen[0]._replace(parts=parts, problem=problem),
        *(s for group in by_name.values() for s in group),
    ]
