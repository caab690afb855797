"""This machine: one Beam worker in this process, with a pool of its own for decoding."""

from __future__ import annotations

from apache_beam.options import pipeline_options as flags

from ...dataset.errors import UsageError
from ...engine.workspace import Execution
from .runner import Runner


class Local(Runner):
    outlives_launcher = starts_containers = False

    def prepare(self, workers: int | None) -> Execution:
        import loky

        if workers is not None and workers < 1:
            raise UsageError(f"--workers needs a number from 1, not {workers}.")
        direct = self.options.view_as(flags.DirectOptions)
        asked = workers or (direct.direct_num_workers if direct.direct_num_workers > 1 else None)
        # Beam's own process mode hangs if a worker dies, and listens on every interface.
        direct.direct_num_workers, direct.direct_running_mode = 1, "in_memory"
        # DirectRunner would first download Prism. The engine under it needs no network.
        self.options.view_as(
            flags.StandardOptions
        ).runner = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"
        return Execution(1, asked or loky.cpu_count(), self.scratch)
