"""Gives the stops for mixed sound one command, which mends both the rates and the channels."""

from __future__ import annotations

from typing import Any

from ...dataset.findings import Findings, Fix
from ...dataset.findings.sound import MIXED_CHANNELS, MIXED_RATES
from ...dataset.manifest import Manifest
from ...dataset.roles import PICTURE, SOUND
from ...options.conversion import Options
from .tally import Tally


def with_sound_remedies(tally: Tally, base: Manifest | None, options: Options) -> Findings:
    """The tally's findings. A file with other channels than a published dataset's is a stop too."""
    found, roles = Findings(), tally.report.plan.roles
    found += tally.findings
    refused = [each.key for each in tally.new_rejects if each.cause == MIXED_CHANNELS]
    found.add_all(MIXED_CHANNELS, refused)
    if MIXED_CHANNELS not in found:
        return found
    # A bare --channels 1 would make pictures grey.
    named = [f"{name}=1" for name, role in roles.items() if role == SOUND.name]
    flags: dict[str, Any] = {"channels": named if PICTURE.name in roles.values() else 1}
    if MIXED_RATES in found:
        flags |= found[MIXED_RATES].fixes[0].options
    elif refused and base and not options.sample_rate and len({*base.sample_rates.values()}) == 1:
        # Those files were not stored, so their rates are not known.
        flags["sample_rate"] = max(base.sample_rates.values())
    rate = f" at {flags['sample_rate']} Hz" if "sample_rate" in flags else ""
    for code in found.keys() & {MIXED_RATES, MIXED_CHANNELS}:
        found[code].fixes = [Fix(f"To store all sound as mono{rate}", flags)]
    return found
