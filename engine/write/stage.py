"""The stage that reads the source files and writes the shards."""

from __future__ import annotations

import collections
import dataclasses
import pickle
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from ...dataset.commit import PendingVersion
from ...dataset.storage import look_ahead
from ...dataset.tensor_headers import TENSOR_HEADERS
from ...formats.input_file import ReadContext
from ...formats.rows import close_row_files
from ...options.conversion import Options
from ..core.continuing import continued_version, reuse_headers
from ..core.edits import ShardEdits
from ..core.spare_headers import learn_spare_headers, save_spare_headers
from ..core.stage import Keyed
from ..plan.assign import RunReport, ShardShare
from ..plan.plan import Plan
from ..plan.probed_members import with_probed_members
from ..records.encoder import Encoder
from ..workers.workspace import Workspace
from .pool import Pool
from .result import ShardResult
from .shard_task import ShardTask

# While some shards are flushed to disk, others keep the cores busy.
_SHARDS_AT_ONCE = 5


def write_shards(
    _: int,
    work: Iterable[RunReport | ShardShare],
    pending: PendingVersion,
    options: Options,
    workspace: Workspace,
) -> Iterator[Keyed]:
    pieces: dict[int, list[ShardShare]] = collections.defaultdict(list)
    plan_paths = set()
    for each in work:
        if isinstance(each, RunReport):
            yield 0, each
        else:
            pieces[each.shard].append(each)
            plan_paths.add(each.plan_path)
    if not pieces:
        return
    plan: Plan = workspace.load_shared(min(plan_paths))
    base = continued_version(pending, options)
    splits = {each.split for each in (*plan.shards, *(base.shards if base else ()))}
    options = dataclasses.replace(options, has_splits=len(splits) > 1, conventions=plan.conventions)
    encoder = Encoder(
        with_probed_members(ReadContext(options, pending.folder.storage)),
        plan.schema,
        plan.class_ids,
        base is not None,
        plan.seen,
        plan.roles,
        plan.unlabelled,
        plan.class_list.refused,
        plan.rejects_unsplit,
    )
    pool = Pool(encoder, plan, workspace.execution)

    def write(number: int) -> ShardResult:
        edits = ShardEdits()
        for piece in pieces.pop(number):
            edits += pickle.loads(piece.work)
        # Pieces of two plans mean that a runner planned again; publishing then refuses.
        shard_result = ShardResult("+".join(sorted(plan_paths)), number, plan.shards[number].split)
        task = ShardTask(pending, options, workspace.spool_folder, plan, pool, shard_result)
        return task.run(edits)

    with pool, ThreadPoolExecutor(_SHARDS_AT_ONCE) as threads:
        try:
            if not TENSOR_HEADERS.recent().keys() >= set(plan.tensor_types):
                reuse_headers(pending, options)
            if plan.reuses_values:
                # The stored records bring the other headers along.
                learn_spare_headers(pending.folder)
            else:
                TENSOR_HEADERS.get(plan.tensor_types)
                if plan.tensor_types and base is None and 0 in pieces:
                    save_spare_headers(pending.folder)
            started = (threads.submit(write, number) for number in sorted(pieces))
            shard_results = [future.result() for future in look_ahead(started, _SHARDS_AT_ONCE + 1)]
        finally:
            pool.stopping.set()
            threads.shutdown(cancel_futures=True)
            close_row_files()
    yield from ((0 if workspace.execution.is_local else each.key, each) for each in shard_results)
