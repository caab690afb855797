"""What a run takes over from the version before it."""

from __future__ import annotations

from ..dataset.commit import Draft
from ..dataset.errors import DataError, UsageError
from ..dataset.manifest import Manifest
from ..options.conversion import Options
from ..options.stored import changed_options, stored_options


def continued_version(draft: Draft, options: Options) -> Manifest | None:
    """The version whose records, schema and class ids carry over. A rebuild has none."""
    return None if options.rebuild else draft.base()


def index_folder(draft: Draft, options: Options) -> str:
    return draft.index_folder([stored_options(options), options.rebuild])


def check_same_options(options: Options, base: Manifest, place: str) -> None:
    if "materialized" in base.options:
        raise UsageError(f"{place} holds transformed records. Give a new folder as DST.")
    if unknown := sorted(base.options.keys() - stored_options(options).keys()):
        raise DataError(
            f"{place} was built with the option {unknown[0]}, which this tensorshard does not "
            "have. Upgrade tensorshard."
        )
    differences = list(changed_options(options, base.options).values())
    differences += [
        f"--schema makes {name} {feature}, where the dataset has {base.schema.get(name, 'none')}"
        for name, feature in (options.schema or {}).items()
        if str(feature) != str(base.schema.get(name))
    ]
    if differences:
        raise DataError(
            f"{place} was built with other options: {'; '.join(differences)}. Repeat "
            "those options, or add --rebuild to make a new version from scratch."
        )
