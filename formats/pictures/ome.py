"""Reads from an OME-TIFF's description which page of which file holds each plane."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..input_file import corrupt

_MOST_PLANES = 1_000_000


class OmeImage(NamedTuple):
    """`shape` is that of its Z, C and T axes, slowest first.

    Each of its `planes` is a file's name, empty for the file at hand, and a page in it.
    """

    shape: tuple[int, ...]
    planes: list[tuple[str, int]]


def spread_images(description: str, path: str) -> list[OmeImage]:
    """The images that have planes in this file. None are given for one whole image in one file."""
    if not description.rstrip().endswith("OME>"):
        return []
    from lxml import etree

    root = etree.fromstring(
        description.encode(),
        etree.XMLParser(resolve_entities=False, huge_tree=True, encoding="utf-8"),
    )
    files = {(each.text, each.get("FileName")) for each in root.iterfind(".//{*}TiffData/{*}UUID")}
    name = path.rpartition("/")[2]
    # A file that was renamed still has its UUID.
    own = (
        {each for each in files if each[1] == name}
        or {each for each in files if each[0] == root.get("UUID")}
        or (files if len(files) == 1 else set())
    )
    if files and not own:
        raise corrupt("OME-TIFF", "its description names other files, and not this one")
    images = [_image(pixels, own) for pixels in root.iterfind("{*}Image/{*}Pixels")]
    images = [image for image in images if any(not holder for holder, _ in image.planes)]
    is_plain = (
        len(images) == 1
        and len(images[0].planes) == math.prod(images[0].shape)
        and images[0].planes == [("", n) for n in range(len(images[0].planes))]
    )
    return [] if is_plain else images


def _image(pixels: Any, own: set[tuple[str, str]]) -> OmeImage:
    axes = pixels.get("DimensionOrder")[:1:-1]
    sizes = {axis: int(pixels.get(f"Size{axis}")) for axis in axes}
    channel = pixels.find("{*}Channel")
    sizes["C"] //= 1 if channel is None else int(channel.get("SamplesPerPixel", 1))
    shape = tuple(sizes.values())
    if not 0 < (count := math.prod(shape)) <= _MOST_PLANES:
        raise corrupt("OME-TIFF", f"it describes {count:,} planes")
    planes: dict[int, tuple[str, int]] = {}
    for data in pixels.iterfind("{*}TiffData"):
        uuid = data.find("{*}UUID")
        is_own = uuid is None or (uuid.text, uuid.get("FileName")) in own
        holder = "" if is_own else uuid.get("FileName", "?").replace("\\", "/").rpartition("/")[2]
        first = int(
            np.ravel_multi_index([int(data.get(f"First{axis}", 0)) for axis in axes], shape)
        )
        length = int(data.get("PlaneCount", 1 if "IFD" in data.attrib else count)) or count
        planes |= {
            first + n: (holder, int(data.get("IFD", 0)) + n)
            for n in range(min(length, count - first))
        }
    return OmeImage(shape, [planes[number] for number in sorted(planes)])
