"""Which outputs of an IP depend on the floats of an inexact kernel, through any pipes, state and registers."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from ipgen.analysis.uses import Needs
from ipgen.ir.attributes import Access, Channel, LiveRegister, Storage
from ipgen.ir.nodes import Function, Kind, Op, operations
from ipgen.ir.ops import FLOATS
from ipgen.numerics.formats import Format
from ipgen.runtime.perturbation import rounded_to

Place = Hashable  # what holds values: a Global, Storage, Channel or LiveRegister, or the Op of a result or a State

_WRITES = frozenset({Kind.STORE, Kind.SET, Kind.FILL, Kind.SEND, Kind.TRY_SEND, Kind.UPDATE})
_READS = frozenset({Kind.LOAD, Kind.GET, Kind.RECEIVE, Kind.TRY_RECEIVE, Kind.SAMPLE})


def is_inexact(function: Function) -> bool:
    return function.reassociate or bool(function.approximations)


@dataclass(frozen=True)
class Origins:
    """What the values in one place depend on."""

    kernels: frozenset[int] = frozenset()  # the inexact ones, if it depends on their floats
    formats: frozenset[Format] = frozenset()  # that are rounded to on the way
    truncated: bool = False  # whether a float becomes an integer on the way


class InexactFlow:
    def __init__(self, functions: Sequence[Function]) -> None:
        self._functions = functions
        self._needs: list[Needs] = []
        self._writers: dict[Place, list[tuple[int, Op]]] = defaultdict(list)
        self._sharers: dict[Place, set[Place]] = defaultdict(set)
        self._known: dict[Place, Origins] = {}
        if any(map(is_inexact, functions)):
            for kernel, function in enumerate(functions):
                self._enter(kernel, function)

    def _enter(self, kernel: int, function: Function) -> None:
        self._needs.append(Needs(function.body))
        for op in operations(function.body):
            if op.kind in _WRITES:
                self._writers[_place_of(op)].append((kernel, op))
        for carry in function.carries:
            self._writers[carry.current].append((kernel, carry.next))
        if function.result is not None:
            self._writers[function.result].append((kernel, function.result))

    def share(self, writer: Place, user: Place) -> None:
        """Two kernels' arguments have been the same memory at the same time."""
        self._sharers[user].add(writer)
        self._known.clear()

    def origins(self, place: Place) -> Origins:
        if place not in self._known:
            floats = self._floats_behind(place)
            self._known[place] = Origins(
                frozenset(kernel for kernel, _ in floats if is_inexact(self._functions[kernel])),
                frozenset(filter(None, (rounded_to(op) for _, op in floats))),
                any(op.kind is Kind.FTOI for _, op in floats),
            )
        return self._known[place]

    def _floats_behind(self, place: Place) -> set[tuple[int, Op]]:
        """A backward slice, across kernels."""
        floats: set[tuple[int, Op]] = set()
        seen: set[Place] = set()
        pending = [place]
        while pending:
            if (place := pending.pop()) in seen:
                continue
            seen.add(place)
            pending += self._sharers.get(place, ())
            writers = self._writers.get(place, ())
            for kernel in {kernel for kernel, _ in writers}:
                needed = self._needs[kernel].closure(op for owner, op in writers if owner == kernel)
                ops = [op for op in needed if isinstance(op, Op)]
                floats |= {(kernel, op) for op in ops if op.kind in FLOATS}
                pending += (_place_of(op) for op in ops if op.kind in _READS)
                pending += (op for op in ops if op.kind is Kind.INPUT)
        return floats


def _place_of(op: Op) -> Place:
    if isinstance(op.attr, Access):
        return op.array
    if isinstance(op.attr, Storage):
        return op.attr.sent_by or op.attr.received_by or op.attr
    assert isinstance(op.attr, Channel | LiveRegister)
    return op.attr
