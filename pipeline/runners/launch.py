"""Chooses the runner, runs a graph on it, and gives the summary."""

from __future__ import annotations

import contextlib
import dataclasses
import shutil
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options import pipeline_options as flags

from ...dataset.errors import StorageError, TensorshardError, UsageError, error_for, from_os_error
from ...dataset.scratch import local_scratch
from ...engine.progress import Progress, watching
from ...engine.summary import Summary
from ...engine.workspace import Workspace
from ...transforms.pipeline_storage import storage_for
from .beam_flags import parse_beam_flags
from .dask import Dask
from .dataflow import Dataflow
from .failures import explained, quiet_beam
from .local import Local
from .runner import Prism, Runner

# By Beam's name, in lower case and without the word Runner. Any other is a job server.
_RUNNERS: dict[str, type[Runner]] = {
    **dict.fromkeys(("", "direct", "switchingdirect", "bundlebaseddirect", "fnapi"), Local),
    "dask": Dask,
    "dataflow": Dataflow,
    "prism": Prism,
}


class Launcher(contextlib.ExitStack):
    """With `local`, the runner that the flags name is passed over."""

    def __init__(
        self,
        beam_args: Sequence[str],
        workers: int | None = None,
        wait: bool = True,
        local: bool = False,
    ) -> None:
        super().__init__()
        self.options = parse_beam_flags(beam_args)
        self.storage = storage_for(self.options)
        standard = self.options.view_as(flags.StandardOptions)
        name = (standard.runner or "").rpartition(".")[2].lower().removesuffix("runner")
        chosen = Local if local else _RUNNERS.get(name, Runner)
        self.only_builds = not local and bool(self.options.view_as(flags.TestOptions).dry_run)
        self.wait = local or (wait and not standard.no_wait_until_finish)
        if self.only_builds and not chosen.can_only_build:
            raise UsageError(
                "Beam's --dry_run=True is for Dataflow only. To preview, use --dry-run."
            )
        if not self.wait and not chosen.outlives_launcher:
            raise UsageError(
                "A local or Dask job ends with its launcher, so the launcher must wait."
            )
        self.runner = chosen(self.options, self.enter_context(local_scratch()))
        self.execution = dataclasses.replace(self.runner.prepare(workers), launcher_waits=self.wait)

    def __exit__(self, error_type: Any, error: BaseException | None, trace: Any) -> None:
        super().__exit__(error_type, error, trace)
        if isinstance(error, OSError):
            raise from_os_error(error) from error

    def run(
        self,
        workspace: Workspace,
        build: Callable[[Any], object],
        paths: Iterable[str],
        progress: Progress,
    ) -> Summary:
        """`paths` are those that the workers will use."""
        lease = workspace.lease
        try:
            self.runner.stage_package(paths)
            with quiet_beam(), watching(lease.run, progress):
                pipeline = self._new_pipeline()
                build(pipeline)
                result = pipeline.run()
                if self.only_builds or not self.wait:
                    # A Flex Template's launcher only writes the job down, so it has no id.
                    job_id = result.job_id() if getattr(result, "has_job", False) else None
                    outcome = "checked" if self.only_builds else "submitted"
                    return workspace.signed(Summary(outcome=outcome, job=job_id))
                self.runner.wait_for(result)
            summary = _outcome(workspace)
        except Exception as error:
            raise explained(error, lease.folder.root) from error
        finally:
            if self.wait and not self.only_builds:
                with contextlib.suppress(OSError, StorageError):
                    lease.release()
        if summary.error:
            refusal = error_for(summary.status, summary.error)
            refusal.summary = summary
            raise refusal
        return summary

    def _new_pipeline(self) -> Any:
        try:
            pipeline = beam.Pipeline(options=self.options)
        except (ValueError, ImportError) as error:
            raise UsageError(str(error)) from error
        # A killed run would leave Beam's own folder for good. Ours is removed by the next run.
        pipeline.local_tempdir = shutil.move(pipeline.local_tempdir, self.runner.scratch)
        return pipeline


def _outcome(workspace: Workspace) -> Summary:
    try:
        return workspace.outcome()
    except FileNotFoundError as error:
        raise TensorshardError(
            f"The job ended, but left no outcome in {workspace.lease.folder.root}. Check that the "
            "workers see the same storage as this machine, and see the runner's log."
        ) from error
