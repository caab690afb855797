"""Digests of listings. A worker loads this module for a walk, so it imports little."""

from __future__ import annotations

import marshal
from typing import Any

import xxhash

from ...dataset.storage.base import as_columns
from .tree import Folder, Tree


def folder_digest(tree: Tree, folder: Folder) -> tuple[tuple[str, int], list[Folder]]:
    """With the number of its files, and its sub-folders."""
    files, below, clutter = tree.contents(folder)
    return (digest_of((folder.path, clutter, as_columns(files)[:3])), len(files)), below


def digest_of(value: Any) -> str:
    # This version of marshal writes equal values alike, whether or not they are the same object.
    return xxhash.xxh3_128_hexdigest(marshal.dumps(value, 2))
