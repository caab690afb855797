"""The source folders, from the lowest layer to the highest. Each installs as tensorshard.NAME."""

from __future__ import annotations

import os

# A folder imports only from the layers before its own.
LAYERS = (
    ("options",),
    ("dataset",),
    ("formats",),
    ("sources", "steps"),
    ("engine", "reader"),
    ("transforms",),
    ("pipeline",),
)
# The same holds for the sub-folders of these.
SUB_LAYERS = {
    "sources": (
        ("model", "archives"),
        ("walking", "patterns"),
        ("tables",),
        ("annotations",),
        ("containers", "exports"),
        ("listers", "detection"),
        ("layouts",),
    ),
    "engine": (
        ("core",),
        ("workers",),
        ("records", "listing", "export"),
        ("compare",),
        ("plan",),
        ("write",),
        ("separate",),
        ("publish",),
        ("run",),
    ),
}
FOLDERS = tuple(folder for layer in LAYERS for folder in layer)


def installed_folders() -> tuple[str, ...]:
    """What the real path of each of this package's files starts with."""
    root = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
    return tuple(os.path.join(root, name, "") for name in FOLDERS)
