"""Finds masks: in folders beside those of the pictures, or among them under a suffix."""

from __future__ import annotations

import bisect
import contextlib
import dataclasses
import itertools
import re
from collections import Counter
from typing import NamedTuple

from ...dataset.errors import DataError, SampleError
from ...dataset.notes import Notes
from ...dataset.splits import dated_split, usual_split, words_in
from ...dataset.storage import join
from ...formats.input_file import Reading
from ...formats.legend import read_mask_legend
from ...formats.masks import mask_indices
from ...formats.part import Part
from ...formats.read import read_part
from ...formats.registry import stem_of
from ...formats.text import TextReader
from ..companion import has_mask_suffix
from ..patterns.pattern import literally, parse_pattern, split_field
from ..tree import Tree
from .folders import FolderLayout
from .survey import Place
from .words import is_telling, is_wrapper, names_masks, names_only_masks, names_pictures

_SAMPLED_NAMES = 16
# Of several files for one picture, the first of these is its mask.
_SUFFIXES = ("labelids", "", "mask", "seg", "segmentation", "label", "l", "gt")
# Of several folders of masks, one of these holds the classes. Any others leave it unclear.
_FOLDERS = ("gtfine", "segmentationclass", "semantic", "semantic_labels", "trimaps")
_SURE_WORDS = frozenset("masks label labels gt truth groundtruth annotations segmentation".split())
_SHORT_SPLITS = {"Tr": "train", "Ts": "test", "TR": "train", "TE": "test"}
_LEGENDS = ("class_dict.csv", "label_colors.txt", "labelmap.txt", "_classes.csv")
_SPLIT_WORD = re.compile(
    r"(?<![a-z])(training|train|validation|valid|val|testing|test)|(?-i:(?<=[a-z])T[rs]$|(?<=-)T[RE](?![A-Za-z]))",
    re.IGNORECASE,
)


class _Names(NamedTuple):
    """What stands before and after the id in a picture's name, and in its mask's."""

    picture: tuple[str, str]
    mask: tuple[str, str]
    others: tuple[str, ...]


def mask_layout(
    root: Place, tree: Tree, reading: Reading
) -> tuple[FolderLayout, str | None] | None:
    """The patterns, and the masks' legend if they need one."""
    leaves = root.leaves()
    holding_masks = [each for each in leaves if any(map(names_only_masks, each.parts))]
    holding_pictures = [
        each
        for each in leaves
        if each not in holding_masks or (names_pictures(each.name) and not names_masks(each.name))
    ]
    pairs, doubt = [], ""
    for pictures in holding_pictures or leaves:
        fitting = [
            each for each in holding_masks if each is not pictures and _may_mirror(pictures, each)
        ]
        found = [
            (pictures, masks, names)
            for masks in sorted(fitting, key=_rank)
            if (names := _names_of(pictures, masks))
        ]
        found = found or [
            (pictures, pictures, names) for names in filter(None, [_names_of(pictures, pictures)])
        ]
        pairs += found[:1]
        if len(found) > 1 and _rank(found[0][1]) == len(_FOLDERS):
            doubt = f"{found[0][1].path} and {found[1][1].path} may each be the masks"
    if not pairs:
        return None
    words = sorted(
        {
            match[0]
            for each in leaves
            for name in each.parts
            if (match := _SPLIT_WORD.search(name)) and _is_split(match[0])
        }
    )
    patterns: list[str] = []
    for pictures, masks, names in pairs:
        here, there = (
            _folders_of(each, pictures, masks, root, words) for each in (pictures, masks)
        )
        patterns += [f"!{there}*{literally(suffix)}.*" for suffix in names.others]
        for feature, folders, (before, after) in (
            ("image", here, names.picture),
            ("mask", there, names.mask),
        ):
            # A DICOM series is named after its folder.
            ending = "" if feature == "image" and pictures.data[0] in pictures.folders else ".*"
            patterns.append(
                f"{feature}={folders}{literally(before)}{{id}}{literally(after)}{ending}"
            )
    expressions = [parse_pattern(each).expression for each in patterns]
    for place in (
        each
        for each in leaves
        if not any(e.fullmatch(join(each.path, each.data[0])) for e in expressions)
    ):
        if place in holding_masks:
            depth = next(n for n, name in enumerate(place.parts, 1) if names_masks(name))
            shared = any(masks.parts[:depth] == place.parts[:depth] for _, masks, _ in pairs)
            folder = "/".join(map(literally, place.parts if shared else place.parts[:depth]))
            patterns.append(f"!{folder}/{'*' if shared else '**'}")
        elif "{split" in (folders := _folders_of(place, place, place, root, words)):
            if not any("{label}" in each for each in patterns):
                folders = folders.replace("{label}", "{folder1}")
            patterns.append(f"image={folders}{{id}}.*")
    renames = [f"{word.lower()}={_SHORT_SPLITS[word]}" for word in words if word in _SHORT_SPLITS]
    if len({masks for _, masks, _ in pairs}) < len(pairs):
        doubt = "several folders of pictures fit the same masks"
    return FolderLayout(list(dict.fromkeys(patterns)), renames, [], doubt), _legend(
        root, *pairs[0][1:], tree, reading
    )


def _is_split(word: str) -> bool:
    return bool(usual_split(word)) or word in _SHORT_SPLITS


def _may_mirror(pictures: Place, masks: Place) -> bool:
    """`with_mask` beside `without_mask` are classes, whatever their files are called."""
    splits = [
        [
            usual_split(m[0]) or m[0]
            for name in each.parts
            if (m := _SPLIT_WORD.search(name)) and _is_split(m[0])
        ][-1:]
        for each in (pictures, masks)
    ]
    own = [name for name in pictures.parts if name not in masks.parts]
    theirs = [name for name in masks.parts if name not in pictures.parts]
    is_plain = (
        not own
        or any(names_pictures(name) or dated_split(name) or is_wrapper(name) for name in own)
        or any(_SURE_WORDS.intersection(words_in(name)) for name in theirs)
    )
    return (
        splits[0] == splits[1]
        and is_plain
        and any(map(names_masks, theirs))
        and len(own) <= 2 >= len(theirs)
        and abs(len(own) - len(theirs)) <= 1
        and (len(own) < 2 or all(map(is_telling, own)))
    )


def _rank(masks: Place) -> int:
    return min(
        (_FOLDERS.index(name.lower()) for name in masks.parts if name.lower() in _FOLDERS),
        default=len(_FOLDERS),
    )


def _names_of(pictures: Place, masks: Place) -> _Names | None:
    is_beside = pictures is masks
    if is_beside and not any(map(has_mask_suffix, pictures.data[: 4 * _SAMPLED_NAMES])):
        return None
    stems = sorted(map(stem_of, masks.data))
    own = [
        stem_of(name)
        for name in itertools.islice(
            (
                n
                for n in pictures.data
                if not (is_beside and re.search(r"[-_.](mask|seg|parts)", n))
            ),
            _SAMPLED_NAMES,
        )
    ]
    if not own:
        return None
    ending = re.search(r"[-_.][A-Za-z][A-Za-z0-9]*$", own[0])
    starts = [re.match(r"[A-Za-z]+[-_]?", each[0]) for each in (own, stems)]
    prefixes = (
        [(starts[0][0], starts[1][0])]
        if starts[0] and starts[1] and names_masks(starts[1][0])
        else []
    )
    for (before, mask_before), after in itertools.product(
        [("", ""), *prefixes], ["", *([ending[0]] if ending else [])]
    ):
        suffixes: Counter[str] = Counter()
        for name in (each for each in own if each.startswith(before) and each.endswith(after)):
            start = mask_before + name[len(before) : len(name) - len(after)]
            near = stems[
                bisect.bisect_left(stems, start) : bisect.bisect_left(stems, start + "\uffff")
            ]
            rests = {each[len(start) :] for each in near}
            suffixes.update(
                rest
                for rest in rests
                if re.fullmatch(r"|[-_. ][A-Za-z].*", rest) and not (is_beside and rest == after)
            )
        usual = [
            rest
            for rest, count in suffixes.items()
            if 2 * count >= len(own) and (not is_beside or has_mask_suffix(f"x{rest}"))
        ]
        if usual:
            chosen = min(usual, key=_suffix_rank)
            others = [
                rest
                for rest in suffixes
                if rest not in ("", chosen) and not (is_beside and rest.startswith(chosen))
            ]
            return _Names((before, after), (mask_before, chosen), tuple(sorted(others)))
    return None


def _suffix_rank(suffix: str) -> tuple[int, str]:
    last = re.split("[-_. ]", suffix.lower())[-1]
    return _SUFFIXES.index(last) if last in _SUFFIXES else len(_SUFFIXES), suffix


def _folders_of(place: Place, pictures: Place, masks: Place, root: Place, words: list[str]) -> str:
    """Its path as a pattern. A folder with neighbours like it, or below the split, may vary."""
    by_path = {"/".join(each.parts): each for each in root.walk()}
    pieces, varying, is_below = list[str](), [], False
    for depth, name in enumerate(place.parts):
        neighbours = [each.name for each in by_path["/".join(place.parts[:depth])].filled]
        is_shared = all(
            each.parts.count(name) > place.parts[:depth].count(name) for each in (pictures, masks)
        )
        if (match := _SPLIT_WORD.search(name)) and _is_split(match[0]):
            field = "{split}" if any("{split" in each for each in pieces) else split_field(words)
            pieces.append(literally(name[: match.start()]) + field + literally(name[match.end() :]))
            is_below = True
        elif is_shared and not is_telling(name) and (is_below or len(neighbours) > 1):
            varying.append((len(pieces), neighbours))
            pieces.append(f"{{folder{len(varying)}}}")
        else:
            pieces.append(literally(name))
            is_below |= not is_shared
    if len(varying) > 1 and pictures is masks:
        pieces[varying[0][0] : varying[-1][0] + 1] = ["**"]
        return "".join(f"{each}/" for each in pieces)
    if (
        len(varying) == 1
        and len(varying[0][1]) > 1
        and not re.search(r"\d", "".join(varying[0][1]))
    ):
        is_outside = all(
            name in masks.parts and name in pictures.parts for name in place.parts[: varying[0][0]]
        )
        pieces[varying[0][0]] = "{label}" if is_outside else "{folder1}"
    # As in `Trout/Trout GT`, a folder may be named after the one that it lies in.
    for depth, _ in varying:
        outer, (inner, *_) = place.parts[depth], (*place.parts[depth + 1 :], "")
        is_fixed = inner and pieces[depth + 1] == literally(inner)
        if is_fixed and (match := re.fullmatch(rf"{re.escape(outer)}([-_ ].*)?", inner)):
            pieces[depth + 1] = pieces[depth] + literally(match[1] or "")
    return "".join(f"{each}/" for each in pieces)


def _legend(root: Place, masks: Place, names: _Names, tree: Tree, reading: Reading) -> str | None:
    """One that the first mask can be read with."""
    first = next(name for name in masks.data if stem_of(name).endswith(names.mask[1]))
    for path in (
        join(place.path, name)
        for place in root.walk()
        for name in place.others
        if name.lower() in _LEGENDS
    ):
        with contextlib.suppress(DataError, SampleError, OSError):
            legend = read_mask_legend(
                join(tree.root, path), TextReader(tree.storage, reading.options.encoding)
            )
            info = tree.storage.stat(file := join(tree.root, masks.path, first))
            decoded = read_part(Part(file, info.size, info.stamp, role="mask"), reading, Notes())
            mask_indices(
                decoded, None, dataclasses.replace(reading.options, legend=legend), Notes()
            )
            return path
    return None
