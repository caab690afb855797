"""Assembles and runs the conversion's graph."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from typing import Any

from ..dataset.errors import StorageError, TensorshardError
from ..dataset.storage import locate
from ..engine.progress import Progress
from ..transforms import Job, ListSamples, Settings
from ..transforms.publish_version import plan_write_publish
from ..transforms.summary import Summary
from .progress_bar import ProgressBar
from .runners.launch import Launcher


def run_conversion(
    src: str | os.PathLike[str],
    dst: str | os.PathLike[str],
    options: Mapping[str, Any],
    launcher: Launcher,
    show_progress: bool,
) -> Summary:
    settings = Settings.parse(launcher.storage, **options)
    places = {"SRC": locate(src), "DST": locate(dst), **settings.paths}
    launcher.runner.check_visible(places)
    make_job = Job.unopened if launcher.only_builds else Job.open
    listing = ListSamples(
        src,
        make_job(dst, settings, launcher.storage, launcher.execution),
        look=not launcher.only_builds,
    )
    job = listing.job
    try:
        return launcher.run(
            job.workspace,
            lambda pipeline: plan_write_publish(pipeline | listing, job),
            places.values(),
            ProgressBar() if show_progress else Progress(),
        )
    except TensorshardError as error:
        # Another run's clean-up can make this one fail in any way.
        if error.status in (1, 3) and not (
            error.summary or launcher.only_builds or job.draft.is_published()
        ):
            with contextlib.suppress(OSError, StorageError):
                job.draft.check_not_overtaken()
        raise
