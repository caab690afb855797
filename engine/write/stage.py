"""The stage that reads the source files and writes the shards."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from ...dataset.commit import PendingVersion
from ...dataset.storage import look_ahead
from ...dataset.tensor_headers import TENSOR_HEADERS
from ...formats.input_file import ReadContext
from ...formats.rows import close_row_files
from ...options.conversion import Options
from ..core.continuing import continued_version, reuse_headers
from ..core.edits import ShardEdits
from ..core.progress import progress_of
from ..core.spare_headers import learn_spare_headers, save_spare_headers
from ..core.stage import Keyed
from ..plan.assign import RunReport, ShardShare
from ..plan.plan import Plan
from ..plan.probed_members import with_probed_members
from ..records.encoder import Encoder
from ..records.reuse import NotReusableError
from ..workers.processes import Workers
from ..workers.workspace import Workspace
from .pool import Pool, ReusingPool
from .result import ShardResult
from .shard_task import ShardTask

# While some shards are flushed to disk, others keep the cores busy.
_SHARDS_AT_ONCE = 5


@dataclasses.dataclass(frozen=True)
class _Writing:
    """What writing any one of a run's shards takes, in this process or another."""

    pending: PendingVersion
    options: Options
    workspace: Workspace
    plan_paths: list[str]

    @property
    def plan(self) -> Plan:
        plan: Plan = self.workspace.load_shared(self.plan_paths[0])
        return plan

    def encoder(self) -> Encoder:
        plan = self.plan
        return Encoder(
            with_probed_members(ReadContext(self.options, self.pending.folder.storage)),
            plan.schema,
            plan.class_ids,
            continued_version(self.pending, self.options) is not None,
            plan.seen,
            plan.roles,
            plan.unlabelled,
            plan.class_list.refused,
            plan.rejects_unsplit,
        )

    def shard(self, number: int, edits: ShardEdits, pool: Pool) -> ShardResult:
        plan, spool_folder = self.plan, self.workspace.spool_folder
        result = ShardResult("+".join(self.plan_paths), number, plan.shards[number].split)
        return ShardTask(self.pending, self.options, spool_folder, plan, pool, result).run(edits)

    def from_stored_values(self, shares: Sequence[ShardShare]) -> list[ShardResult]:
        """The shard's result, or none if it needs more than that."""
        edits = _edits_in(shares, self.workspace)
        if all(row.has_same_inputs for row in edits.rows):
            learn_spare_headers(self.pending.folder)
            with contextlib.suppress(NotReusableError):
                pool = ReusingPool(self.encoder(), self.plan, 0)
                return [self.shard(shares[0].shard, edits, pool)]
        return []


def _edits_in(shares: Iterable[ShardShare], workspace: Workspace) -> ShardEdits:
    edits = ShardEdits()
    for share in shares:
        edits += share.edits(workspace)
    return edits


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
    # Pieces of two plans mean that a runner planned again; publishing then refuses.
    writing = _Writing(pending, options, workspace, sorted(plan_paths))
    cores = workspace.execution.local_cores
    pool = Pool(writing.encoder(), plan, cores)
    # Stored values need no decoder, so a worker that writes them itself spares them the trip.
    is_spread = plan.reuses_values and min(cores, len(pieces)) > 1 and options.sample_timeout
    workers, free_cores = Workers(pool.encoder.reading), threading.Semaphore(cores)
    workers.stopping = pool.stopping
    at_once = max(_SHARDS_AT_ONCE, cores if is_spread else 0)
    loading = threading.Lock()

    def write(number: int) -> ShardResult:
        shares = pieces.pop(number)
        if is_spread:
            with free_cores:
                results = workers.call(writing.from_stored_values, shares)
            if results:
                progress_of(pending.run).advance(results[0].attempted)
                return results[0]
        # Shards that loaded their rows together would all start late.
        with loading:
            edits = _edits_in(shares, workspace)
        return writing.shard(shares[0].shard, edits, pool)

    with pool, ThreadPoolExecutor(at_once) as threads:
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
            shard_results = [future.result() for future in look_ahead(started, at_once + 1)]
        finally:
            pool.stopping.set()
            threads.shutdown(cancel_futures=True)
            close_row_files()
    yield from ((0 if workspace.execution.is_local else each.key, each) for each in shard_results)
