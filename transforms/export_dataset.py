"""Writes a version in another tool's layout."""

from __future__ import annotations

import functools
from typing import Any

import apache_beam as beam

from ..engine.core.summary import Summary
from ..engine.export.stages import Export
from ..engine.workers.workspace import Workspace
from .shuffle import Regroup, emit_keyed


@beam.typehints.with_output_types(Summary)
class ExportDataset(beam.PTransform):
    def __init__(self, export: Export[Any], workspace: Workspace) -> None:
        super().__init__()
        self._export, self._workspace = export, workspace

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        return (
            begin
            | "Start" >> beam.Create(range(self._workspace.execution.tasks))
            | "ListShards" >> emit_keyed(self._export.begin)
            | "Write" >> Regroup(self._export.write)
            | "Describe"
            >> Regroup(functools.partial(self._export.finish, self._workspace), Summary)
        )
