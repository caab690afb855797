"""Gives the stops for mixed sound one command, which mends both the rates and the channels."""

from __future__ import annotations

from ...dataset.findings import Findings
from ...dataset.findings.sound import MIXED_CHANNELS
from ...dataset.manifest import Manifest
from ...options.conversion import Options
from ..plan.sound import add_mono_remedy
from .tally import Tally


def with_sound_remedies(tally: Tally, base: Manifest | None, options: Options) -> Findings:
    """The tally's findings. A file with other channels than a published dataset's is a stop too."""
    found, roles = Findings(), tally.report.plan.roles
    found += tally.findings
    refused = [each.key for each in tally.new_rejects if each.cause == MIXED_CHANNELS]
    found.add_all(MIXED_CHANNELS, refused)
    # Those files were not stored, so their rates are not known.
    rates = {*base.sample_rates.values()} if refused and base and not options.sample_rate else set()
    add_mono_remedy(found, roles, max(rates) if len(rates) == 1 else None)
    return found
