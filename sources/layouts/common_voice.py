"""Common Voice: all clips in one folder, and a table of sentences for each split."""

from __future__ import annotations

from ...dataset.storage import join
from ..detection.folders import prefix_of
from ..tables.common_voice import NUMBER_COLUMNS, SPLIT_TABLES, is_common_voice
from ..tables.reading import read_start
from .layout import Recipe, Survey


def common_voice(survey: Survey) -> Recipe | None:
    """Of one language, or of several side by side."""
    patterns, tables, columns = [], [], list[str]()
    for place in survey.root.walk():
        paths = {
            split: join(place.path, name)
            for split, name in SPLIT_TABLES.items()
            if name in place.others
        }
        if paths and "clips" in place.folders:
            sheet = read_start(survey.path_of(min(paths.values())), survey.reading)
            if sheet and is_common_voice(sheet):
                patterns.append(f"{prefix_of(place)}clips/*")
                tables += [f"{split}={path}" for split, path in paths.items()]
                columns += sheet.columns
    # A column such as `age` may be empty throughout one table, and is text in the next.
    texts = (name for name in dict.fromkeys(columns) if name not in ("path", *NUMBER_COLUMNS))
    uses = ["path=file", *(f"{name}=text" for name in texts)]
    return survey.recipe(patterns, table=tables, column=uses) if tables else None
