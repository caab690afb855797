"""How a record's values were made, so that a rebuild can tell whether they would come out equal."""

from __future__ import annotations

from typing import NamedTuple


class Provenance(NamedTuple):
    """What many records share. That of each sample's own files is its entry's `stamp`.

    The first three are hashes: of the release and the options that shape values, of the units and
    no-data values that the files were brought to, and of the class ids that a mask was given.
    `roles` names the features that came from the files, in their order. `applied` are the options
    that found something to act on. If it `shows_source`, every measure is one of the stored values.
    """

    settings: str
    conventions: str
    classes: str
    roles: tuple[tuple[str, str], ...]
    applied: tuple[str, ...]
    shows_source: bool
