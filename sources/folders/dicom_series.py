"""Groups the DICOM files of one folder into series, with the slices in spatial order."""

from __future__ import annotations

import collections
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from ...dataset.errors import MissingExtraError, TensorshardError
from ...formats.arrays.dicom import is_keyword, read_header
from ...formats.input_file import Reading
from ...formats.part import Part
from ..listing import ListingFacts
from ..sample import WAITING, Sample, Scan

# Positions are in millimetres; scanners round them to a few digits.
_SAME_POSITION = 1e-3
_UNEVEN_SPACING = 0.1


class Slice(NamedTuple):
    """`series` is None for a file that stands alone; `depth` is its position along the normal."""

    sample: Sample
    series: Hashable = None
    normal: tuple[float, ...] = ()
    depth: float = 0.0
    has_pixels: bool = True
    damaged: bool = False


def describe(sample: Sample, reading: Reading) -> Slice:
    try:
        with reading.storage.open(sample.parts[0].path) as stream:
            header = read_header(stream)
            if "Rows" not in header:
                sop_class = header.get("SOPClassUID")
                if sop_class is None or "Image" in sop_class.name:
                    return Slice(sample, damaged=True)
                return Slice(sample, has_pixels=False)
            sample = _with_patient(sample, header, reading.options.group_by)
            axes, position = (header.get(f"Image{n}Patient") for n in ("Orientation", "Position"))
            uid = header.get("SeriesInstanceUID")
            if not (axes and position and uid) or int(header.get("NumberOfFrames") or 1) > 1:
                return Slice(sample)
            normal = np.cross(np.array(axes[:3], float), np.array(axes[3:], float))
            series = (str(uid), int(header.Rows), int(header.Columns))
            return Slice(sample, series, tuple(normal), float(normal @ np.array(position, float)))
    except MissingExtraError:
        return Slice(sample)
    except TensorshardError:
        raise
    except Exception:  # Decoding the file gives the reason.
        return Slice(sample, damaged=True)


def _with_patient(sample: Sample, header: Any, group_by: str | None) -> Sample:
    sample = sample._replace(scan=Scan(str(header.get("PatientID") or "")))
    if not is_keyword(group_by):
        return sample
    if (group := header.get(group_by)) in (None, ""):
        return sample.with_problem(
            "no group", f"its header has no {group_by}", "Fill that in, or group by another field."
        )
    return sample._replace(group=str(group))


def group_series(slices: list[Slice], facts: ListingFacts) -> list[Sample]:
    """A series takes the key of its first file by name."""
    facts.ignored += sum(not item.has_pixels for item in slices)
    damaged = [item.sample.key for item in slices if item.damaged]
    samples = [item.sample for item in slices if item.has_pixels and item.series is None]
    for members in _stacks([item for item in slices if item.series is not None]):
        members.sort(key=lambda item: (item.depth, item.sample.key))
        gaps = np.diff([item.depth for item in members])
        if (gaps < _SAME_POSITION).all():
            samples += [item.sample for item in members]
            continue
        sample = _as_series(members)
        if any(item.sample.problem is WAITING for item in members):
            sample = sample.waiting()
        elif (gaps < _SAME_POSITION).any():
            sample = sample.with_problem(
                "repeated slices",
                "two slices of its series lie at the same position",
                "Put each echo or time point in its own folder, or use --dicom files.",
            )
        elif damaged:
            sample = sample.with_problem(
                "incomplete series",
                f"{damaged[0]}, which may be one of its slices, is unreadable",
                "Replace or remove that file.",
            )
        elif np.ptp(gaps) > _UNEVEN_SPACING * np.median(gaps):
            facts.warn("uneven-series", sample.key)
        samples.append(sample)
    return samples


def _stacks(slices: list[Slice]) -> list[list[Slice]]:
    """Slices of one series and size that face the same way. A localizer stands apart."""
    stacks: dict[Hashable, list[list[Slice]]] = collections.defaultdict(list)
    for item in sorted(slices, key=lambda item: item.sample.key):
        candidates = stacks[item.series]
        for stack in candidates:
            if np.allclose(stack[0].normal, item.normal, atol=0.01):
                stack.append(item)
                break
        else:
            candidates.append([item])
    return [stack for candidates in stacks.values() for stack in candidates]


def _as_series(members: list[Slice]) -> Sample:
    first = min((item.sample for item in members), key=lambda sample: sample.key)
    facing = (np.round(members[0].normal, 1) + 0.0).tolist()
    series = f"{first.key.rpartition('/')[0]} {members[0].series} {facing}"
    scan = (first.scan or Scan())._replace(series=series, first_file=first.key)
    return first._replace(parts=tuple(map(_as_part, members)), scan=scan)


def _as_part(item: Slice) -> Part:
    return item.sample.parts[0]._replace(role="slice", named=item.sample.key.rpartition("/")[2])
