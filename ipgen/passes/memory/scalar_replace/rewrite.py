"""Carries out a plan: follows the value of each replaced element through its block, and from iteration to iteration."""

from dataclasses import dataclass
from functools import partial, reduce
from operator import or_

from ipgen.analysis.affine import Site, subscripts_of
from ipgen.analysis.guards import Conjunction, arm_taken, emit_guard, literals
from ipgen.analysis.reuse import Element, ReuseEdge, ReuseGroup
from ipgen.ir.nodes import Function, Kind, Loop, Op
from ipgen.ir.types import BIT
from ipgen.passes.memory.scalar_replace.delay_lines import delay_line
from ipgen.passes.memory.scalar_replace.plan import Plan
from ipgen.passes.memory.scalar_replace.speculation import Speculator


@dataclass
class _Scalar:
    """An element's value so far. `defined` says whether it came from an access in the loop; a preload is none."""

    value: Op
    defined: Op


class Replacer(Speculator):
    def __init__(self, function: Function, plan: Plan) -> None:
        super().__init__(function.span, plan.reuse.affine)
        self.plan = plan
        self.scalars: dict[Element, _Scalar] = {}
        self.promoted: set[Element] = set()
        self.commoned: set[Element] = set()

    def op(self, op: Op) -> Op:
        element = self.plan.replaced.get(op)
        if element is None:
            return self.copy(op)
        if op in self.plan.generators:
            self.scalars.pop(element, None)
        site = self.affine.sites[op]
        if site.writes:
            self._store(element, self[op.guard], self[op.operands[1]])
            return self.b.value(0) if element in self.promoted else self.copy(op)
        if op in self.plan.loads:
            self._load(element, site, self.plan.loads[op])
            return self.scalars[element].value
        value = self.scalars[element].value
        while value.kind is Kind.SELECT and (arm := arm_taken(value, self[op.guard])):
            value = arm  # past what the other branch wrote
        return value

    def _store(self, element: Element, guard: Op, data: Op) -> None:
        if before := self.scalars.get(element):
            data = self.b.select(guard, data, before.value)
            guard = self.b.or_(before.defined, guard)
        self.scalars[element] = _Scalar(data, guard)

    def _load(self, element: Element, site: Site, predicate: Conjunction) -> None:
        if predicate == literals(site.op.guard):
            guard = self[site.op.guard]
            subscripts = [self[subscript] for subscript in subscripts_of(site.op)]
        else:
            guard = emit_guard(self.b, predicate, self.__getitem__)
            subscripts = self.subscripts(element)
        # Whatever the loop has written to a commoned element is in its scalar, so the memory's value may be stale.
        value = self.read(site, guard, subscripts, stale=element in self.commoned)
        if before := self.scalars.get(element):
            value = self.b.select(before.defined, before.value, value)
            guard = self.b.or_(before.defined, guard)
        self.scalars[element] = _Scalar(value, guard)

    def loop(self, loop: Loop) -> None:
        new = self.blank_copy(loop)
        carriers: list[_Register | _Line] = []
        for group in self.plan.groups.get(loop, []):
            if self.plan.promotes(group):
                self.promoted.add(group.root)
                carriers.append(_Register(self, new, group))
            else:
                self.commoned.update(group.elements.values())
                carriers += [_Line(self, new, group, edge) for edge in group.edges]
        with self.copy_loop(loop, new):
            for carrier in carriers:
                self.scalars[carrier.sink] = carrier.take()
            self.block(loop.body)
            for carrier in carriers:
                carrier.put(self.scalars[carrier.source])
        for carrier in carriers:
            if isinstance(carrier, _Register):
                carrier.write_back(self.scalars[carrier.source])


class _Register:
    """A promoted element. It is read before the loop, and written after it if the loop has defined it."""

    def __init__(self, replacer: Replacer, new: Loop, group: ReuseGroup) -> None:
        b = replacer.b
        self.replacer = replacer
        self.loop = group.loop
        self.source = self.sink = element = group.root
        self.initial = replacer.preload_invariant(group) if element in replacer.plan.live_in else b.value(0)
        type = reduce(or_, (write.op.operands[1].type for write in element.writes), self.initial.type)
        self.value = b.carry(new, self.initial, type, group.place.name)
        self.dirty = b.carry(new, 0, BIT)

    def take(self) -> _Scalar:
        return _Scalar(self.value.current if self.sink.writes else self.initial, self.dirty.current)

    def put(self, scalar: _Scalar) -> None:
        self.replacer.b.set_next(self.value, scalar.value)
        self.replacer.b.set_next(self.dirty, scalar.defined)

    def write_back(self, last: _Scalar) -> None:
        if not self.source.writes:
            return
        b = self.replacer.b
        write = self.source.writes[-1].op
        b.span = write.span
        guard = self.replacer.reaches(self.loop, 0) if last.defined.constant == 1 else self.dirty.final
        subscripts = self.replacer.subscripts(self.source, hoisted=True)
        b.effect(write.kind, guard, self.value.final, *subscripts, attr=write.attr)


class _Line:
    """One edge of a commoned group. Unless the line is preloaded, each word has a valid bit on top."""

    def __init__(self, replacer: Replacer, new: Loop, group: ReuseGroup, edge: ReuseEdge) -> None:
        self.b = replacer.b
        self.source = edge.source
        self.sink = edge.sink
        self.read = group.read.op
        self.preloaded = replacer.plan.preloaded
        preload = partial(replacer.preload_edge, group, edge) if self.preloaded else None
        width = self.read.type.width + (0 if self.preloaded else 1)
        self.b.span = self.read.span
        self.line = delay_line(self.b, new, edge.distance, width, group.place.name, preload)

    def take(self) -> _Scalar:
        word = self.line.take()
        width = self.read.type.width
        return _Scalar(self.b.wrap(word, width), self.b.value(1) if self.preloaded else self.b.shr(word, width))

    def put(self, scalar: _Scalar) -> None:
        self.b.span = self.read.span
        valid = 0 if self.preloaded else self.b.shl(scalar.defined, self.read.type.width)
        self.line.put(self.b.or_(valid, scalar.value))
