"""The table of checks."""

from __future__ import annotations

from ...dataset.findings import Findings
from ...dataset.folder import DatasetFolder
from ...dataset.manifest import Manifest
from ...options.conversion import Options
from .clashes import CLASHES, find_clashes
from .classes import doubts_about_classes, doubts_about_splits
from .observations import OBSERVED_CODES, Observations

# Those that need only the manifests. `CLASHES` is the table of those that read the indexes.
CHECKS = (doubts_about_classes, doubts_about_splits)


def check_version(
    folder: DatasetFolder, manifest: Manifest, base: Manifest | None, options: Options
) -> Findings:
    """The indexes are read only if they differ from those that were last checked."""
    if base and base.findings is not None and base.shards == manifest.shards:
        findings = Findings.from_json(
            {
                code: base.findings[code]
                for code in base.findings.keys() & {*CLASHES, *OBSERVED_CODES}
            }
        )
    else:
        observations = Observations()
        findings = find_clashes(
            folder, manifest, map(observations.see, folder.indexes(manifest.shards))
        )
        findings += observations.findings()
    for check in CHECKS:
        for code, example in check(manifest, base, options):
            findings.add(code, example)
    return findings
