"""Numbers the classes of Object Detection records so that all files of one export agree."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...dataset.errors import DataError
from ...formats.object_detection import class_names

_LARGEST_ID = 100_000


class BoxClasses(NamedTuple):
    """`stored` has what the records hold for each name: an id, or else a text."""

    names: list[str]
    stored: Sequence[int | bytes]


def box_classes(
    seen: set[tuple[int | None, bytes | None]],
    label_map: Mapping[int, str],
    wanted: Sequence[str] | None,
    place: str,
) -> BoxClasses:
    found = class_names(seen, label_map, place)
    if isinstance(found, list):
        if not (label_map or wanted):
            _warn(
                "These records name their classes without ids, so another file may number "
                "them otherwise. Give classes=."
            )
        _check_known({text.decode(errors="replace") for _, text in seen if text}, wanted)
        return BoxClasses(list(wanted or found), [name.encode() for name in wanted or found])
    used = {number for number, _ in seen if number is not None}
    texts = {
        number: text.decode(errors="replace")
        for number, text in seen
        if text is not None and number is not None
    }
    if label_map and (
        odd := [
            n
            for n in sorted(used)
            if n not in label_map or texts.get(n, label_map[n]) != label_map[n]
        ]
    ):
        _warn(
            f"The label map disagrees with the records: it has {label_map.get(odd[0])!r} "
            f"for their id {odd[0]}{f', {texts[odd[0]]!r}' if odd[0] in texts else ''}. "
            f"Check that it was made for them."
        )
    if wanted and (label_map or texts):
        spellings = {number: {name, texts.get(number, name)} for number, name in found.items()}
        _check_known(
            {found[number] for number in used if not spellings[number] & set(wanted)}, wanted
        )
        ids = {name: number for number, names in spellings.items() for name in names}
        return BoxClasses(list(wanted), [ids.get(name, -(2**62)) for name in wanted])
    if label_map:
        order = [*sorted(label_map), *sorted(used - label_map.keys())]
        return BoxClasses([found[number] for number in order], order)
    first = min(1, min(used, default=1))
    if first < 1:
        _warn(
            f"The class ids of these records start at {first}, not at 1, so a file without "
            f"that id is numbered otherwise. Give a label map."
        )
    last = first + len(wanted) - 1 if wanted else max(used, default=0)
    if max(used, default=0) > last or last - first > _LARGEST_ID:
        raise DataError(
            f"These records have the class id {max(used)}, which is past the end of "
            f"`classes` or too large to number by. Give a label map."
        )
    order = list(range(first, last + 1))
    return BoxClasses(list(wanted or (found.get(number, str(number)) for number in order)), order)


def _check_known(names: set[str], wanted: Sequence[str] | None) -> None:
    if wanted and (unknown := sorted(names - set(wanted))):
        raise DataError(
            f"These records have boxes of {', '.join(map(repr, unknown[:10]))}, which "
            f"`classes` lacks. Add them to the end of that list."
        )


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=5)
