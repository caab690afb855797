from __future__ import annotations

import argparse
import json
import threading

from tqdm import tqdm

from ....dataset.errors import DataError
from ....dataset.units import plural
from ....reader.verify import verify
from ..console import say
from . import folder_at


def run(arguments: argparse.Namespace) -> int:
    folder = folder_at(arguments.dst, arguments)
    manifest = folder.manifest(arguments.version)
    tqdm.set_lock(threading.RLock())
    with tqdm(
        desc="Verifying", total=manifest.records, unit=" records", disable=None, leave=False
    ) as bar:
        faults = verify(folder, manifest, bar.update)
    if faults:
        raise DataError("\n  ".join([f"Version {manifest.version} is damaged:", *faults]))
    if arguments.json:
        print(json.dumps({"status": 0, "version": manifest.version, "records": manifest.records}))
    else:
        contents = (
            f"{plural(manifest.records, 'record')} in {plural(len(manifest.shards), 'shard')}"
        )
        say(f"Version {manifest.version} is whole: {contents}.")
    return 0
