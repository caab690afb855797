from __future__ import annotations

import argparse
import json

from ....dataset.storage import locate
from ....reader.report import render_report
from ..console import say
from . import folder_at
from .inspect import open_anything


def run(arguments: argparse.Namespace) -> int:
    page = render_report(open_anything(arguments, None), locate(arguments.path))
    output = locate(arguments.output)
    folder_at(arguments.path, arguments).storage.write(output, page.encode())
    if arguments.json:
        print(json.dumps({"status": 0, "output": output}))
    else:
        say(f"Wrote {output}")
    return 0
