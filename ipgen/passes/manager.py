"""The pass manager: the order of the passes, and the reason for each place in it.

Each pass is followed by LICM, DCE and the verifier. A pass declares the level that it takes, so one that is moved to
where it could give a wrong result fails instead. The other reasons here are about speed and size.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

from ipgen.ir.nodes import Function
from ipgen.ir.stages import has_stages
from ipgen.ir.verifier import verify
from ipgen.passes.base import Context, Pass
from ipgen.passes.loops.canonicalize import count_whiles
from ipgen.passes.loops.conditions import canonicalize_conditions
from ipgen.passes.loops.do_while import make_do_whiles
from ipgen.passes.loops.index_set_split import split_index_sets
from ipgen.passes.loops.ndrange import lower_ndrange
from ipgen.passes.loops.running_sums import make_running_sums
from ipgen.passes.loops.shadows import carry_keys, carry_loads
from ipgen.passes.loops.strip_mine import strip_mine
from ipgen.passes.loops.traps import stop_at_traps
from ipgen.passes.loops.unroll import unroll_loops
from ipgen.passes.loops.wrap_around import substitute_wrap_arounds
from ipgen.passes.lower.burst_reads import burst_reads
from ipgen.passes.lower.caches import cache_lookups, cache_updates
from ipgen.passes.lower.coalesce_stores import coalesce_stores
from ipgen.passes.lower.cursors import stream_cursors
from ipgen.passes.lower.decouple import decouple
from ipgen.passes.lower.fences import insert_fences
from ipgen.passes.lower.gathers import make_gathers
from ipgen.passes.lower.speculate import speculate_reads
from ipgen.passes.memory.dead_fills import remove_dead_fills
from ipgen.passes.memory.dead_stores import merge_overwritten_stores
from ipgen.passes.memory.field_reads import speculate_field_reads
from ipgen.passes.memory.fills import lower_fills
from ipgen.passes.memory.line_buffers import buffer_lines
from ipgen.passes.memory.narrow import narrow_arrays
from ipgen.passes.memory.partition import partition_arrays
from ipgen.passes.memory.scalar_replace import scalar_replace
from ipgen.passes.memory.state import initialize_state
from ipgen.passes.nests.fuse import fuse_loops
from ipgen.passes.nests.interleave import interleave_loops
from ipgen.passes.nests.overlap import overlap_loops
from ipgen.passes.nests.threads import thread_loops
from ipgen.passes.outline import stage_by_stage
from ipgen.passes.scalar.adder_graphs import build_adder_graphs
from ipgen.passes.scalar.cleanup import clean_up
from ipgen.passes.scalar.congruent_carries import merge_congruent_carries
from ipgen.passes.scalar.div_rem_pairs import pair_divisions
from ipgen.passes.scalar.mem2reg import mem2reg
from ipgen.passes.scalar.reassociate import reassociate
from ipgen.passes.scalar.reciprocals import use_reciprocals
from ipgen.passes.scalar.simplify import simplify
from ipgen.passes.scalar.strength_reduce import reduce_strength
from ipgen.passes.scalar.xor_networks import flatten_xor_networks
from ipgen.passes.widen.lanes import widen_loops
from ipgen.passes.widen.nests import widen_nests

PIPELINE: Sequence[Pass] = (
    # Level LOOPS. First bring equal programs to one form.
    simplify,  # also copies the function, which the clean-ups change in place
    lower_ndrange,  # every later pass expects ordinary loops
    stop_at_traps,  # while every effect still has its guard
    mem2reg,  # a counter in a small array becomes an induction variable
    initialize_state,  # for the arrays that are left. From here on, each stage of a `concurrently` goes by itself
    merge_congruent_carries,
    count_whiles,  # the analyses need trip counts
    remove_dead_fills,  # while each access stands where the source has it
    substitute_wrap_arounds,
    canonicalize_conditions,
    speculate_field_reads,
    split_index_sets,  # makes border accesses affine, so that scalar replacement can see them
    # Then remove the accesses that would need a fence.
    fuse_loops,  # which gives scalar replacement more to remove
    carry_loads,  # before scalar replacement, which merges the reads that it adds
    scalar_replace,
    merge_congruent_carries,  # again, now that fused loops share their reads: `x.std()` repeats `x.mean()`
    merge_overwritten_stores,  # once the reads between them have gone
    carry_keys,  # once an element that is compared and then kept is one value
    widen_nests,  # after that, since it and the next know a recurrence by its variable
    interleave_loops,  # on the nests that have no array of lanes
    buffer_lines,  # on the nests that have kept their order
    strip_mine,  # for the dependences that scalar replacement leaves
    insert_fences,  # on rolled loops, where the dependence test has the fewest pairs to compare
    # Level UNITS.
    cache_updates,  # in place of the fences that would be met often, and before any read becomes a stream
    overlap_loops,  # after the fences, which show the stages that must stay together
    thread_loops,  # after the fences, since the dependence test cannot follow a thread's variables
    widen_loops,  # once caches, threads and line buffers show what each loop is left to do
    speculate_reads,  # after the fences, which no read may pass. Each read is bounded once, not once for each lane
    unroll_loops,
    stream_cursors,  # which `speculate_reads` has left alone. Before `burst_reads` gives their loops a prologue
    burst_reads,  # after unrolling, so that a stream is as wide as its loop
    cache_lookups,  # for the reads that are left, since a stream is cheaper
    make_gathers,  # for every read that is no stream
    coalesce_stores,  # after unrolling too, which makes the neighbours that it merges
    partition_arrays,  # after unrolling, which makes the accesses that compete for a port
    lower_fills,  # after partitioning, so that all banks are filled at once
    decouple,  # needs to see every unit
    # Arithmetic comes last, because it hides the shape of an index from the analyses.
    narrow_arrays,  # after partitioning, so that each bank has its own width. What it reads then makes narrower logic
    make_running_sums,  # after decoupling, so that each process has its own, and before their sums are balanced
    flatten_xor_networks,
    reassociate,
    pair_divisions,
    use_reciprocals,
    build_adder_graphs,  # after reassociation, which would undo its trees, and the reciprocals, which are constants too
    reduce_strength,  # for the products that are left. Reassociation would mix up their partial products
    simplify,
    make_do_whiles,  # the last point at which there are indices to compare
    # Level SCHEDULED. `schedule/tune.py` goes on from here.
)

Listener = Callable[[str, Function], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def optimize(function: Function, context: Context | None = None, passes: Sequence[Pass] = PIPELINE) -> Function:
    """A copy that does the same with what hardware has. `function` itself is left as it is."""
    context = context or Context()
    verify(function)
    announce("frontend", function)
    return _run(function, context, passes)


def _run(function: Function, context: Context, passes: Sequence[Pass]) -> Function:
    staged = has_stages(function.body)
    for at, each in enumerate(passes):
        if staged and not each.across_stages:
            function = stage_by_stage(function, partial(_run, context=context, passes=passes[at:]))
            clean_up(function)
            verify(function, after="joining the stages")
            announce("join_stages", function)
            break
        rewritten = each(function, context)
        if rewritten.body is not function.body:
            clean_up(rewritten)
        if rewritten is not function:
            verify(rewritten, after=each.name)
        announce(each.name, function := rewritten)
    return function


def announce(step: str, function: Function) -> None:
    """Show the listener, if there is one, what a step has made."""
    if listener := _listener.get():
        listener(step, function)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
