"""`convert`, `transform` and `export`, as Python functions."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..engine.core.summary import Summary

PathLike = str | os.PathLike[str]


def convert(
    src: PathLike,
    dst: PathLike,
    *,
    beam_args: Sequence[str] = (),
    workers: int | None = None,
    wait: bool = True,
    progress: bool = True,
    **options: Any,
) -> Summary:
    """Converts the folder, glob, table or dataset `src` into the dataset `dst`.

    It returns a `Summary`. If `dst` exists, only what has changed is converted. A failure raises
    `UsageError`, `DataError`, `ConflictError` or their base class, `TensorshardError`.

    - `options` are the flags of `tensorshard convert`, written with underscores.
    - `beam_args` are Beam's own flags, such as `["--runner=DataflowRunner"]`.
    - `workers` is the number of local worker processes.
    - `wait=False` returns as soon as a remote job has been submitted.
    - `progress=False` turns the progress display off.

    >>> summary = convert("photos", "out/small", resize=(16, 16), split="train=80,val=20")
    >>> summary.records, summary.rejected
    (20, 0)
    """
    dry_run = bool(options.get("dry_run"))
    if "://" not in os.fspath(dst) and not beam_args and options.get("sample_timeout") is None:
        from ..engine.workers.processes import start_workers, usable_cores

        # It loads its libraries on another core while this process does. A later run may find
        # nothing to do, so it starts one only on a core that would be idle.
        is_new = not os.path.isdir(os.path.join(dst, "versions"))
        if is_new or (workers != 1 and usable_cores() > 1):
            start_workers(1)
    from .conversion import run_conversion
    from .runners.launch import Launcher
    from .stop_commands import Invocation

    with Launcher(beam_args, workers, wait, local=dry_run) as launcher:
        return run_conversion(
            Invocation(os.fspath(src), os.fspath(dst), options, launcher), progress
        )


def transform(
    dst: PathLike,
    name: str,
    *,
    standardize: str | Sequence[str] | None = None,
    preprocessing: str | Callable[[dict[str, Any]], dict[str, Any]] | None = None,
    overall: bool = False,
    materialize: PathLike | None = None,
    version: int | str | None = None,
    beam_args: Sequence[str] = (),
    wait: bool = True,
) -> Summary:
    """Fits a tensorflow-transform graph on the training split of the dataset `dst`.

    It stores the result with the dataset under `name`, and returns a `Summary`.

    - `standardize` names one or more features to turn into z-scores.
    - `overall` computes one mean and deviation for all values, and not one for each channel.
    - `preprocessing` is your own `preprocessing_fn`, or "FILE:FUNCTION". Give it in place of
      `standardize`.
    - `materialize` is a folder in which to write the transformed records as a dataset.
    - `version` is the number or tag of the version to fit on. The default is the latest.
    - `beam_args` and `wait` mean what they do in `convert`.

    >>> summary = transform("out/photos", "zscore", standardize="image")
    >>> batches = open_dataset("out/photos").load("train", 8, transform="zscore")
    >>> batches.element_spec["image"].dtype
    tf.float32
    """
    from .fitting import FitRequest, run_fit
    from .runners.launch import Launcher

    request = FitRequest(name, standardize, preprocessing, overall, materialize, version)
    with Launcher(beam_args, wait=wait) as launcher:
        return run_fit(dst, request, launcher)


def export(
    dst: PathLike,
    out: PathLike,
    layout: str,
    *,
    version: int | str | None = None,
    beam_args: Sequence[str] = (),
    wait: bool = True,
) -> Summary:
    """Writes the dataset `dst` to the folder `out` for other tools, and returns a `Summary`.

    - `layout` is "folders", "coco", "yolo", "tfds" or "object-detection". If it cannot hold a
      feature, the summary's `left_out` counts the records that lose that feature.
    - `version` is the number or tag of the version to export. The default is the latest.
    - `beam_args` and `wait` mean what they do in `convert`.

    >>> summary = export("out/photos", "out/files", "folders")
    >>> len(list(Path("out/files").glob("*/*/*.png")))
    20
    """
    from ..dataset.storage import locate
    from ..engine.core.progress import Progress
    from ..engine.export.registry import export_of
    from ..engine.run.job import Job
    from ..transforms.export_dataset import ExportDataset
    from .runners.launch import Launcher

    with Launcher(beam_args, wait=wait) as launcher:
        places = {"DST": locate(dst), "OUT": locate(out)}
        launcher.runner.check_visible(places)
        job = Job.unopened(dst, None, launcher.storage, launcher.execution)
        job = job.on_version(job.folder.manifest(version).version)
        planned = export_of(job.pending, places["OUT"], layout)
        planned.check()
        if not launcher.only_builds:
            planned.staging.open()
        try:
            return launcher.run(
                job.workspace,
                lambda pipeline: pipeline | ExportDataset(planned, job.workspace),
                places.values(),
                Progress(),
            )
        finally:
            if launcher.job_has_ended:
                planned.staging.discard()
