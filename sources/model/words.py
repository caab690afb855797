"""What a folder's name says about its contents."""

from __future__ import annotations

import re

from ...dataset.splits import dated_split, hinted_split, words_in

_PICTURE_WORDS = frozenset(
    "image images img imgs jpegimages jpeg jpg png photo photos "
    "pictures pics input inputs frames volumes".split()
)
_WRAPPER_WORDS = _PICTURE_WORDS | frozenset("data dataset datasets raw files videos".split())
_MASK_WORDS = frozenset(
    "mask masks label labels labeled labelled annotation annotations annot anno ann gt "
    "groundtruth truth semantic instance instances seg segs segmentation segmentations "
    "trimaps manual".split()
)
_NO_CLASS = frozenset({"unknown", "unlabeled", "unlabelled"})
# Where a project keeps what its programs wrote, and what its pages show.
_OUTPUTS = re.compile(r"(runs|results?|outputs?|predictions|checkpoints|wandb)([-_]?\d+)?")
_ASIDE = frozenset(
    "assets doc docs documentation figs figures screenshots demo demos samples examples static "
    "media resources preview previews visualizations visualisations notebooks scripts src readme "
    "readme_images readme_imgs logs plots".split()
)
_LAYER_WORDS = frozenset(
    "hr lr depth disparity gt groundtruth target targets trimap matte ir nir lwir infrared".split()
)
_NEVER_CLASSES = frozenset("images imgs img data dataset masks labels annotations gt".split())
NUMBERED_CLASS = re.compile(
    r"(?i)\d\d?|(class|category|character|letter|digit|sign|gesture|species|type|grade)[-_ ]?\d+"
)
# Beside a training split, these are splits too.
OTHER_SPLITS = {
    **dict.fromkeys(("dev", "development"), "val"),
    **{
        name: name
        for name in (
            "eval",
            "evaluation",
            "holdout",
            "pred",
            "predict",
            "prediction",
            "unlabeled",
            "unlabelled",
            "query",
            "gallery",
        )
    },
}


def _words(name: str) -> set[str]:
    joined = re.fullmatch(r"(?:train|val|test)(annot|images?|masks?|labels?)", name.lower())
    return {*words_in(name), name.lower(), *(joined.groups() if joined else ())}


def names_pictures(name: str) -> bool:
    return bool(_words(name) & _PICTURE_WORDS)


def names_masks(name: str) -> bool:
    return bool(_words(name) & _MASK_WORDS)


def names_only_masks(name: str) -> bool:
    """`masks_png` does, and `images_and_labels` does not."""
    return names_masks(name) and not _words(name) & (_PICTURE_WORDS - {"png", "jpg", "jpeg"})


def is_wrapper(name: str) -> bool:
    return bool(_words(name) & _WRAPPER_WORDS) or means_no_label(name)


def names_no_class(name: str) -> bool:
    """`mask` and `cat_images` may well be classes."""
    is_plain = name.lower() in _WRAPPER_WORDS | {"masks", "labels", "annotations", "gt"}
    return (
        is_plain
        or bool(dated_split(name))
        or bool(hinted_split(name) and _words(name) & (_WRAPPER_WORDS | _MASK_WORDS | {"set"}))
    )


def is_unlikely_class(name: str) -> bool:
    """`train` is a vehicle too, and `photo` is a class beside `sketch`."""
    is_split = hinted_split(name) and names_no_class(name) and name.lower() != "train"
    return bool(is_split) or name.lower() in _NEVER_CLASSES or names_aside(name)


def names_output(name: str) -> bool:
    return bool(_OUTPUTS.fullmatch(name.lower()))


def names_predictions(name: str) -> bool:
    return bool(
        _words(name) & {"pred", "preds", "predict", "predicted", "prediction", "predictions"}
    )


def names_aside(name: str) -> bool:
    return name.lower() in _ASIDE or names_output(name)


def names_layer(name: str) -> bool:
    """Whether it names one view of a scene, and could hardly name a class."""
    return bool(_words(name) & _LAYER_WORDS)


def other_split(name: str) -> str | None:
    return next((OTHER_SPLITS[word] for word in words_in(name) if word in OTHER_SPLITS), None)


def is_telling(name: str) -> bool:
    """Whether the folder is likely to differ from its neighbours."""
    return bool(hinted_split(name) or other_split(name) or is_wrapper(name) or names_masks(name))


def means_no_label(name: str) -> bool:
    return name.lower() in _NO_CLASS
