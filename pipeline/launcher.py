"""Chooses the runner, runs a graph on it, and turns what happened into a summary or an error."""

from __future__ import annotations

import contextlib
import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options import pipeline_options as flags

from ..dataset.errors import (
    StorageError,
    TensorshardError,
    UsageError,
    error_for,
    from_os_error,
    import_extra,
)
from ..dataset.leases import local_scratch
from ..dataset.storage import is_remote
from ..transforms.job import Execution, Job
from ..transforms.progress import Progress, watching
from ..transforms.summary import Summary
from .beam_flags import DASK_RUNNER, parse_beam_flags, storage_for
from .staging import build_wheel

# DirectRunner would first download Prism. FnApiRunner, the engine under it, needs no network.
_LOCAL_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"
_LOCAL_NAMES = {"", "direct", "switchingdirect", "bundlebaseddirect", "fnapi"}
# Beam and TFT wrap the first error in others that say only where it happened.
_WRAPPERS = r"\[while running|^Failed to apply|^An error occurr?ed while trying to apply"
_DATAFLOW_NEEDS = ("project", "region", "temp_location")


class Launcher(contextlib.ExitStack):
    """`runner` is `local`, or a Beam runner's lower-case name without the word Runner."""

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
        self.runner = "local" if local or name in _LOCAL_NAMES else name
        self.only_builds = not local and bool(self.options.view_as(flags.TestOptions).dry_run)
        self.wait = wait and not standard.no_wait_until_finish
        if self.only_builds and self.runner != "dataflow":
            raise UsageError(
                "Beam's --dry_run=True is for Dataflow only. To preview, use --dry-run."
            )
        if not self.wait and self.runner in ("local", "dask") and not local:
            raise UsageError(
                "A local or Dask job ends with its launcher, so the launcher must wait."
            )
        self.wait |= local
        if workers is not None and (self.runner != "local" or workers < 1):
            raise UsageError("--workers needs a number from 1, and applies to local runs only.")

        self.temporary = self.enter_context(local_scratch())
        self.execution = Execution(launcher_waits=self.wait)
        if self.runner == "local":
            self._prepare_local(workers)
        elif self.runner == "dask":
            self._prepare_dask()
        elif self.runner == "dataflow":
            self._check_dataflow()

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        super().__exit__(kind, error, trace)
        if isinstance(error, OSError):
            raise from_os_error(error) from error

    def check_visible(self, paths: Mapping[str, str | None]) -> None:
        for role, path in paths.items():
            if self.runner == "dataflow" and path and not is_remote(path):
                raise UsageError(
                    f"{role} is the local path {path}, which Dataflow's workers cannot see. "
                    "Use a gs:// or s3:// path."
                )

    def run(
        self,
        job: Job,
        build: Callable[[Any], None],
        paths: Sequence[str | None],
        progress: Progress,
    ) -> Summary:
        """`paths` are those that the workers will use."""
        self._stage_package(paths)
        try:
            with _quiet_beam(), watching(job.run, progress):
                pipeline = self._new_pipeline()
                build(pipeline)
                result = pipeline.run()
                if self.only_builds or not self.wait:
                    # A Flex Template's launcher only writes the job down, so it has no id.
                    job_id = result.job_id() if getattr(result, "has_job", False) else None
                    return Summary(
                        outcome="checked" if self.only_builds else "submitted", job=job_id
                    )
                self._wait_for(result)
            summary = Summary(**self._outcome(job))
        except Exception as error:
            raise _explained(error, job, self.only_builds) from error
        finally:
            if self.wait and not self.only_builds:
                with contextlib.suppress(OSError, StorageError):
                    job.lease.release()
        if summary.error:
            refusal = error_for(summary.status, summary.error)
            refusal.summary = summary
            raise refusal
        return summary

    def _prepare_local(self, workers: int | None) -> None:
        import loky

        direct = self.options.view_as(flags.DirectOptions)
        asked = workers or (direct.direct_num_workers if direct.direct_num_workers > 1 else None)
        self.execution = Execution(
            1, asked or loky.cpu_count(), self.temporary, launcher_waits=True
        )
        # Beam's own process mode hangs if a worker dies, and listens on every interface.
        direct.direct_num_workers, direct.direct_running_mode = 1, "in_memory"
        self.options.view_as(flags.StandardOptions).runner = _LOCAL_RUNNER

    def _prepare_dask(self) -> None:
        distributed = import_extra("distributed", "dask")
        from apache_beam.runners.dask.dask_runner import DaskOptions

        self.options.view_as(flags.StandardOptions).runner = DASK_RUNNER
        dask = self.options.view_as(DaskOptions)
        if not (dask.address or dask.scheduler_file):
            raise UsageError("Dask needs --dask_client_address, such as tcp://scheduler:8786.")
        try:
            client = distributed.Client(
                dask.address, scheduler_file=dask.scheduler_file, timeout=dask.timeout or 30
            )
        except OSError as error:
            raise TensorshardError(f"The Dask scheduler does not answer: {error}") from error
        with client:
            threads = sum(client.nthreads().values())
        # Every stage has as many partitions as the first, so that decides how work spreads.
        if not dask.npartitions:
            dask.partition_size = dask.partition_size or 1
        self.execution = Execution(max(8, 2 * threads), launcher_waits=True)

    def _check_dataflow(self) -> None:
        import_extra("apache_beam.runners.dataflow.internal.apiclient", "gcp")
        given = self.options.get_all_options()
        if missing := [f"--{name}" for name in _DATAFLOW_NEEDS if not given[name]]:
            raise UsageError(f"Dataflow needs {' and '.join(missing)}.")
        if not given["temp_location"].startswith("gs://"):
            raise UsageError("Dataflow needs a gs:// path as --temp_location.")

    def _stage_package(self, paths: Sequence[str | None]) -> None:
        """Sends tensorshard to workers that Beam starts, unless their image is the user's own."""
        setup = self.options.view_as(flags.SetupOptions)
        setup.save_main_session = bool(setup.save_main_session)
        portable = self.options.view_as(flags.PortableOptions)
        own_image = (
            self.options.view_as(flags.WorkerOptions).sdk_container_image
            or portable.environment_config
        )
        in_containers = self.runner not in (
            "local",
            "dask",
            "prism",
        ) and portable.environment_type in (None, "DOCKER")
        if in_containers and not own_image:
            schemes = {path[:2] for path in paths if path and is_remote(path)}
            setup.extra_packages = [
                build_wheel(self.temporary, schemes),
                *(setup.extra_packages or []),
            ]

    def _new_pipeline(self) -> Any:
        try:
            return beam.Pipeline(options=self.options)
        except (ValueError, ImportError) as error:
            raise UsageError(str(error)) from error

    def _wait_for(self, result: Any) -> None:
        try:
            result.wait_until_finish()
        except KeyboardInterrupt:
            with contextlib.suppress(Exception):
                result.cancel()
            raise
        finally:
            if self.runner == "dask":
                result.client.close()

    def _outcome(self, job: Job) -> dict[str, Any]:
        try:
            return job.read_outcome()
        except FileNotFoundError as error:
            raise TensorshardError(
                f"The job ended, but left no outcome in {job.folder.root}. Check that the "
                "workers see the same storage as this machine, and see the runner's log."
            ) from error


@contextlib.contextmanager
def _quiet_beam() -> Iterator[None]:
    """Beam logs each failure before raising it. Logging at INFO or below brings that back."""
    logger = logging.getLogger("apache_beam")
    level, root = logger.level, logging.getLogger()
    handlers = list(root.handlers)
    if logger.getEffectiveLevel() > logging.INFO:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
        root.handlers[:] = handlers


def _explained(error: Exception, job: Job, offline: bool) -> TensorshardError:
    """The user's view of a failed run."""
    first: BaseException = error
    while not isinstance(first, TensorshardError) and re.search(_WRAPPERS, str(first)):
        if (earlier := first.__cause__ or first.__context__) is None:
            break
        first = earlier
    status = first.status if isinstance(first, TensorshardError) else 1
    if status in (1, 3) and not offline and not job.is_published():
        try:
            job.check_not_overtaken()
        except (OSError, StorageError):
            pass
        except TensorshardError as conflict:
            return conflict
    text = re.sub(r"\s*\[while running '.*'\]", "", str(first)).strip()
    if isinstance(first, TensorshardError):
        return error_for(status, text)
    if isinstance(first, OSError) and first.errno:
        return from_os_error(first, job.folder.root)
    # A remote runner sends a whole traceback as the message.
    detail = text.splitlines()[-1] if "Traceback (most" in text else " ".join(text.split())
    return TensorshardError(
        f"The job failed: {type(first).__name__}: {detail[:999].rstrip('.')}. --verbose shows more."
    )
