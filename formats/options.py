"""The options that decide what a record holds. A manifest keeps them."""

from __future__ import annotations

import dataclasses
import json
from typing import Any


@dataclasses.dataclass(frozen=True)
class RecordOptions:
    """Each field is named after its flag. `annotations` and `masks` say whether it was given."""

    resize: tuple[int, int] | None = None
    channels: int = 3
    dtype: str | None = None
    store: str = "tensor"
    compression: str = "none"
    split: tuple[tuple[str, float], ...] = ()
    group_by: str | None = None
    seed: int = 0
    no_labels: bool = False
    annotations: bool = False
    masks: bool = False
    members: tuple[str, ...] = ()
    rows: bool = False
    dicom: str = "series"
    dicom_fields: tuple[str, ...] = ()
    path_columns: tuple[str, ...] = ()
    label_column: str | None = None
    text_columns: tuple[str, ...] = ()
    drop_columns: tuple[str, ...] = ()
    decimal: str | None = None

    def to_json(self) -> dict[str, Any]:
        return dict(json.loads(json.dumps(vars(self))))

    def differences(self, stored: dict[str, Any]) -> list[str]:
        """How these options differ from a manifest's. One that it lacks had its default."""
        before = {**RecordOptions().to_json(), **stored}
        return [
            f"--{name.replace('_', '-')} was {_shown(name, before[name])} and is now "
            f"{_shown(name, value)}"
            for name, value in self.to_json().items()
            if value != before[name]
        ]


def _shown(name: str, value: Any) -> str:
    if value is None or value is False or value == []:
        return "not given"
    if value is True:
        return "given"
    if name == "split":
        return ",".join(f"{split}={share * 100:g}" for split, share in value)
    if isinstance(value, list):
        return ("x" if name == "resize" else ",").join(map(str, value))
    return str(value)
