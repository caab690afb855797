"""Pictures in no class folders, whose names start with their class: Dogs vs. Cats' cat.0.jpg."""

from __future__ import annotations

import collections
import re

from ...dataset.findings import Fix
from ...dataset.splits import hinted_split
from ..detection.folders import FolderLayout, prefix_of
from ..detection.survey import SurveyedFolder
from ..model.words import is_wrapper
from .layout import Recipe, Survey, unclear

_WORDS = r"([^\W\d_]{2,}(?:[-_ ][^\W\d_]+)*)"
_CLEAR = "{label}.*.*"
_WORDNET = "{label:n????????}_*"
# Other marks than a dot also follow the name of a place or a video. The last form is Yale's faces.
_FORMS = {
    _WORDNET: r"(n\d{8})_.+",
    _CLEAR: rf"{_WORDS}\.\d+\.\w+",
    "{label}_*": rf"{_WORDS}_\d+\.\w+",
    "{label}-*": rf"{_WORDS}-\d+\.\w+",
    "{label} (*": rf"{_WORDS} \(\d+\)\.\w+",
    # The Free Spoken Digit Dataset's 7_jackson_32.wav.
    "{label}_{speaker}_*": r"(\d)_[a-z]+_\d+\.(?:wav|flac|ogg|mp3)",
    "{label}.*": r"([^\W\d_]+\d+)\.[a-z]{4,}",
}
_NO_CLASS = re.compile(r"(?i)_?dsc.?|dji|pxl|gopr|pic(ture)?|frame|scan|screenshot|sample|tile")
_FEWEST_OF_A_CLASS = 8


def named_classes(survey: Survey) -> Recipe | None:
    layout, leaves = survey.folders, survey.root.leaves()
    if len(layout.classes()) == len(leaves) == 1:
        layout = FolderLayout([f"{prefix_of(leaves[0])}*"], [], [])
    elif layout.classes() and all(map(_names_several_classes, leaves)):
        layout = layout._replace(patterns=[e.replace("{label}/**", "*/*") for e in layout.patterns])
    if layout.objection or any(each.endswith("**") for each in layout.patterns):
        return None
    train = [leaf for leaf in leaves if leaf.split in (None, "train")]
    if not (form := next((each for each in _FORMS if _gives_classes(train, each)), None)):
        return None
    # The plain patterns take the held-out files that have only a number.
    named = [each.removesuffix("*") + form for each in layout.patterns]
    recipe = survey.recipe([*named, *layout.patterns], layout.renames)
    if form in (_CLEAR, _WORDNET):
        return recipe
    raise unclear(
        f"file names such as {train[0].data[0]} may start with their class",
        Fix("If they do", recipe),
        Fix("If they do not", survey.recipe_of(survey.folders)),
    )


def _names_several_classes(folder: SurveyedFolder) -> bool:
    """As `cats_vs_dogs` does, if it holds cat_1.jpg and dog_1.jpg."""
    found = (_classes_in([folder], form) for form in _FORMS)
    return any(len(each) > 1 and all(name in folder.name for name in each) for each in found)


def _classes_in(places: list[SurveyedFolder], form: str) -> collections.Counter[str]:
    """Empty unless most names have the form."""
    matches = list(map(re.compile(_FORMS[form]).fullmatch, (n for e in places for n in e.data)))
    counts = collections.Counter(match[1] for match in matches if match)
    return counts if counts.total() > 0.7 * len(matches) else collections.Counter()


def _gives_classes(places: list[SurveyedFolder], form: str) -> bool:
    counts = _classes_in(places, form)
    if any(is_wrapper(name) or hinted_split(name) or _NO_CLASS.fullmatch(name) for name in counts):
        return False
    if form == _WORDNET:
        return len(counts) > 1
    if form != _CLEAR:
        return len(counts) > 1 and counts.total() >= _FEWEST_OF_A_CLASS * len(counts)
    # A bucket's first page of names may show only one class.
    fewest = 2 if all(place.is_whole for place in places) else 1
    return fewest <= len(counts) < counts.total()
