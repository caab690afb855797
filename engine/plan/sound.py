"""Finds sound of mixed rates or channels, and the one command that mends both."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

from ...dataset.findings import Finding, Findings, Fix
from ...dataset.findings.sound import MIXED_CHANNELS, MIXED_RATES
from ...dataset.manifest import Manifest
from ...dataset.notes import SAMPLE_RATE, SOUND_CHANNELS, Observation
from ...dataset.roles import PICTURE, SOUND
from .probe import Probe

OF_SOUND = (SAMPLE_RATE, SOUND_CHANNELS)


def mixed_sound(counts: Counter[Observation], keys: Mapping[Observation, str]) -> Findings:
    """Against the commonest value, or the highest of several that are as common."""
    findings, usual = Findings(), dict[tuple[str, str], Observation]()
    for each in sorted(counts, key=lambda e: (counts[e], e), reverse=True):
        if (rest := usual.setdefault((each.kind, each.subject), each).value) == each.value:
            continue
        code, unit, fixes = MIXED_CHANNELS, "", []
        if each.kind == SAMPLE_RATE:
            code, unit = MIXED_RATES, " Hz"
            fixes = [Fix(f"To resample all sound to {rest} Hz", {"sample_rate": rest})]
        case = f"{keys[each].removesuffix('#0')} ({each.value}{unit}, not {rest}{unit})"
        findings += Findings({code: Finding(counts[each], [case], fixes)})
    return findings


def add_mono_remedy(found: Findings, roles: Mapping[str, str], rate: int | None = None) -> None:
    """`rate` is for files whose own rates are not known."""
    if MIXED_CHANNELS not in found:
        return
    # A bare --channels 1 would make pictures grey.
    named = [f"{name}=1" for name, role in roles.items() if role == SOUND.name]
    flags: dict[str, Any] = {"channels": named if PICTURE.name in roles.values() else 1}
    if MIXED_RATES in found:
        flags |= found[MIXED_RATES].fixes[0].options
    elif rate:
        flags["sample_rate"] = rate
    at_rate = f" at {flags['sample_rate']} Hz" if "sample_rate" in flags else ""
    for code in found.keys() & {MIXED_RATES, MIXED_CHANNELS}:
        found[code].fixes = [Fix(f"To store all sound as mono{at_rate}", flags)]


def mixed_in_probe(probed: Probe, roles: Mapping[str, str], staying: Manifest | None) -> Findings:
    """Spares a run that must stop the decoding of all other files.

    `staying` is the last version, if some of its records are sure to stay.
    """
    sounds = {name for name, role in roles.items() if role == SOUND.name}
    counts = Counter(
        {e: n for e, n in probed.observed.items() if e.kind in OF_SOUND and e.subject in sounds}
    )
    outweighing = counts.total() + 1
    for name, rate in staying.sample_rates.items() if staying else ():
        counts[Observation(SAMPLE_RATE, rate, name)] += outweighing
        if staying and name in sounds and (channels := staying.schema[name].shape[1]):
            counts[Observation(SOUND_CHANNELS, channels, name)] += outweighing
    found = mixed_sound(counts, probed.first_keys)
    for each in () if probed.is_whole else found.values():
        each.cases = [f"{case[:-1]}; only the first files were read)" for case in each.cases]
    # Files that were not read may differ in rate too, and the remedy must hold for them.
    rates = [each.value for each in counts if each.kind == SAMPLE_RATE]
    add_mono_remedy(
        found, roles, int(rates[0]) if len(rates) == 1 and not probed.is_whole else None
    )
    return found
