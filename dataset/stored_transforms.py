"""Fitted transforms, kept beside the dataset. One exists once its JSON file does."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

from .folder import DatasetFolder
from .schema import Schema


@dataclasses.dataclass(frozen=True)
class StoredTransform:
    """`path` is a standard TFT output, relative to the dataset; `version` the one analysed.

    `inputs` are the features that the function received. `outputs` are those that it computes,
    from the inputs in `needs`. `passed` maps the outputs that are inputs unchanged to them.
    """

    name: str
    path: str
    version: int
    created: str
    classes: list[str]
    inputs: Schema
    outputs: Schema
    needs: dict[str, list[str]]
    passed: dict[str, str]
    statistics: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "inputs": self.inputs.to_json(), "outputs": self.outputs.to_json()}

    def save(self, folder: DatasetFolder) -> None:
        data = json.dumps(self.to_json(), indent=1).encode()
        folder.storage.write(folder.path("transforms", f"{self.name}.json"), data)


def stored_transforms(folder: DatasetFolder) -> dict[str, StoredTransform]:
    transforms = {}
    for name in folder.storage.names_in(folder.path("transforms")):
        if name.endswith(".json") and not name.startswith("."):
            try:
                fields = json.loads(folder.storage.read(folder.path("transforms", name)))
                for side in ("inputs", "outputs"):
                    fields[side] = Schema.from_json(fields[side])
                transforms[fields["name"]] = StoredTransform(**fields)
            except (ValueError, KeyError, TypeError) as error:
                raise folder.damaged(f"transforms/{name}", "is corrupt") from error
    return transforms
