"""Runs the engine's stages without Beam, twenty times as fast on a few files.

test_convert.py checks that both ways store the same bytes.
"""

import collections
import dataclasses
import pickle
import tempfile

from tensorshard.engine import route
from tensorshard.engine.inputs import open_inputs
from tensorshard.engine.job import Job
from tensorshard.engine.settings import Settings
from tensorshard.engine.workspace import Execution


def run(stages, elements):
    for stage in stages:
        groups = collections.defaultdict(list)
        for key, value in elements:
            groups[key].append(pickle.loads(pickle.dumps(value)))
        elements = [each for key, values in groups.items() for each in stage(key, values)]
    return elements


def joined(stages, listings):
    keyed = [each for _, listing in listings for each in stages.key(listing)]
    return run(stages.then.values(), keyed + run(stages.beside.values(), [(0, None)]))


def convert(src, dst, **options):
    with tempfile.TemporaryDirectory() as scratch:
        job = Job.open(dst, Settings.parse(**options), None, Execution(1, 1, scratch))
        source, annotations = open_inputs(src, job)
        job = dataclasses.replace(job, layout=source.layout)
        try:
            listings = run(route.listing_stages(source, job).values(), [(0, None)])
            for files in annotations.values():
                listings = joined(route.pairing_stages(files, job), listings)
            work = joined(route.planning_stages(job), listings)
            ((_, summary),) = run([route.writing_stage(job), route.publishing_stage(job)], work)
        finally:
            job.draft.lease.release()
    return summary
