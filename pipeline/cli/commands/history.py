from __future__ import annotations

import argparse
import json

from ....dataset.units import plural
from ..console import counts_text, say, say_fields
from . import folder_at


def run(arguments: argparse.Namespace) -> int:
    folder = folder_at(arguments.dst, arguments)
    manifests = [folder.manifest(version) for version in folder.versions()] or [folder.manifest()]
    if arguments.json:
        shown = ("version", "created", "records", "splits", "rejected")
        versions = [{**{name: getattr(m, name) for name in shown}, **m.changes} for m in manifests]
        print(json.dumps({"versions": versions}))
        return 0
    for manifest in manifests:
        changes = manifest.changes
        counts = {name: changes[name] for name in ("added", "changed", "removed")}
        say(
            f"version {manifest.version}  {manifest.created}  "
            + f"{plural(manifest.records, 'record')}: "
            + counts_text({**counts, "rejected": manifest.rejected})
            + (", rebuilt" if changes["rebuilt"] else "")
        )
        say_fields({"new class": changes["new_classes"]})
    return 0
