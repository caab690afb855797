from __future__ import annotations

import argparse
import json

from ....dataset.errors import DataError
from ....dataset.units import plural
from ....dataset.upkeep.forget import forget
from ....dataset.upkeep.selection import Request
from ..console import say, say_fields
from . import folder_at


def run(arguments: argparse.Namespace) -> int:
    folder = folder_at(arguments.dst, arguments)
    erasure = forget(folder, Request(tuple(arguments.patterns), tuple(arguments.group)))
    done = f"Erased {plural(erasure.records, 'record')}; the latest version is {erasure.version}."
    if erasure.remaining:
        error = DataError("\n  ".join([f"{done} That may not be all:", *erasure.remaining]))
        error.summary = vars(erasure)
        raise error
    if arguments.json:
        print(json.dumps({"status": 0, **vars(erasure)}))
    else:
        say(done)
        say_fields(
            {"rewrote": ", ".join(f"version {n}" for n in erasure.versions), "copy": erasure.copies}
        )
    return 0
