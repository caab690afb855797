"""Finds the patterns of class folders and split folders."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterable
from typing import NamedTuple

from ...dataset.splits import ARCHIVE_ENDING, dated_split, hinted_split, words_in
from ...options.values import column_name
from ..archives.names import ARCHIVE_NAME
from ..patterns.pattern import literally, split_field
from .survey import Place
from .words import (
    is_wrapper,
    means_no_label,
    names_masks,
    names_no_class,
    names_pictures,
    other_split,
)

_PART_WORDS = r"part|batch|shard|chunk|upload|data|set|images|\d{4}-\d\d-"
_NUMBERED_PART = re.compile(rf"(?i)(?:0\d\d|.*(?:{_PART_WORDS}))[-_ .]?\d+{ARCHIVE_ENDING}$")


class FolderLayout(NamedTuple):
    """`labelled` are the folders whose sub-folders are classes. `doubt` makes it a mere guess."""

    patterns: list[str]
    renames: list[str]
    labelled: list[Place]
    doubt: str = ""

    def classes(self) -> set[str]:
        return {name for place in self.labelled for name in place.folders}


def folder_layout(root: Place, source_name: str) -> FolderLayout:
    layout = _plain_layout(root, source_name)
    return layout if layout.doubt else next(filter(None, map(_mask_guess, root.walk())), layout)


def _mask_guess(place: Place) -> FolderLayout | None:
    """For a folder whose sub-folders hold pictures and masks, and so are no classes."""
    kinds = {
        (names_pictures(child.name), names_masks(child.name)): child
        for child in reversed(place.filled)
        if names_no_class(child.name)
    }
    if not ((pictures := kinds.get((True, False))) and (masks := kinds.get((False, True)))):
        return None
    above = "".join(
        "{split}/" if dated_split(name) else f"{{folder{depth}}}/"
        for depth, name in enumerate(place.parts, 1)
    )
    return FolderLayout(
        [
            f"{feature}={above}{literally(folder.name)}/{{id}}.*"
            for feature, folder in (("image", pictures), ("mask", masks))
        ],
        [],
        [],
        f"{pictures.path} and {masks.path} look like pictures and masks, but their names do "
        f"not pair",
    )


def _plain_layout(root: Place, source_name: str) -> FolderLayout:
    chain = [root]
    while not _splits_among(chain[-1]) and len(chain[-1].filled) == 1:
        chain.append(chain[-1].filled[0])
    splits = _splits_among(chain[-1])
    # A lone cat/train/a.jpg is a class and its split.
    if splits and (
        len(chain) == 1
        or len(splits) > 1
        or is_wrapper(chain[-1].name)
        or any(each.filled for each in splits)
    ):
        return _split_layout(chain[-1], splits)
    top = _unwrapped(root, source_name)
    prefix, children = _prefix(top), top.filled
    if not children:
        return FolderLayout([f"{prefix}*"], [], [])
    layouts = [_plain_layout(child, child.name) for child in children]
    if (
        all(ARCHIVE_NAME.search(child.name) for child in children)
        and not top.data
        and (len(children) == 1 or all(child.filled for child in children))
    ):
        # Each archive holds a part of one dataset, and later ones will have other names.
        starts = [_prefix(child) for child in children]
        tails = [
            [each.removeprefix(start) for each in layout.patterns]
            for layout, start in zip(layouts, starts, strict=True)
        ]
        # cat.zip, which holds cat/, is a class.
        if len(children) == 1 or any(
            ARCHIVE_NAME.sub("", child.name) not in child.folders for child in children
        ):
            patterns = [
                f"{prefix}*/{tail}"
                for tail in dict.fromkeys(tail for each in tails for tail in each)
            ]
            return layouts[0]._replace(
                patterns=patterns, labelled=[place for each in layouts for place in each.labelled]
            )
    if len({tuple(words_in(child.name)) for child in children}) == 1 and all(
        _NUMBERED_PART.match(child.name) and not child.filled for child in children
    ):
        return FolderLayout([f"{prefix}*/**"], [], [])
    nested = [each for each in layouts if "{split" in each.patterns[-1] and each.labelled]
    are_alike = (
        len(nested) > 1
        and len(nested[0].classes()) > 1
        and nested[0].classes() == nested[1].classes()
    )
    if (
        all(child.filled and dated_split(child.filled[0].name) for child in children)
        and not are_alike
    ):
        return FolderLayout([f"{prefix}{{label}}/{{split}}/**"], [], [top])
    if nested or (
        nested := [
            each
            for each, child in zip(layouts, children, strict=True)
            if len(_splits_among(child)) > 1
        ]
    ):
        names = ", ".join(child.name for child in children)
        return nested[0]._replace(
            doubt=f"the folders {names} look like no classes, as there are splits below them"
        )
    if (
        len(children) > 1
        and len({tuple(words_in(child.name)) for child in children}) == 1
        and names_pictures(children[0].name)
    ):
        return FolderLayout([f"{prefix}*/**"], [], [])
    return FolderLayout([f"{prefix}{{label}}/**"], [], [top])


def split_patterns(root: Place, left_out: Iterable[str] = ()) -> FolderLayout:
    """For samples whose labels are in other files. `**` alone knows train and train2017."""
    patterns, renames = [f"!{literally(path)}/**" for path in left_out], []
    for place in root.walk():
        splits = _splits_among(place) or {
            each: split
            for each in place.filled
            if (split := hinted_split(each.name)) and names_no_class(each.name)
        }
        if odd := [each.name for each in splits if not dated_split(each.name)]:
            patterns.append(f"{_prefix(place)}{split_field(odd)}/**")
            renames += _renames(splits)
    return FolderLayout([*patterns, "**"], sorted(set(renames)), [])


def _splits_among(place: Place) -> dict[Place, str]:
    """A lone `train` beside `car` and `plane` is a class, unless it has class folders."""
    children = place.filled
    plain = {child: split for child in children if (split := dated_split(child.name))}
    hinted = {child: split for child in children if (split := hinted_split(child.name))}
    others = {
        child: split
        for child in children
        if child not in hinted and (split := other_split(child.name))
    }
    if "val" in hinted.values():
        others = {
            child: column_name(child.name) if split == "val" else split
            for child, split in others.items()
        }
    named = hinted | others
    if (
        len(named) == len(children)
        and "train" in named.values()
        and len(set(named.values())) == len(named) > 1
    ):
        return named
    if len(plain) == len(children) or len(plain) > 1 or any(child.filled for child in plain):
        return plain | (others if "train" in plain.values() else {})
    return {}


def _split_layout(parent: Place, splits: dict[Place, str]) -> FolderLayout:
    tails, labelled = collections.defaultdict(list), []
    for folder in splits:
        inner = _unwrapped(folder, folder.name)
        between = [
            "{split}" if name == folder.name else literally(name)
            for name in inner.parts[len(folder.parts) :]
        ]
        tails["/".join([*between, "{label}/**" if inner.filled else "*"])].append(folder.name)
        labelled += [inner] * bool(inner.filled)
    # The last pattern leaves its split open, so that one that comes later is read too.
    ordered = sorted(
        tails,
        key=lambda tail: (
            tail in ("*", "{label}/**"),
            tail == "*",
            any(hinted_split(name) == "train" for name in tails[tail]),
        ),
    )
    has_strays = len(parent.filled) > len(splits)
    patterns = []
    for tail in ordered:
        is_open = (
            (tail == ordered[-1] or tail == "{label}/**")
            and not has_strays
            and all(map(dated_split, tails[tail]))
        )
        patterns.append(
            f"{_prefix(parent)}{'{split}' if is_open else split_field(tails[tail])}/{tail}"
        )
    return FolderLayout(patterns, _renames(splits), labelled)


def _renames(splits: dict[Place, str]) -> list[str]:
    return [
        f"{column_name(each.name)}={split}"
        for each, split in splits.items()
        if split not in (hinted_split(each.name), column_name(each.name))
    ]


def _unwrapped(place: Place, name: str) -> Place:
    """Passes over folders that only repeat their parent's name, or say that they hold pictures."""
    while len(filled := place.filled) == 1 and not place.data:
        inner, name = filled[0].name, ARCHIVE_NAME.sub("", name)
        if ARCHIVE_NAME.search(inner) and place.path == "":
            break
        split = hinted_split(name) or other_split(name)
        is_same_split = split and split == (hinted_split(inner) or other_split(inner))
        # The last folder above the files may be the only class.
        is_outer = filled[0].filled and (inner.lower() == name.lower() or is_wrapper(inner))
        if not (
            is_same_split
            or is_outer
            or (is_wrapper(inner) and (names_no_class(inner) or means_no_label(inner)))
        ):
            break
        place, name = filled[0], name if hinted_split(name) else filled[0].name
    return place


def _prefix(place: Place) -> str:
    return "".join(f"{literally(name)}/" for name in place.parts)
