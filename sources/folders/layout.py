"""Reads labels and splits from folder names.

A layout says what each level of folders names, such as `split/class`; `*` is a level that
means nothing. It is found once and kept in the manifest, so later runs read names alike.
"""

from __future__ import annotations

import functools
import itertools
import re

from ...dataset.errors import SampleError
from ...dataset.splits import usual_split
from ...formats.input_file import Reading
from ..sample import Sample
from ..tree import Folder, Tree
from .files import samples_in_folder

# No labels; any folder on the way may name a split, as in images/train2017/.
UNLABELLED = "unlabelled"
_PROBED_FOLDERS = 3
_PROBED_FILES = 64
_REMEDY = "Move it, choose files with a glob, or use --no-labels; add --rebuild to a later run."


def detect_layout(tree: Tree, reading: Reading) -> str:
    """Looks at the first samples of a few folders."""
    options = reading.options
    if options.no_labels or options.annotations or options.masks:
        return UNLABELLED
    found = _probe(tree, Folder(), reading)
    if len(found) == 1 and not usual_split(next(iter(found))):
        (wrapper,) = (f for f in tree.contents(Folder()).folders if f.path in found)
        inner = _probe(tree, wrapper, reading)
        if _are_splits(inner) and (len(inner) > 1 or _depth(inner) > 1):
            return "*/" + _split_layout(inner)
    if _are_splits(found):
        return _split_layout(found)
    hinted = [_split_hinted_by(name) for name in found]
    if "train" in hinted and None not in hinted and 1 < len(set(hinted)) == len(hinted):
        return "hinted-split/class" if _depth(found) > 1 else "hinted-split"
    if found and all(below and usual_split(below[0]) for below in found.values()):
        return "class/split"
    return "class" if found else ""


def place(samples: list[Sample], folder: str, layout: str) -> list[Sample]:
    """Gives the samples of one folder their split and label."""
    split, label, problem = _read_folder_names(folder, layout)
    if problem and len(samples) == 1 and samples[0].key == folder:
        # A DICOM series is named after its folder, which then is no level of the layout.
        split, label, problem = _read_folder_names(folder.rpartition("/")[0], layout)
    return [
        Sample._make((key, parts, split, label, group, None, None, own or problem, 0, scan))
        for key, parts, _, _, group, _, _, own, _, scan in samples
    ]


def levels_of(layout: str) -> list[str]:
    return layout.split("/") if layout else []


def split_named_in(folders: list[str]) -> str | None:
    names = (usual_split(re.sub(r"[-_ ]?\d{4}$", "", name)) for name in folders)
    return next(filter(None, names), None)


@functools.lru_cache(maxsize=64)
def _read_folder_names(
    folder: str, layout: str
) -> tuple[str | None, str | None, SampleError | None]:
    names = folder.split("/") if folder else []
    if layout == UNLABELLED:
        return split_named_in(names), None, None
    levels = levels_of(layout)
    named = dict(zip(levels, names, strict=False))
    split = usual_split(named.get("split", "")) if "split" in levels else None
    if "hinted-split" in levels:
        split = _split_hinted_by(named.get("hinted-split", ""))
    reason = None
    if {"split", "hinted-split"} & set(levels) and not split:
        reason = "it lies outside the train, val and test folders that hold the other samples"
    elif "class" in levels and "class" not in named:
        reason = "it lies in no class folder, so it has no label, while other samples do"
    elif "class" not in levels and len(names) > len(levels):
        reason = "it lies in a class folder, while the dataset has no labels"
    return split, named.get("class"), SampleError("misplaced", reason, _REMEDY) if reason else None


def _split_hinted_by(name: str) -> str | None:
    """The one split among the words of a name such as seg_train or test_set."""
    splits = set(filter(None, map(usual_split, re.findall("[A-Z]?[a-z]+|[A-Z]+", name))))
    return splits.pop() if len(splits) == 1 else None


def _probe(tree: Tree, top: Folder, reading: Reading) -> dict[str, list[str]]:
    """For sub-folders that hold samples, the folders between them and their first sample."""
    children = tree.contents(top).folders
    depth = len(top.path.split("/")) if top.path else 0
    splits = [child for child in children if _split_hinted_by(child.path.rpartition("/")[2])]
    others = [child for child in children if child not in splits]

    def first_sample(child: Folder) -> list[str]:
        best: list[str] = []
        for folder, contents in tree.walk(child):
            files = sorted(contents.files)
            for start in range(0, len(files), _PROBED_FILES):
                batch = files[start : start + _PROBED_FILES]
                if samples := samples_in_folder(tree.root, folder.path, batch, reading).samples:
                    best = samples[0].key.split("/")[depth:-1]
                    # A stray file beside class folders must not hide them.
                    if folder != child or not contents.folders:
                        return best
                    break
        return best

    firsts = itertools.islice(filter(None, map(first_sample, others)), _PROBED_FOLDERS)
    return {names[0]: names[1:] for names in [*filter(None, map(first_sample, splits)), *firsts]}


def _are_splits(found: dict[str, list[str]]) -> bool:
    """A lone `train` beside `car` and `plane` is a class, unless it has class folders."""
    splits = {name: below for name, below in found.items() if usual_split(name)}
    return bool(splits) and (len(splits) == len(found) or len(splits) > 1 or _depth(splits) > 1)


def _split_layout(found: dict[str, list[str]]) -> str:
    splits = {name: below for name, below in found.items() if usual_split(name)}
    return "split/class" if _depth(splits) > 1 else "split"


def _depth(found: dict[str, list[str]]) -> int:
    return 1 + max(map(len, found.values()))
