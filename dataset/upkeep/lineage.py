"""Follows samples through the versions, in which they may have other names and other content."""

from __future__ import annotations

import collections
from collections.abc import Collection
from typing import NamedTuple

from ..folder import DatasetFolder
from ..manifest import Manifest
from ..records import NO_DIGEST


class State(NamedTuple):
    """A sample's key, with the hashes of its files and of its values that it had at some time."""

    key: str
    signs: frozenset[str]


# A shard's path, and a sample's key.
Held = tuple[str, str]


class Lineage:
    def __init__(self, folder: DatasetFolder, manifests: list[Manifest]) -> None:
        self._folder = folder
        self._shards = {s.index_path: s for manifest in manifests for s in manifest.shards}
        self._versions_of = collections.defaultdict(set)
        for manifest in manifests:
            for shard in manifest.shards:
                self._versions_of[shard.path].add(manifest.version)
        self._keys: set[str] = set()
        self._signs: set[str] = set()
        self._paths: dict[State, set[str]] = {}

    def of(self, given: Collection[Held]) -> set[Held]:
        """Wherever these samples are stored. Another that has had one of their keys is not."""
        keys, signs, found = {key for _, key in given}, set[str](), set[State]()
        while not (keys <= self._keys and signs <= self._signs):
            self._read(keys, signs)
            found = self._linked_to(
                {s for s, paths in self._paths.items() if any((p, s.key) in given for p in paths)}
            )
            keys = {state.key for state in found}
            signs = {sign for state in self._paths if state.key in keys for sign in state.signs}
        return {(path, state.key) for state in found for path in self._paths[state]}

    def _read(self, keys: set[str], signs: set[str]) -> None:
        self._keys |= keys
        self._signs |= signs
        for whole in self._folder.indexes(list(self._shards.values())):
            index = whole.by_sample()
            for key, *own in zip(
                index.keys, index.digests, index.filled(index.contents), strict=True
            ):
                if key in self._keys or not self._signs.isdisjoint(own):
                    state = State(key, frozenset(own) - {"", NO_DIGEST})
                    self._paths.setdefault(state, set()).add(index.shard["path"])

    def _linked_to(self, first: set[State]) -> set[State]:
        versions = {
            state: {version for path in paths for version in self._versions_of[path]}
            for state, paths in self._paths.items()
        }
        by_key, by_sign = collections.defaultdict(set), collections.defaultdict(set)
        for state in self._paths:
            by_key[state.key].add(state)
            for sign in state.signs:
                by_sign[sign].add(state)

        def alike(state: State) -> set[State]:
            return {each for sign in state.signs for each in by_sign[sign]}

        def other_names(state: State) -> set[State]:
            """A copy that stood beside it is a sample of its own."""
            own = {
                version for each in {state} | (alike(state) & first) for version in versions[each]
            }
            return {each for each in alike(state) if own.isdisjoint(versions[each])}

        def is_edit(one: State, other: State) -> bool:
            """Not if the older went on under another key, or the newer came from one."""
            old, new = sorted((one, other), key=lambda state: max(versions[state]))
            went_on = any(
                min(versions[s]) > max(versions[old]) for s in alike(old) - by_key[old.key]
            )
            came = any(max(versions[s]) < min(versions[new]) for s in alike(new) - by_key[new.key])
            return (one.signs | other.signs) <= self._signs and not (went_on or came)

        found, pending = set(first), list(first)
        while pending:
            state = pending.pop()
            namesakes = {s for s in by_key[state.key] if s.signs & state.signs or is_edit(state, s)}
            more = (namesakes | other_names(state)) - found
            found |= more
            pending += more
        return found
