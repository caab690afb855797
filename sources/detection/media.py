"""Tells whether a source holds nothing but video and sound, which are then its samples."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ...dataset.storage import join
from ...formats.names import extension_of
from ...formats.registry import MEDIA_EXTENSIONS
from ...options.conversion import Options
from ..patterns.pattern import parse_pattern
from .survey import SurveyedFolder

_MEDIA_ENDING = re.compile(rf"\.({'|'.join(map(re.escape, sorted(MEDIA_EXTENSIONS)))})\0")


def is_media(name: str, options: Options) -> bool:
    """Not a file that --decoder reads."""
    is_own = name.lower().endswith(options.own_extensions)
    return extension_of(name) in MEDIA_EXTENSIONS and not is_own


def are_all_media(names: Iterable[str], options: Options) -> bool:
    return {is_media(name, options) for name in names} == {True}


def has_media(root: SurveyedFolder, options: Options) -> bool:
    """A folder's strays are among its `others`, but may be all that a pattern chooses."""
    kinds = (names for place in root.walk() for names in (place.data, place.others))
    return any(
        is_media(name, options) for names in kinds if _may_hold_media(names) for name in names
    )


def _may_hold_media(names: list[str]) -> bool:
    """One search spares a look at each name of a large folder."""
    return bool(_MEDIA_ENDING.search("\0".join([*names, ""]).lower()))


def chosen_files(root: SurveyedFolder, options: Options) -> Iterator[str]:
    """The data files that were seen, and that the patterns take."""
    patterns = [each for each in map(parse_pattern, options.pattern) if not each.excludes]
    paths = (join(place.path, name) for place in root.walk() for name in place.data)
    for path in paths:
        if not patterns or any(each.expression.fullmatch(path) for each in patterns):
            yield path
