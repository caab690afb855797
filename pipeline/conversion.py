"""Assembles and runs the conversion's graph."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ..dataset.storage import locate
from ..transforms import Job, ListSamples, PlanShards, PublishVersion, Settings, WriteShards
from ..transforms.progress import Progress
from ..transforms.summary import Summary
from .launcher import Launcher
from .progress_bar import ProgressBar


def run_conversion(
    src: str | os.PathLike[str],
    dst: str | os.PathLike[str],
    options: Mapping[str, Any],
    launcher: Launcher,
    show_progress: bool,
) -> Summary:
    settings = Settings.parse(launcher.storage, **options)
    places = {"SRC": locate(src), "DST": locate(dst)}
    launcher.check_visible(
        {**places, "--annotations": settings.annotations, "--masks": settings.masks}
    )
    make_job = Job.unopened if launcher.only_builds else Job.open
    job = make_job(dst, settings, launcher.storage, launcher.execution)
    listing = ListSamples(src, job, look=not launcher.only_builds)
    job = listing.job

    def build(pipeline: Any) -> None:
        _ = pipeline | listing | PlanShards(job) | WriteShards(job) | PublishVersion(job)

    paths = [*places.values(), settings.annotations, settings.masks]
    return launcher.run(job, build, paths, ProgressBar() if show_progress else Progress())
