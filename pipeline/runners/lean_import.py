"""Imports Beam for a local run, without the connectors that it would load if it could."""

from __future__ import annotations

import gc
import importlib
import sys

_OPTIONAL = (
    "apitools azure boto3 bson google.api_core google.auth google.cloud hdfs pandas pymongo "
    "requests".split()
)
# Beam does without each of these, whether or not it has the others.
_SPARE = ("absl", "dill", "pyarrow")


class LeanImport:
    """Only for the command's own process, since Beam then lacks those connectors for good."""

    is_allowed = False

    @classmethod
    def run(cls) -> None:
        # Beam does not expect to find only some of them. A .pth file makes google.cloud's stub.
        loaded = {name: sys.modules[name] for name in _OPTIONAL if name in sys.modules}
        if not cls.is_allowed or "apache_beam" in sys.modules or loaded.keys() - {"google.cloud"}:
            return
        blocked = [*_OPTIONAL, *(name for name in _SPARE if name not in sys.modules)]
        sys.modules.update(dict.fromkeys(blocked))  # type: ignore[arg-type]
        gc.disable()
        try:
            importlib.import_module("apache_beam.runners.portability.fn_api_runner")
        finally:
            gc.freeze()
            gc.enable()
            for name in blocked:
                del sys.modules[name]
            sys.modules.update(loaded)
        from .beam_shortcuts import take_shortcuts

        take_shortcuts()
