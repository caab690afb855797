"""Google Cloud Dataflow."""

from __future__ import annotations

from collections.abc import Mapping

from ...dataset.errors import UsageError, import_extra
from ...dataset.storage import is_remote
from ...engine.workspace import Execution
from .runner import Runner

_NEEDED_FLAGS = ("project", "region", "temp_location")


class Dataflow(Runner):
    can_only_build = True

    def prepare(self, workers: int | None) -> Execution:
        import_extra("apache_beam.runners.dataflow.internal.apiclient", "gcp")
        given = self.options.get_all_options()
        if missing := [f"--{name}" for name in _NEEDED_FLAGS if not given[name]]:
            raise UsageError(f"Dataflow needs {' and '.join(missing)}.")
        if not given["temp_location"].startswith("gs://"):
            raise UsageError("Dataflow needs a gs:// path as --temp_location.")
        return super().prepare(workers)

    def check_visible(self, places: Mapping[str, str]) -> None:
        for role, path in places.items():
            if not is_remote(path):
                raise UsageError(
                    f"{role} is the local path {path}, which Dataflow's workers cannot see. "
                    "Use a gs:// or s3:// path."
                )
