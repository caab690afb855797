"""Runs the engine's stages without Beam, twenty times as fast on a few files.

test_convert.py checks that both ways store the same bytes.
"""

import tempfile

from tensorshard.dataset.storage import Storage
from tensorshard.engine.core.settings import Settings
from tensorshard.engine.export.registry import export_of
from tensorshard.engine.run import route
from tensorshard.engine.run.inline import list_inline, run_join, run_stages
from tensorshard.engine.run.inputs import open_inputs
from tensorshard.engine.run.job import Job
from tensorshard.engine.workers.workspace import Execution


def convert(src, dst, launcher_waits=False, is_local=True, **options):
    with tempfile.TemporaryDirectory() as scratch:
        execution = Execution(1, int(is_local), scratch, launcher_waits)
        inputs = open_inputs(src, Job.open(dst, Settings.parse(**options), None, execution))
        job = inputs.job
        try:
            work = run_join(route.planning_stages(job), list_inline(inputs))
            ((_, summary),) = run_stages(
                [route.writing_stage(job), *route.publishing_stages(job).values()], work
            )
        finally:
            job.pending.lease.release()
    return summary


class ExportSteps:
    """An export's steps, to be called in any order."""

    def __init__(self, dst, out, version=None, layout="tfds"):
        job = Job.unopened(dst, None, Storage(), Execution())
        job = job.on_version(job.folder.manifest(version).version)
        self.export, self.workspace = export_of(job.pending, str(out), layout), job.workspace
        self.export.check()
        self.export.staging.open()

    def write(self):
        tasks = self.export.begin(0)
        return [each for key, name in tasks for _, each in self.export.write(key, [name])]

    def finish(self, written):
        ((_, summary),) = self.export.finish(self.workspace, 0, written)
        return summary

    def run(self):
        try:
            return self.finish(self.write())
        finally:
            self.export.staging.discard()


def export(dst, out, layout):
    return ExportSteps(dst, out, layout=layout).run()
