"""One module for each command. `run` takes the parsed arguments and returns the exit status."""

from __future__ import annotations

import argparse

from ....dataset.folder import DatasetFolder
from ....dataset.storage import Storage, locate


def folder_at(path: str, options: argparse.Namespace) -> DatasetFolder:
    """Beam is imported only if flags such as --s3_endpoint_url were given."""
    if not options.beam_args:
        return DatasetFolder(locate(path), Storage())
    from ....transforms.pipeline_storage import storage_for
    from ...runners.beam_flags import parse_beam_flags

    return DatasetFolder(locate(path), storage_for(parse_beam_flags(options.beam_args)))
