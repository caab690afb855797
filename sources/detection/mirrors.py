"""Writes the patterns of folders that mirror each other, such as those of pictures and masks."""

from __future__ import annotations

import re

from ...dataset.splits import usual_split
from ..model.words import is_telling, names_masks, names_no_class, names_pictures
from ..patterns.pattern import literally, split_field
from .survey import SurveyedFolder

_SHORT_SPLITS = {"Tr": "train", "Ts": "test", "TR": "train", "TE": "test"}
_OTHER_SPLIT = re.compile("(?i)eval|evaluation|holdout")
_SPLIT_WORD = re.compile(
    r"(?<![a-z])(training|train|validation|valid|val|testing|test)"
    r"|(?-i:(?<=[a-z])T[rs]$|(?<=-)T[RE](?![A-Za-z]))",
    re.IGNORECASE,
)


def split_word(name: str) -> re.Match[str] | None:
    if whole := _OTHER_SPLIT.fullmatch(name):
        return whole
    match = _SPLIT_WORD.search(name)
    return match if match and (usual_split(match[0]) or match[0] in _SHORT_SPLITS) else None


def split_of(place: SurveyedFolder) -> str | None:
    words = [match[0] for match in map(split_word, place.parts) if match]
    return (usual_split(words[-1]) or _SHORT_SPLITS.get(words[-1], words[-1])) if words else None


class Mirrors:
    def __init__(self, root: SurveyedFolder) -> None:
        self._places = {each.path: each for each in root.walk()}
        names = {name for each in root.leaves() for name in each.parts}
        self._words = sorted({match[0] for match in map(split_word, names) if match})
        files = [name for each in root.leaves() for name in each.data]
        # Then only their folders tell samples apart, and `**` would not.
        self._names_repeat = len(set(files)) < len(files)
        self.renames = [
            f"{word.lower()}={_SHORT_SPLITS[word]}" for word in self._words if word in _SHORT_SPLITS
        ]

    def pattern(self, place: SurveyedFolder, *mirrored: SurveyedFolder) -> str:
        """Its path. A folder that the mirrors share may vary, if it has neighbours like it."""
        mirrored = (place, *mirrored)
        pieces, varying = self._pieces(place, mirrored)
        depths = list(varying)
        if len(depths) > 1 and len(set(mirrored)) == 1 and not self._names_repeat:
            pieces[depths[0] : depths[-1] + 1] = ["**"]
            return "".join(f"{each}/" for each in pieces)
        if len(depths) == 1 and _are_classes(varying[depths[0]]):
            above = place.parts[: depths[0]]
            if all(name in each.parts for name in above for each in mirrored):
                pieces[depths[0]] = "{label}"
        for depth in depths:
            _follow_outer_name(pieces, place.parts, depth)
        return "".join(f"{each}/" for each in pieces)

    def _pieces(
        self, place: SurveyedFolder, mirrored: tuple[SurveyedFolder, ...]
    ) -> tuple[list[str], dict[int, list[str]]]:
        """A piece of pattern for each folder, and the names of those that vary, by depth."""
        pieces: list[str] = []
        varying: dict[int, list[str]] = {}
        is_below = False
        for depth, name in enumerate(place.parts):
            above = place.parts[:depth]
            neighbours = [each.name for each in self._places["/".join(above)].filled]
            is_shared = all(each.parts.count(name) > above.count(name) for each in mirrored)
            # As in `group12/12`, a folder may carry the number of the one that it lies in.
            follows = depth - 1 in varying and name.isdecimal() and name in above[-1]
            if match := split_word(name):
                field = "{split}" if "{split" in "".join(pieces) else split_field(self._words)
                before, after = name[: match.start()], name[match.end() :]
                pieces.append(literally(before) + field + literally(after))
                is_below = True
            elif is_shared and _may_vary(name, neighbours, is_below or follows):
                varying[depth] = neighbours
                pieces.append(f"{{folder{len(varying)}}}")
            else:
                pieces.append(literally(name))
                is_below |= not is_shared
        return pieces, varying


def _may_vary(name: str, neighbours: list[str], is_below: bool) -> bool:
    """`images` is a fixed name, but `images_1` beside `images_2` is not."""
    if is_telling(name):
        return sum(re.sub(r"\d+", "0", e) == re.sub(r"\d+", "0", name) for e in neighbours) > 1
    return is_below or len(neighbours) > 1


def _are_classes(names: list[str]) -> bool:
    """`old` beside `images` and `masks` is none."""
    plain = list(filter(names_no_class, names))
    has_pair = any(map(names_pictures, plain)) and any(map(names_masks, plain))
    return len(names) > 1 and not (has_pair or re.search(r"\d", "".join(names)))


def _follow_outer_name(pieces: list[str], parts: list[str], depth: int) -> None:
    """As in `Trout/Trout GT`, a folder may be named after the one that it lies in."""
    outer, inner = parts[depth], "".join(parts[depth + 1 : depth + 2])
    is_fixed = inner and pieces[depth + 1] == literally(inner)
    if is_fixed and (match := re.fullmatch(rf"{re.escape(outer)}([-_ ].*)?", inner)):
        pieces[depth + 1] = pieces[depth] + literally(match[1] or "")


def with_named_splits(patterns: list[str], root: SurveyedFolder) -> list[str]:
    """For samples whose names start with their split, as `train_1` and `testA_1` do."""
    names = (name for each in root.leaves() for name in each.data)
    starts: set[str] = set()
    for name in names:
        starts.add(start := re.sub(r"(?s)((?<=[a-z])[A-Z])?[-_\d].*", "", name))
        if usual_split(start) is None:
            return patterns
    if "{split" in "".join(patterns) or not set(map(usual_split, starts)) > {"train"}:
        return patterns
    field = split_field(sorted(starts))
    return [re.sub(r"(?<=[=/])(?=\{id\}[^/]*$)", field, each) for each in patterns]
