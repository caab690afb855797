from __future__ import annotations

import argparse
import json

from ....dataset.cleanup import collect_garbage
from ....dataset.units import plural, size_text
from ..console import say
from . import folder_at


def run(arguments: argparse.Namespace) -> int:
    cleanup = collect_garbage(folder_at(arguments.dst, arguments), arguments.keep)
    if arguments.json:
        print(json.dumps({"status": 0, **vars(cleanup)}))
    elif cleanup.waiting_for:
        say(f"Removed nothing: {cleanup.waiting_for[0]} is under way. Run gc again when it ends.")
    else:
        versions, files = plural(len(cleanup.versions), "version"), plural(cleanup.files, "file")
        say(f"Removed {versions} and {files}, {size_text(cleanup.size)}.")
    return 0
