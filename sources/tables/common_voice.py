"""Common Voice's tables. Three give the splits, and the others list the same clips and more."""

from __future__ import annotations

from .sheet import Sheet

SPLIT_TABLES = {"train": "train.tsv", "val": "dev.tsv", "test": "test.tsv"}
OTHER_TABLES = frozenset(
    f"{name}.tsv"
    for name in "validated invalidated other reported clip_durations validated_sentences "
    "unvalidated_sentences".split()
)
NUMBER_COLUMNS = ("up_votes", "down_votes")


def is_common_voice(sheet: Sheet) -> bool:
    return {"client_id", "path", "sentence", *NUMBER_COLUMNS} <= set(sheet.columns)
