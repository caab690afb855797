"""Turns the files of one folder into samples."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator

import xxhash

from ...dataset.errors import SampleError
from ...dataset.storage import FileInfo, is_remote, join, overlapped
from ...dataset.tree import is_clutter
from .. import kinds
from ..arrays.dicom_series import describe, group_series
from ..files import rows_in
from ..sample import Findings, Listing, Part, Sample
from ..source_file import HEAD_SIZE, Reading

BATCH_SIZE = 20_000


def batches_of_files(files: list[FileInfo]) -> Iterator[list[FileInfo]]:
    """Cuts up a large folder. Files that may be slices of a DICOM series stay together."""
    if len(files) <= BATCH_SIZE:
        yield files
        return
    alone: list[FileInfo] = []
    together: list[FileInfo] = []
    for file in files:
        extension = kinds.extension_of(file.name)
        may_be_dicom = extension in kinds.DICOM_EXTENSIONS or kinds.is_data(extension) is None
        (together if may_be_dicom else alone).append(file)
    yield together
    for start in range(0, len(alone), BATCH_SIZE):
        yield alone[start : start + BATCH_SIZE]


def samples_in_folder(root: str, folder: str, files: list[FileInfo], reading: Reading) -> Listing:
    """Samples without labels or splits. Only files with unclear names, and DICOM, are opened."""
    findings = Findings()
    samples: list[Sample] = []
    unclear: list[Sample] = []
    dicom: list[Sample] = []
    key_prefix, path_prefix = f"{folder}/" if folder else "", join(root, folder).rstrip("/") + "/"
    for name, size, stamp, _ in files:
        extension = kinds.extension_of(name)
        is_data = kinds.is_data(extension)
        if is_data is False or is_clutter(name) or (size <= 0 and not is_data):
            findings.ignored += 1
            continue
        sample = Sample(key_prefix + name, (Part(path_prefix + name, size, stamp),))
        if size < 0:
            samples.append(
                sample.with_problem("broken link", "it is a broken link", "Mend or remove it.")
            )
        elif extension in kinds.DICOM_EXTENSIONS:
            dicom.append(sample)
        else:
            (samples if is_data else unclear).append(sample)

    remote = is_remote(root)
    sniffed = overlapped(lambda sample: _sniff(sample.parts[0], reading), unclear, remote)
    for sample, kind in zip(unclear, sniffed, strict=True):
        if kind is None:
            findings.ignored += 1
        else:
            (dicom if kind == "DICOM" else samples).append(sample)

    if dicom and reading.options.dicom == "series":
        slices = overlapped(lambda sample: describe(sample, reading.storage), dicom, remote)
        dicom = group_series(list(slices), findings)
        if folder and not samples and len(dicom) == 1 and len(dicom[0].parts) > 1:
            dicom = [dicom[0]._replace(key=folder)]
    if reading.options.rows and reading.options.members:
        samples = _join_sibling_arrays(samples, reading.options.members)
    return Listing(samples + dicom, findings)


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


def with_content_hashes(samples: list[Sample], reading: Reading) -> list[Sample]:
    """For --check-content. Each file is read once, however many samples share it."""
    paths = list({part.path for sample in samples for part in sample.parts if not part.content})
    remote = any(map(is_remote, paths[:1]))
    digests = overlapped(lambda path: _hash_file(path, reading), paths, remote)
    hashes = dict(zip(paths, digests, strict=True))
    return [
        sample._replace(
            parts=tuple(p._replace(content=p.content or hashes[p.path]) for p in sample.parts)
        )
        for sample in samples
    ]


def _hash_file(path: str, reading: Reading) -> str:
    digest = xxhash.xxh3_128()
    try:
        with reading.storage.open(path) as file:
            while data := file.read(4 << 20):
                digest.update(data)
    except OSError:
        return "unreadable"
    return digest.hexdigest()


def _sniff(part: Part, reading: Reading) -> str | None:
    try:
        with reading.storage.open(part.path) as file:
            head = file.read(HEAD_SIZE)
    except OSError:
        # It may be data, so it becomes a sample and is rejected with the reason.
        return "unreadable"
    return "other data" if kinds.is_unreadable_data(head) else kinds.kind_of(head, part.path)


def _join_sibling_arrays(samples: list[Sample], members: tuple[str, ...]) -> list[Sample]:
    """Makes x.npy and y.npy one sample when --members names x and y."""
    by_name = collections.defaultdict(list)
    for sample in samples:
        by_name[sample.key.rpartition("/")[2]].append(sample)
    if not all(f"{member}.npy" in by_name for member in members):
        return samples
    chosen = [by_name.pop(f"{member}.npy")[0] for member in members]
    parts = tuple(s.parts[0]._replace(feature=m) for s, m in zip(chosen, members, strict=True))
    return [chosen[0]._replace(parts=parts), *(s for group in by_name.values() for s in group)]
