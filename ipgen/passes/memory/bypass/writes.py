"""Store merging: an iteration's writes to a RAM share one port if they exclude each other or go to one element.

    if c: t[i] = x
    else: t[j] = y    ->    t[i if c else j] = x if c else y

The merged write stands where the last of its parts did, so no read between them may depend on the earlier ones,
and no SEND between them may hand the RAM to another process.
"""

from ipgen.analysis.affine import Affine, Site
from ipgen.analysis.dependence import plainly_apart
from ipgen.analysis.guards import exclusive, literals
from ipgen.ir.attributes import Storage
from ipgen.ir.nodes import Block, Kind, Loop, Op, operations
from ipgen.ir.rewriter import LoopRewriter
from ipgen.passes.scalar.cleanup import replace_loop

_MAX_MERGED = 16


def merge_writes(loop: Loop) -> Block | None:
    """None if there is nothing to merge."""
    runs = [[site.op for site in run] for run in _runs(loop) if len(run) > 1]
    return replace_loop(_Merger(loop, runs)) if runs else None


def _runs(loop: Loop) -> list[list[Site]]:
    """Partitions the writes to RAMs into runs that can each become one."""
    runs: list[list[Site]] = []
    open_runs: dict[Storage, list[Site]] = {}
    sites = Affine([loop]).sites
    for op in operations(loop.body):
        open_runs = {ram: run for ram, run in open_runs.items() if not _hands_over(op, ram)}
        if (site := sites.get(op)) is None or not isinstance(site.place, Storage):
            continue
        run = open_runs.get(site.place, [])
        if not site.writes:
            if any(_may_see(site, write) for write in run):
                del open_runs[site.place]
        elif 0 < len(run) < _MAX_MERGED and all(_can_share_a_port(site, write) for write in run):
            run.append(site)
        else:
            open_runs[site.place] = [site]
            runs.append(open_runs[site.place])
    return runs


def _hands_over(op: Op, ram: Storage) -> bool:
    """Whether another process may read the RAM after `op`. The compiler's own queues do not say which they pass."""
    return op.kind is Kind.SEND and op.channel.barrier and (ram.pinned or not op.channel.pipe)


def _may_see(read: Site, write: Site) -> bool:
    return not _exclusive(read, write) and not plainly_apart(read, write)


def _can_share_a_port(a: Site, b: Site) -> bool:
    return _exclusive(a, b) or a.address == b.address


def _exclusive(a: Site, b: Site) -> bool:
    return exclusive(literals(a.op.guard), literals(b.op.guard))


class _Merger(LoopRewriter):
    def __init__(self, loop: Loop, runs: list[list[Op]]) -> None:
        super().__init__(loop)
        self.run_of = {write: run for run in runs for write in run}

    def op(self, op: Op) -> Op:
        b = self.b
        run = self.run_of.get(op)
        if run is None:
            return self.copy(op)
        if op is not run[-1]:
            return b.value(0)
        guard, data, index = (self[operand] for operand in run[0].operands)
        for write in run[1:]:
            later_guard, later_data, later_index = (self[operand] for operand in write.operands)
            guard = b.or_(guard, later_guard)
            data = b.select(later_guard, later_data, data)
            index = b.select(later_guard, later_index, index)
        return b.effect(Kind.SET, guard, data, index, attr=op.attr)
