"""Sums up what decoding observed in single records, and finds where those disagree."""

from __future__ import annotations

import collections

from ...dataset.changes import Cases
from ...dataset.findings import Findings
from ...dataset.index import Index
from ...dataset.notes import observation_in

# An observation that is a finding's code counts as it stands.
OBSERVED_CODES = frozenset(
    {
        "tiny-boxes",
        "no-outline",
        "blurred-masks",
        "blank-without-alpha",
        "palettes-disagree",
        "mask-scales",
    }
)


class Observations:
    def __init__(self) -> None:
        self._cases: dict[str, Cases] = collections.defaultdict(Cases)

    def see(self, index: Index) -> Index:
        facts = [list(filter(None, map(observation_in, notes))) for _, notes in index.trait_table]
        for key, trait in zip(index.keys, index.traits, strict=True) if any(facts) else ():
            for fact in facts[trait]:
                self._cases[fact].add(key)
        return index

    def findings(self) -> Findings:
        seen = self._cases
        findings = Findings({code: seen[code] for code in OBSERVED_CODES & seen.keys()})
        if {"foreground 1", "foreground 255"} <= seen.keys() and "foreground other" not in seen:
            findings["mask-scales"] = seen["foreground 255"]
        colours = collections.defaultdict(list)
        for fact in sorted(seen):
            if fact.startswith("colour "):
                _, index, colour = fact.split()
                colours[index].append(f"{colour} for {seen[fact].examples[0]}")
        for index, uses in colours.items():
            if len(uses) > 1:
                findings.add("palettes-disagree", f"{index} is {' and '.join(uses[:2])}")
        return findings
