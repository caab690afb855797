"""What the words given to `forget` mean."""

from __future__ import annotations

import dataclasses
import fnmatch
import re
from collections.abc import Collection, Iterator

_NUMBER_AT_END = re.compile(r"#\d+$")


@dataclasses.dataclass(frozen=True)
class Request:
    """Each of the `patterns` is a key, a folder, a file whose rows are records, or a glob.

    Those that are also in `only_keys` are never taken as a folder or a glob.
    `ids` are those of samples, and `classes` are names that go unless a record stays with them.
    """

    patterns: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    only_keys: frozenset[str] = frozenset()
    ids: frozenset[str] = frozenset()
    classes: frozenset[str] = frozenset()


class Words:
    """A word that is a key means that key alone, and one that is a folder is never a glob."""

    def __init__(self, request: Request, keys: Collection[str], folders: Collection[str]) -> None:
        self.keys = {word for word in request.patterns if word in keys}
        others = [
            word
            for word in request.patterns
            if word not in self.keys and word not in request.only_keys
        ]
        self.folders = {word.rstrip("/"): word for word in others if word.rstrip("/") in folders}
        self.globs = {
            word: re.compile(fnmatch.translate(word))
            for word in others
            if word.rstrip("/") not in self.folders and re.search(r"[*?\[]", word)
        }

    def naming(self, key: str) -> list[str]:
        """The words that stand for this key."""
        found = [each for each in wholes_of(key) if each in self.keys]
        if self.folders:
            found += [self.folders[each] for each in folders_of(key) if each in self.folders]
        return found + [word for word, glob in self.globs.items() if glob.match(key)]


def wholes_of(key: str) -> Iterator[str]:
    """The key, and those of the row and the file that it is a part of."""
    yield key
    while "#" in key and (whole := _NUMBER_AT_END.sub("", key)) != key:
        yield (key := whole)


def folders_of(key: str) -> Iterator[str]:
    while key := key.rpartition("/")[0]:
        yield key
