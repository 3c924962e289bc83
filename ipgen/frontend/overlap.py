"""Checks that fused array expressions read what NumPy reads, and starts the trace again where they would not.

NumPy reads an operand where it stands, but a fused one is read where the result is used. No store between those two
points may touch the same element. That includes the stores of the assignment that uses it, as in `a[1:] += a[:-1]`.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ipgen.analysis.affine import WRITES, Affine, place_of, subscripts_of
from ipgen.analysis.dependence import common_loops, distance, may_overlap
from ipgen.frontend.tracing.expressions import OVERWRITTEN, Assignment, Deferred, Lazy, Length, Order
from ipgen.frontend.tracing.trace import Retrace, Trace
from ipgen.ir.attributes import Global, Storage
from ipgen.ir.nodes import Function, Kind, Loop, Op, operations, walk
from ipgen.ir.stages import is_fork, stages_of
from ipgen.limits import MAX_ON_CHIP_BYTES

_MOST_PAIRS = 20_000  # that are tested one by one. The rest are taken to conflict
_FEW_ELEMENTS = 256  # a copy of so few costs no more than a change of order
_LONGEST_DELAY = 64
_FORWARD = Order(-1, 0)  # among the orders tried, it says that no other serves
_SIGNALS = (Kind.SEND, Kind.TRY_SEND, Kind.UPDATE)  # by which one stage lets another go on


class _Conflict(NamedTuple):
    read: Deferred
    store: Op
    carrier: Loop | None  # the outermost loop that takes the store's value to the read
    iterations: int


class _Rivals(NamedTuple):
    """The other stages of one `concurrently`."""

    start: int  # the serial number of the operations where the call begins
    ops: set[Op]
    signals: list[Op]


def check_overlaps(t: Trace, function: Function) -> None:
    assignments = {each.op: each for each in t.assignments if each.site is not None}
    own: dict[object, list[_Conflict]] = defaultdict(list)
    others = []
    for conflict in _conflicts(t, function, assignments):
        assignment = assignments.get(conflict.store)
        within = assignment and conflict.carrier and _axis(assignment, conflict.carrier) is not None
        (own[assignment.site] if assignment and within else others).append(conflict)
    for site, conflicts in own.items():
        tried = t.discoveries.orders.setdefault(site, [])
        order = _next_order(assignments[conflicts[0].store], conflicts, tried)
        tried.append(order or _FORWARD)
        if not order and not _keep_a_row(t, assignments[conflicts[0].store], conflicts):
            others += conflicts
    for conflict in others:
        array = _cheapest_copy(t, conflict)
        t.discoveries.on_chip[array.site, len(array.shape)] = OVERWRITTEN
    if own or others:
        raise Retrace


def _conflicts(t: Trace, function: Function, assignments: dict[Op, Assignment]) -> Iterator[_Conflict]:
    ops = list(operations(function.body)) if t.deferred else []
    live, writes = set(ops), [op for op in ops if op.kind in WRITES or op.kind in (Kind.FILL, Kind.BARRIER)]
    written = {place_of(op) for op in writes}
    rivals = _rivals(t, function) if ops else {}
    affine, tested = None, 0
    for read in t.deferred:
        place, since = place_of(read.op), read.chain[-1].since
        if read.op not in live or place is None or not (place in written or function.may_alias):
            continue
        for store in writes:
            if (store.serial < since and store not in rivals) or not _may_change(store, place, function):
                continue
            affine = affine or Affine(function.body)
            tested += 1
            precise = store in affine.sites and tested <= _MOST_PAIRS
            cause = _lets_overtake(affine, read, store, rivals.get(store, ()))
            if cause and not (precise and distance(affine, affine.sites[store], affine.sites[read.op], None) is None):
                yield _Conflict(read, cause, None, 0)
                continue
            if store.serial < since:
                continue
            carriers = common_loops(affine.nests[store], affine.nests[read.op])[read.rolled :]
            if (own := assignments.get(store)) and own.disjoint and _same_address(store, read.op):
                carriers = [loop for loop in carriers if _axis(own, loop) is None]  # even if it is not affine
            for carrier in (*carriers, *[None] * (store.serial < read.op.serial)):
                apart = distance(affine, affine.sites[store], affine.sites[read.op], carrier) if precise else 1
                if apart is not None:
                    yield _Conflict(read, store, carrier, apart)
                    break


def _rivals(t: Trace, function: Function) -> dict[Op, list[_Rivals]]:
    """For each operation in a stage, what runs beside it in each `concurrently` round it."""
    found: dict[Op, list[_Rivals]] = defaultdict(list)
    for fork in filter(is_fork, walk(function.body)):
        stages = [set(operations(stage.ahead)) for stage in stages_of(fork)]
        everything = set[Op]().union(*stages)
        first = min((op.serial for op in everything), default=0)
        start = max((serial for serial in t.forks if serial < first), default=0)
        for own in stages:
            others = everything - own
            signals = sorted((op for op in others if op.kind in _SIGNALS), key=lambda op: op.serial)
            beside = _Rivals(start, others, signals)
            for op in own:
                found[op].append(beside)
    return found


def _lets_overtake(affine: Affine, read: Deferred, store: Op, rivals: Iterable[_Rivals]) -> Op | None:
    """Stages keep no order. This is a point after Python's read from which the store may come before the fused one."""
    since = read.chain[-1].since
    for beside in () if read.chain[-1].kept else rivals:
        if read.op in beside.ops and since < beside.start and read.op.serial < store.serial:
            return store
        for signal in beside.signals:
            repeats = common_loops(affine.nests[signal], affine.nests[read.op])[read.rolled :]
            if since < signal.serial and (signal.serial < read.op.serial or repeats):
                return signal
    return None


def _same_address(store: Op, read: Op) -> bool:
    return store.attr == read.attr and subscripts_of(store) == subscripts_of(read)


def _may_change(store: Op, place: Global | Storage, function: Function) -> bool:
    """At a barrier, the other work-items run."""
    if store.kind is Kind.BARRIER:
        return isinstance(place, Global) or place.shared
    return may_overlap(place_of(store) or place, place, function.may_alias)


def _axis(assignment: Assignment, loop: Loop) -> int | None:
    indices = [index.operands[0] if index.kind is Kind.ASSUME else index for index in assignment.indices]
    return indices.index(loop.index) if loop.index in indices else None


def _elements(shape: tuple[Length, ...]) -> int:
    return math.prod(max(length.op.type.hi, 0) for length in shape)


def _next_order(assignment: Assignment, conflicts: list[_Conflict], tried: list[Order]) -> Order | None:
    """First hold the stores back, which suits a shift by a constant. Then go backwards, which suits any shift."""
    copied = max(min(_elements(array.shape) for array in each.read.chain) for each in conflicts)
    if _FORWARD in tried or copied <= _FEW_ELEMENTS:
        return None
    axes = [(_axis(assignment, each.carrier) or 0, each.iterations) for each in conflicts if each.carrier]
    axis = tried[0].axis if tried else min(axes)[0]
    row = assignment.shape[axis + 1 :]
    # In a row, a store would come before the read of its neighbour, so it waits for one more.
    steps = max((iterations for own, iterations in axes if own == axis), default=0) + bool(row)
    delay = 1 << (max(steps, 1) - 1).bit_length()
    if not tried and delay <= _LONGEST_DELAY and delay * _elements(row) <= min(copied, MAX_ON_CHIP_BYTES // 16):
        return Order(axis, delay)
    return None if Order(axis, 0) in tried else Order(axis, 0)


def _keep_a_row(t: Trace, assignment: Assignment, conflicts: list[_Conflict]) -> bool:
    """If a row's stores reach only that row's reads, as in `a[:] = a @ m`, it is enough to compute each row first."""
    axis = min(_axis(assignment, each.carrier) or 0 for each in conflicts if each.carrier)
    row = assignment.shape[axis:]
    keys = {(each.read.chain[0].site, len(row)) for each in conflicts}
    copied = max(min(_elements(array.shape) for array in each.read.chain) for each in conflicts)
    if not axis or _elements(row) > copied or not keys.isdisjoint(t.discoveries.on_chip):
        return False
    t.discoveries.on_chip.update(dict.fromkeys(keys, OVERWRITTEN))
    return True


def _cheapest_copy(t: Trace, conflict: _Conflict) -> Lazy:
    """The smallest array between the read and its use that is made before the store. Of equals, the last made."""
    candidates = [array for array in conflict.read.chain if array.since < conflict.store.serial]
    fresh = [array for array in candidates if not array.kept]
    return min(fresh, key=lambda array: _elements(array.shape) * array.dtype.itemsize)
