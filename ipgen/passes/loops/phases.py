"""Flattening with idle phases: the code round an inner loop gets iterations of its own, where it would raise the II.

    for i: s[i] = 0; for j: t = s[j]    ->    for i: s[i] = 0; once: pass; for j: t = s[j]

Then no iteration of the flat loop uses a port twice, or reads an array after writing it, and an accumulator is loaded
ahead of its first sum. That costs an iteration for each row.
"""

from collections.abc import Iterable
from dataclasses import replace

from ipgen.analysis.cycles import on_cycles
from ipgen.analysis.guards import exclusive, literals
from ipgen.ir.attributes import Storage
from ipgen.ir.builder import Builder
from ipgen.ir.nodes import Block, Kind, Loop, Op, operations
from ipgen.ir.ops import FLOATS
from ipgen.ir.units import cache_of
from ipgen.passes.loops.flatten import flatten

_WRITES = (Kind.SET, Kind.WRITE)
_ACCESSES = (*_WRITES, Kind.GET, Kind.REQUEST)


def flatten_apart(loop: Loop) -> Block | None:
    """As `flatten`. None if no access needs to be kept apart."""
    body = _with_idle_loops(loop)
    if len(body) == len(loop.body):
        return None
    moved = {node.attr for node in loop.body if isinstance(node, Op)}
    distances = {place: distance for place, distance in loop.distances.items() if place not in moved}
    block = flatten(replace(loop, body=body, distances=distances))
    assert isinstance(block[-1], Loop)
    block[-1].merged = tuple(span for span in block[-1].merged if span != loop.span)
    return block


def forget_distances(around: Iterable[Loop], loop: Loop) -> None:
    """For the loops round one that is flattened apart. Their distances leave out what shared an iteration until now."""
    parted = _parted_arrays(loop)
    for outer in around:
        outer.distances = {place: distance for place, distance in outer.distances.items() if place not in parted}


def _parted_arrays(loop: Loop) -> set[Storage]:
    """Those with a write and a later read that only an idle phase comes between."""
    parted: set[Storage] = set()
    written: set[Storage] = set()  # since the last of its own inner loops
    before_idling: set[Storage] = set()
    for node in _with_idle_loops(loop):
        if not isinstance(node, Op):
            written = set() if node in loop.body else written
            before_idling = set(written)
        elif node.kind is Kind.SET:
            written.add(node.storage)
        elif node.kind is Kind.GET and node.storage in before_idling:
            parted.add(node.storage)
    return parted


def _with_idle_loops(loop: Loop) -> Block:
    def idle() -> Loop:
        b = Builder(loop.span)
        return replace(b.new_loop(None), again=b.value(0))

    body: Block = []
    phase: list[Op] = []  # the accesses since the last inner loop
    last_phase: list[Op] = []
    for node in loop.body:
        accesses = [op for op in operations([node]) if op.kind in _ACCESSES]
        if _clash(phase, accesses) or (isinstance(node, Loop) and _has_float_recurrence(node)):
            body.append(idle())
            last_phase, phase = phase, []
        body.append(node)
        phase += accesses
        if isinstance(node, Loop):
            last_phase, phase = phase, []
    return [*body, idle()] if _clash(last_phase, phase) else body


def _has_float_recurrence(loop: Loop) -> bool:
    return any(op.kind in FLOATS for op in on_cycles(loop))


def _clash(earlier: list[Op], later: list[Op]) -> bool:
    pairs = ((a, b) for a in earlier for b in later if _are_in_order(a, b))
    return any(not exclusive(literals(a.guard), literals(b.guard)) for a, b in pairs)


def _are_in_order(a: Op, b: Op) -> bool:
    """Whether `b` must come a stage after `a`."""
    return _place(a) is _place(b) if a.kind in _WRITES else a.kind is b.kind is Kind.REQUEST and a.attr is b.attr


def _place(op: Op) -> object:
    return cache_of(op.attr) or op.attr
