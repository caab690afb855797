"""Turns the files of one folder into samples."""

from __future__ import annotations

from collections.abc import Iterator

from ...dataset.storage import FileInfo, join
from ...formats.arrays.dicom import DICOM
from ...formats.format import Format
from ...formats.input_file import HEAD_SIZE, Reading
from ...formats.names import extension_of
from ...formats.part import Part
from ...formats.registry import format_of, is_data, is_unreadable_data
from ..listing import Listing, ListingFacts
from ..rows import join_sibling_arrays
from ..sample import Sample
from ..tree import is_clutter
from .dicom_series import describe, group_series

BATCH_SIZE = 20_000


def batches_of_files(files: list[FileInfo]) -> Iterator[list[FileInfo]]:
    """Cuts up a large folder. Files that may be slices of a DICOM series stay together."""
    if len(files) <= BATCH_SIZE:
        yield files
        return
    alone: list[FileInfo] = []
    together: list[FileInfo] = []
    for file in files:
        extension = extension_of(file.name)
        may_be_dicom = extension in DICOM.extensions or is_data(extension) is None
        (together if may_be_dicom else alone).append(file)
    yield together
    for start in range(0, len(alone), BATCH_SIZE):
        yield alone[start : start + BATCH_SIZE]


def samples_in_folder(root: str, folder: str, files: list[FileInfo], reading: Reading) -> Listing:
    """Samples without labels or splits. Only files with unclear names, and DICOM, are opened."""
    facts = ListingFacts()
    samples: list[Sample] = []
    unclear: list[Sample] = []
    dicom: list[Sample] = []
    key_prefix, path_prefix = f"{folder}/" if folder else "", join(root, folder).rstrip("/") + "/"
    for name, size, stamp, _ in files:
        extension = extension_of(name)
        named_as_data = is_data(extension)
        if named_as_data is False or is_clutter(name) or (size <= 0 and not named_as_data):
            facts.ignored += 1
            continue
        sample = Sample(key_prefix + name, (Part(path_prefix + name, size, stamp),))
        if size < 0:
            samples.append(
                sample.with_problem("broken link", "it is a broken link", "Mend or remove it.")
            )
        elif extension in DICOM.extensions:
            dicom.append(sample)
        else:
            (samples if named_as_data else unclear).append(sample)

    sniffed = reading.storage.map(lambda sample: _sniff(sample.parts[0], reading), unclear, root)
    for sample, content in zip(unclear, sniffed, strict=True):
        if not content:
            facts.ignored += 1
        else:
            (dicom if content is DICOM else samples).append(sample)

    if dicom and reading.options.dicom == "series":
        slices = reading.storage.map(lambda sample: describe(sample, reading.storage), dicom, root)
        dicom = group_series(list(slices), facts)
        if folder and not samples and len(dicom) == 1 and len(dicom[0].parts) > 1:
            dicom = [dicom[0]._replace(key=folder)]
    if reading.options.rows and reading.options.members:
        samples = join_sibling_arrays(samples, reading.options.members)
    return Listing(samples + dicom, facts)


def _sniff(part: Part, reading: Reading) -> Format | bool:
    """The file's format or, failing that, whether it may be data, to be rejected with a reason."""
    try:
        with reading.storage.open(part.path) as file:
            head = file.read(HEAD_SIZE)
    except OSError:
        return True
    return format_of(head, part.path) or is_unreadable_data(head)
