"""Objects that are made in one iteration of a rolled loop and used in the next.

Each line that makes an object has one set of cells, which the next iteration fills again. So at the end of the body,
an object that is still referred to moves to cells that belong to the loop. Those are named after the places that hold
it, so aliases stay aliases.

The object that such a place holds before the loop is adopted: it moves to the same cells, so that the place costs no
more than variables would. If anything then uses it by another way, the kernel is traced again without that.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple

from ipgen.errors import CompileError
from ipgen.frontend.branches.unions import pick
from ipgen.frontend.loops.carries import leaves
from ipgen.frontend.loops.iterations import LoopMemo
from ipgen.frontend.ranges.pruning import pruned
from ipgen.frontend.ranges.slots import Place, variable_name
from ipgen.frontend.tracing import heap
from ipgen.frontend.tracing.heap import Ref
from ipgen.frontend.tracing.trace import Retrace, Trace, Value
from ipgen.frontend.tracing.values import Scalar, Union, options_of, rebuilt, settle
from ipgen.ir.nodes import Op

_LONGEST_CHAIN = 8  # of objects that the loop makes, each in a field of the one before
_MOST_SHARED = 4  # objects that the same several places may each hold


class _Move(NamedTuple):
    kept: Ref
    when: Op  # the object is still in use
    path: tuple[Place, ...]  # from a variable to the object, in names that last from one trace to the next


class KeptObjects:
    """The objects of one rolled loop, whose iterations carry the variables `names`."""

    def __init__(self, t: Trace, memo: LoopMemo, names: frozenset[str], trips: int | None) -> None:
        self.t, self.memo, self.names, self.trips = t, memo, names, trips
        self.wanted = t.discoveries.adopted.setdefault(memo.site, {})
        adopted: set[str] = set()
        variables = t.state.variables
        for name in (*sorted(names & variables.keys()), *heap.cells_in(variables)) if self.wanted else ():
            self._adopt_in(name, None, name, (), adopted)
        memo.cells |= adopted
        self.older = {name: value for name, value in variables.items() if name not in adopted}

    def _adopt_in(self, cell: str, owner: Ref | None, name: str, prefix: tuple[Place, ...], adopted: set[str]) -> None:
        variables = self.t.state.variables

        def visit(place: Place, value: Value) -> Value:
            if isinstance(value, tuple | list):
                return rebuilt(value, [visit((*place, at), part) for at, part in enumerate(value)])
            path = (*prefix, _lasting(place))
            if not (isinstance(value, Ref) and self.wanted.get(path) and value.is_in(variables)):
                return value
            value.check(self.t)
            kept = self._kept(value, frozenset({(owner, place)}), 0, place)
            if kept.is_in(variables):
                return value
            fields = [field for field, own in value.cells.items() if own in variables]
            variables.update({kept.cell(field): variables[value.cell(field)] for field in fields})
            value.vacate(self.t, self.wanted, path)
            adopted.update(map(kept.cell, fields), filter(heap.is_cell, [cell]))
            for field in fields:
                self._adopt_in(kept.cell(field), kept, field, path, adopted)
            return kept

        if any(heap.refs_in(held := variables[cell])):
            moved = visit((name,), held)
            if any(new is not old for new, old in zip(heap.refs_in(moved), heap.refs_in(held), strict=True)):
                variables[cell] = moved

    def live_cells(self, variables: Mapping[str, Value], names: frozenset[str]) -> frozenset[str]:
        """The cells that differ from those before the loop, and that `names` or older objects can still reach."""
        before = self.older
        changed = {name for name, value in heap.cells_in(variables).items() if before.get(name, before) is not value}
        if not changed:
            return frozenset()
        owners = {heap.owner_of(name) for name in before if heap.is_cell(name)}
        roots = {name for name in changed if heap.is_variable(name) or heap.owner_of(name) in owners}
        refs = heap.reachable((variables.get(name) for name in names | roots), variables)
        return frozenset(roots | changed.intersection(cell for ref in refs for cell in ref.cells.values()))

    def end_iteration(self, header: Mapping[str, Value], leaving: frozenset[str]) -> None:
        """Move the new objects that the next iteration can reach, and note which cells it needs.

        `leaving` are the variables that are read after the loop, if it can end here.
        """
        t = self.t
        for ref in list(t.objects.values()):
            if ref.is_in(header) and ref.is_in(t.state.variables):
                ref.outgrows(t, header, self.memo.site, self.trips)
        variables = t.state.variables
        live = sorted(self.names & variables.keys()) + sorted(self.live_cells(variables, frozenset()))
        fresh = self._new_objects(live)
        # A move would overwrite or drop what those variables refer to, unless they count as holders too.
        others = sorted((leaving - self.names) & variables.keys())
        if fresh and any(ref in fresh or ref.is_in(header) for ref in self._new_objects(others)):
            live += others
            fresh = self._new_objects(live)
        if fresh:
            owned = {cell for ref in fresh for cell in ref.cells.values()}
            self._move(self._moves([name for name in live if name not in owned], fresh), owned)
        self.memo.cells |= self.live_cells(t.state.variables, self.names)

    def _new_objects(self, roots: list[str]) -> list[Ref]:
        """Those that the loop has made, and that these variables can reach."""
        variables = self.t.state.variables
        found = heap.reachable((variables[name] for name in roots), variables)
        return [ref for ref in found if not ref.is_in(self.older)]

    def _move(self, moves: Mapping[Ref, _Move], owned: set[str]) -> None:
        t, variables = self.t, self.t.state.variables
        contents: dict[str, list[tuple[Op, Value]]] = {}
        # An object that has no use for a cell leaves it to those that it excludes.
        for ref in sorted(moves, key=lambda ref: bool(ref.idle_fields(t))):
            kept, when, _ = moves[ref]
            for name, cell in ref.cells.items():
                if cell in variables and not (name in ref.idle_fields(t) and kept.cell(name) in contents):
                    value = _moved(t, _only_when(t, variables[cell], when), moves)
                    contents.setdefault(kept.cell(name), []).append((when, value))
        remaining = {name: _moved(t, value, moves) for name, value in variables.items() if name not in owned}
        t.state = replace(t.state, variables=remaining | {cell: pick(t, ways) for cell, ways in contents.items()})

    def _moves(self, roots: list[str], fresh: list[Ref]) -> dict[Ref, _Move]:
        t, variables = self.t, self.t.state.variables
        holders: dict[Ref, list[tuple[Ref | None, Place, Op]]] = {ref: [] for ref in fresh}
        sources: list[tuple[Ref | None, str, str]] = [(None, name, name) for name in roots]
        sources += [(ref, name, cell) for ref in fresh for name, cell in ref.cells.items() if cell in variables]
        for owner, name, cell in sources:
            for place, leaf in leaves((name,), variables[cell]):
                for option in options_of(t, leaf) if isinstance(leaf, Union | Ref) else ():
                    if isinstance(option.value, Ref) and option.value in holders:
                        holders[option.value].append((owner, place, option.when))
        moves: dict[Ref, _Move] = {}
        shared: Counter[Hashable] = Counter()
        for ref in fresh:
            ref.check(t)
            known = [holder for holder in holders[ref] if holder[0] is None or holder[0] in moves]
            if not known:
                raise _too_many(t, ref)
            owner, place, when = known[0]
            path = (*(moves[owner].path if owner else ()), _lasting(place))
            places = frozenset((outer and moves[outer].kept, at) for outer, at, _ in known)
            # Objects that only one place holds exclude each other, so they can share cells.
            alone = len(holders[ref]) == 1
            shared[places, ref.form(t)] += not alone
            serial = 0 if alone else shared[places, ref.form(t)]
            kept = self._kept(ref, places, serial, place)
            if len(path) > _LONGEST_CHAIN or serial > _MOST_SHARED or kept.is_in(self.older):
                raise _too_many(t, ref)
            when = t.and_(moves[owner].when, when) if owner else when
            moves[ref] = _Move(kept, when if alone else t.value(1), path)
        if new := {move.path for ref, move in moves.items() if len(holders[ref]) == 1} - self.wanted.keys():
            self.wanted |= dict.fromkeys(new, True)
            raise Retrace
        return moves

    def _kept(self, ref: Ref, places: Hashable, serial: int, place: Place) -> Ref:
        t = self.t
        forms = self.memo.forms.setdefault(places, {})
        for other in forms.values():
            ref.conform(t, other)
        forms[ref.form(t)] = ref
        if sum(other.cls is ref.cls for other in forms.values()) > 1:
            ref.keeps_growing(t, self.memo.site, self.trips)
        return heap.interned(t, (self.memo, places, ref.form(t), serial), ref, variable_name(place))


def _lasting(place: Place) -> Place:
    return variable_name(place), *place[1:]


def _too_many(t: Trace, ref: Ref) -> Exception:
    """Adopted objects add to those that a loop must tell apart, so first do without."""
    if adopting := [choices for choices in t.discoveries.adopted.values() if any(choices.values())]:
        for choices in adopting:
            choices |= dict.fromkeys(choices, False)
        return Retrace()
    return CompileError(
        "ever more objects that are made here are in use at once",
        ref.span,
        "make the objects before the loop and assign their fields, or keep the data in an array",
    )


def _only_when(t: Trace, value: Value, when: Op) -> Value:
    """Its Python integers, without the values that they have only on the paths that drop the object."""

    def one(leaf: Value) -> Value:
        if not (isinstance(leaf, Scalar) and leaf.type is int and when.constant is None):
            return leaf
        return settle(replace(leaf, op=pruned(t, leaf.op, when, t.state.path) or leaf.op))

    return heap.map_leaves(value, one)


def _moved(t: Trace, value: Value, moves: Mapping[Ref, _Move]) -> Value:
    def one(leaf: Value) -> Value:
        if isinstance(leaf, Union) and any(ref in moves for ref in heap.refs_in(leaf)):
            return pick(t, [(option.when, _moved(t, option.value, moves)) for option in leaf.options])
        return moves[leaf].kept if isinstance(leaf, Ref) and leaf in moves else leaf

    return heap.map_leaves(value, one)
