"""Finds the pictures that only illustrate the video beside them."""

from __future__ import annotations

import re
from collections.abc import Callable

from ...formats.registry import VIDEO_EXTENSIONS

# As players, downloaders and phones name them: 1.jpg, 1.mp4.jpg or 1-poster.jpg, beside 1.mp4.
_POSTER = re.compile(r"(?is)(.+?)([-_.](?:poster|thumb|thumbnail))?\.(?:jpe?g|png|webp|avif|heic)")


def posters_among(keys: list[str], is_read: Callable[[str], bool]) -> list[str]:
    """As a sample of its own, a poster could show a training video's frame in the test split."""
    videos = set[str]()
    for key in keys:
        stem, _, extension = key.rpartition(".")
        if extension.lower() in VIDEO_EXTENSIONS and is_read(key):
            videos |= {key, stem}
    pictures = filter(None, map(_POSTER.fullmatch, keys if videos else ()))
    return [
        each[0]
        for each in pictures
        if (each[1] in videos or each[1] + (each[2] or "") in videos) and is_read(each[0])
    ]
