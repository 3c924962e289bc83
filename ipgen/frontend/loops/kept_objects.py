"""Objects that are made in one iteration of a rolled loop and used in the next.

Each line that makes an object has one set of cells, which the next iteration fills again. So at the end of the body,
an object that is still referred to moves to cells that belong to the loop. Those are named after the places that hold
it, so aliases stay aliases.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import replace

from ipgen.errors import CompileError
from ipgen.frontend.branches.unions import pick
from ipgen.frontend.loops.carries import leaves
from ipgen.frontend.ranges.slots import Place, variable_name
from ipgen.frontend.tracing import heap
from ipgen.frontend.tracing.heap import Ref
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Union, options_of
from ipgen.ir.nodes import Op

_LONGEST_CHAIN = 8  # of objects that the loop makes, each in a field of the one before
_MOST_SHARED = 4  # objects that the same several places may each hold


def live_cells(variables: Mapping[str, Value], names: frozenset[str], before: Mapping[str, Value]) -> frozenset[str]:
    """The cells that differ from those `before` the loop, and that `names` or older objects can still reach."""
    changed = {name for name, value in heap.cells_in(variables).items() if before.get(name, before) is not value}
    if not changed:
        return frozenset()
    older = {name.rpartition("#")[2] for name in before if heap.is_cell(name)}
    roots = {name for name in changed if heap.is_variable(name) or name.rpartition("#")[2] in older}
    refs = heap.reachable((variables.get(name) for name in names | roots), variables)
    return frozenset(roots | changed.intersection(cell for ref in refs for cell in ref.cells.values()))


def check_objects(t: Trace, before: Mapping[str, Value], loop: Hashable, trips: int | None) -> None:
    for ref in list(t.objects.values()):
        if ref.is_in(before) and ref.is_in(t.state.variables):
            ref.outgrows(t, before, loop, trips)


def keep_objects(t: Trace, loop: Hashable, names: frozenset[str], before: Mapping[str, Value]) -> None:
    """Move what was not there `before` the loop, and what `names` or older objects refer to, to the loop's cells."""
    variables = t.state.variables
    live = sorted(names & variables.keys()) + sorted(live_cells(variables, frozenset(), before))
    found = heap.reachable((variables[name] for name in live), variables)
    fresh = [ref for ref in found if not ref.is_in(before)]
    if not fresh:
        return
    owned = {cell for ref in fresh for cell in ref.cells.values()}
    moves = _moves(t, loop, [name for name in live if name not in owned], fresh)
    if clash := next((ref for ref, (kept, _) in moves.items() if kept.is_in(before)), None):
        remedy = "make it before the loop, and assign its fields or items"
        raise CompileError("an object that an earlier run of this loop made is still in use", clash.span, remedy)
    contents: dict[str, list[tuple[Op, Value]]] = {}
    for ref, (kept, when) in moves.items():
        for name, cell in ref.cells.items():
            if cell in variables:
                contents.setdefault(kept.cell(name), []).append((when, _moved(t, variables[cell], moves)))
    remaining = {name: _moved(t, value, moves) for name, value in variables.items() if name not in owned}
    t.state = replace(t.state, variables=remaining | {cell: pick(t, ways) for cell, ways in contents.items()})


def _moves(t: Trace, loop: Hashable, roots: list[str], fresh: list[Ref]) -> dict[Ref, tuple[Ref, Op]]:
    """Where each object goes, and when it is the one that is there."""
    variables = t.state.variables
    holders: dict[Ref, list[tuple[Ref | None, Place, Op]]] = {ref: [] for ref in fresh}
    sources: list[tuple[Ref | None, str, str]] = [(None, name, name) for name in roots]
    sources += [(ref, name, cell) for ref in fresh for name, cell in ref.cells.items() if cell in variables]
    for owner, name, cell in sources:
        for place, leaf in leaves((name,), variables[cell]):
            for option in options_of(t, leaf) if isinstance(leaf, Union | Ref) else ():
                if isinstance(option.value, Ref) and option.value in holders:
                    holders[option.value].append((owner, place, option.when))
    moves: dict[Ref, tuple[Ref, Op]] = {}
    depths: dict[Ref | None, int] = {None: 0}
    shared: Counter[Hashable] = Counter()
    for ref in fresh:
        known = [holder for holder in holders[ref] if holder[0] in depths]
        owner, place, when = known[0]
        depths[ref] = depths[owner] + 1
        key = (frozenset((outer and moves[outer][0], at) for outer, at, _ in known), ref.form(t))
        # Objects that only one place holds exclude each other, so they can share cells.
        shared[key] += len(holders[ref]) > 1
        serial = shared[key] if len(holders[ref]) > 1 else 0
        if depths[ref] > _LONGEST_CHAIN or serial > _MOST_SHARED:
            raise CompileError(
                "ever more objects that are made here are in use at once",
                ref.span,
                "make the objects before the loop and assign their fields, or keep the data in an array",
            )
        kept = heap.interned(t, (loop, key, serial), ref, variable_name(place))
        moves[ref] = kept, t.and_(moves[owner][1], when) if owner else when
    return moves


def _moved(t: Trace, value: Value, moves: Mapping[Ref, tuple[Ref, Op]]) -> Value:
    def one(leaf: Value) -> Value:
        if isinstance(leaf, Union) and any(ref in moves for ref in heap.refs_in(leaf)):
            return pick(t, [(option.when, _moved(t, option.value, moves)) for option in leaf.options])
        return moves[leaf][0] if isinstance(leaf, Ref) and leaf in moves else leaf

    return heap.map_leaves(value, one)
