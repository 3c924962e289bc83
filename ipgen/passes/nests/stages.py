"""Partitions a nest into stages that may run side by side, as decoupled software pipelining does.

The *spine* of a nest is its loops that hold several others. Its *statements* are the effects and the other loops that
stand in those. Each statement goes to one stage, and each stage gets a copy of as much of the spine as it needs.
Statements that share what cannot be shared stay together, and so do those on a cycle. All else flows forward.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, reduce
from itertools import combinations, pairwise, product
from math import prod
from typing import NamedTuple

from ipgen.analysis.affine import Affine, Nest
from ipgen.analysis.dependence import MAX_PAIRS, common_loops, conflict_within, may_overlap
from ipgen.analysis.graphs import components, reachable
from ipgen.analysis.independence import sites_in
from ipgen.analysis.integer_sets import within_budget
from ipgen.analysis.liveness import Liveness
from ipgen.analysis.patterns import is_optional
from ipgen.analysis.uses import inputs_of, results_of
from ipgen.ir.attributes import Access, Channel, Global, Storage
from ipgen.ir.nodes import Block, Function, Kind, Loop, Op, loops_in, operations, walk
from ipgen.ir.ops import OBSERVED, PURE
from ipgen.ir.units import Link, Unit

Statement = Op | Loop

_USUAL_TRIPS = 64  # of a loop whose bound is known only at run time
_SLIGHT = 8  # a statement with this many times less work than the busiest is not worth a process
_MAX_BUFFER_BITS = 1 << 19  # of an array that is worth copying


@dataclass(eq=False)
class Stage:
    """`needs` has all of the nest that it computes or receives."""

    statements: list[Statement] = field(default_factory=list)
    needs: set[Op | Loop] = field(default_factory=set)
    work: int = 0  # in iterations


class _Wait(NamedTuple):
    """A statement waits for an `earlier` one in each iteration of `loop`. With no loop, the two share a stage."""

    earlier: Statement
    loop: Loop | None = None


def is_spine(loop: Loop) -> bool:
    inner = list(loops_in(loop.body))
    return sum(node.innermost for node in inner) + any(op.kind is Kind.FILL for op in operations(loop.body)) > 1


def _usual_trips(loop: Loop) -> int:
    return loop.most_trips if loop.trips and loop.trips.constant else min(loop.most_trips, _USUAL_TRIPS)


class Partition:
    """`buffered` has the on-chip arrays that each iteration of a loop has to itself, which stages can pass on.

    A statement in `readers` reads what the listed ones may overwrite later, so they must learn when it has ended.
    """

    def __init__(self, function: Function, affine: Affine, root: Loop, accesses: Mapping[Storage, list[Op]]) -> None:
        self.function, self.affine, self.root, self._accesses = function, affine, root, accesses
        self.spine: list[Loop] = []
        self.statements = list(self._statements([root]))
        self.maker = {value: statement for statement in self.statements for value in results_of([statement])}
        self.buffered: dict[Storage, tuple[Loop, list[Statement]]] = {}
        self.readers: dict[Statement, list[Statement]] = defaultdict(list)
        self._sources = self._spine_sources()
        self._after: dict[Statement, list[Statement]] = {}
        self._waits: dict[Statement, list[_Wait]] = defaultdict(list)
        self._position = {statement: at for at, statement in enumerate(self.statements)}
        for statement in self.statements:
            made = (self.maker[value] for value in self.needs_of(statement) if value in self.maker)
            self._after[statement] = sorted(set(made), key=self._position.__getitem__)
            earlier = (each for each in self._after[statement] if self._position[each] < self._position[statement])
            self._waits[statement] += (_Wait(each, affine.nests[each][-1]) for each in earlier)
        self._share()
        self._keep_sends_after_receives()
        self.stages = self._stages()
        self.stage_of = {statement: stage for stage in self.stages for statement in stage.statements}

    def _statements(self, block: Block) -> Iterator[Statement]:
        for node in block:
            if isinstance(node, Loop) and is_spine(node):
                self.spine.append(node)
                yield from self._statements(node.body)
            elif isinstance(node, Loop) or (isinstance(node, Op) and node.kind not in PURE):
                yield node

    def _spine_sources(self) -> dict[Op | Loop, list[Op | Loop]]:
        """What it takes to copy each part of the spine, or to receive each result of a statement."""
        sources: dict[Op | Loop, list[Op | Loop]] = {}
        for loop in self.spine:
            around = [] if loop is self.root else [self.affine.nests[loop][-1]]
            sources[loop] = [*around, *filter(None, [loop.guard, loop.trips, loop.again])]
            sources[loop.index] = [loop]
            for carry in loop.carries:
                sources[carry.current], sources[carry.final] = [loop, carry.init, carry.next], [carry.current]
            for node in loop.body:
                if isinstance(node, Op) and node.kind in PURE:
                    sources[node] = [loop, *node.operands]
        sources.update((value, [self.affine.nests[statement][-1]]) for value, statement in self.maker.items())
        return sources

    def closure(self, roots: list[Op | Loop]) -> set[Op | Loop]:
        """The spine that they need, and the results of statements at which it stops."""
        return reachable(roots, lambda node: self._sources.get(node, ())) & self._sources.keys()

    def needs_of(self, statement: Statement) -> set[Op | Loop]:
        inputs = (value for node in walk([statement]) for value in inputs_of(node))
        return self.closure([self.affine.nests[statement][-1], *inputs])

    def _share(self) -> None:
        users: dict[object, dict[Statement, list[Op]]] = defaultdict(lambda: defaultdict(list))
        # Registers keep their order with pipes, and lines of text with each other.
        live = any(op.kind in OBSERVED for op in operations(self.root.body))
        in_order = {Kind.SEND, Kind.RECEIVE, *OBSERVED} if live else set()
        self._join([each for each in self.statements if any(op.kind in in_order for op in operations([each]))])
        for statement in self.statements:
            for op in operations([statement]):
                if isinstance(op.attr, Access | Global | Unit):
                    users[None if self.function.may_alias else op.array][statement].append(op)
                elif isinstance(op.attr, Storage) and op.attr.end:
                    users[op.attr.end[0]][statement].append(op)
                elif isinstance(op.attr, Storage | Channel):
                    users[op.attr][statement].append(op)
        for shared, by_statement in users.items():
            if isinstance(shared, Storage):
                self._share_storage(shared, by_statement)
            elif isinstance(shared, Channel):
                self._join(list(by_statement))
            else:
                self._share_memory(by_statement)

    def _join(self, statements: list[Statement]) -> None:
        for one, other in pairwise(statements):
            self._after[one].append(other)
            self._after[other].append(one)
            self._waits[other].append(_Wait(one))

    def _keep_sends_after_receives(self) -> None:
        """What a pipe brings may be the leave to send. The two share a stage, unless one waits for the other anyway."""
        ops = [(statement, op) for statement in self.statements for op in operations([statement])]
        receivers = dict.fromkeys(statement for statement, op in ops if op.kind is Kind.RECEIVE)
        senders = dict.fromkeys((statement, op.channel) for statement, op in ops if op.kind is Kind.SEND)
        last = {channel: statement for statement, channel in senders}
        awaited, nests = cache(self._awaited), self.affine.nests
        for receiver, (sender, channel) in product(receivers, senders):
            if self._position[receiver] <= self._position[sender]:
                waits = receiver in awaited(sender, nests[receiver] + nests[sender])
            else:  # its next run does, if its stage has waited by then
                depth = len(common_loops(nests[receiver], nests[sender]))
                waits = receiver in awaited(last[channel], nests[receiver][depth - 1 :])
            if not waits:
                self._join(sorted([receiver, sender], key=self._position.__getitem__))

    def _awaited(self, statement: Statement, loops: Nest) -> set[Statement]:
        """It and those that it waits for, by the queues of these loops alone. Another loop may have no iteration."""
        return reachable([statement], lambda x: (w.earlier for w in self._waits[x] if w.loop in (None, *loops)))

    def _share_storage(self, storage: Storage, users: Mapping[Statement, list[Op]]) -> None:
        if len(users) < 2 or all(op.kind is Kind.GET for ops in users.values() for op in ops):
            return
        if loop := self._private_to(storage):
            self.buffered[storage] = loop, list(users)
            for earlier, later in pairwise(users):
                self._after[later].append(earlier)
                self._waits[later].append(_Wait(earlier, loop))
                if self.within(loop, earlier) is self.within(loop, later):  # an inner loop runs both, turn about
                    self._after[earlier].append(later)
        else:
            self._join(list(users))

    def within(self, loop: Loop, statement: Statement) -> Statement:
        """What stands in the loop's own body, and is or holds the statement."""
        nest = (*self.affine.nests[statement], statement)
        return nest[nest.index(loop) + 1]

    def _private_to(self, storage: Storage) -> Loop | None:
        """The loop of the spine in whose iterations the array lives and dies."""
        accesses = self._accesses[storage]
        nest: Nest = reduce(common_loops, (self.affine.nests[op] for op in accesses))
        if storage.persistent or storage.pinned:
            return None
        if not nest or nest[-1] not in self.spine or storage.depth * storage.width > _MAX_BUFFER_BITS:
            return None
        if storage.transient:
            return nest[-1]
        with within_budget():
            if Liveness(self.affine, storage, accesses).is_private_to(nest[-1]):
                return nest[-1]
        return None

    def _share_memory(self, users: Mapping[Statement, list[Op]]) -> None:
        """A read that needs a write has a fence or a cache, and either keeps all the array's users together."""
        if any(op.kind not in (Kind.LOAD, Kind.STORE) for ops in users.values() for op in ops):
            return self._join(list(users))
        sites = {statement: [self.affine.sites[op] for op in ops] for statement, ops in users.items()}
        writes = {statement: [site for site in own if site.writes] for statement, own in sites.items()}
        self._join([statement for statement in users if writes[statement]])
        for reader, writer in ((a, b) for pair in combinations(users, 2) for a, b in (pair, pair[::-1])):
            pairs = [(read, write) for read in sites[reader] if not read.writes for write in writes[writer]]
            pairs = [pair for pair in pairs if may_overlap(pair[0].place, pair[1].place, self.function.may_alias)]
            if len(pairs) > MAX_PAIRS or any(conflict_within(self.affine, *pair, self.root) for pair in pairs):
                self.readers[reader].append(writer)
                self._after[writer].append(reader)
                ends = self.closure([self.affine.nests[reader][-1]])
                self._after[writer] += [maker for value, maker in self.maker.items() if value in ends]

    def _stages(self) -> list[Stage]:
        """A slight group joins the first stage that needs it, or else the last."""
        groups = list(components(self._after))
        work = [sum(map(self.work, group)) for group in groups]
        has_loops = [any(isinstance(node, Loop) or node.kind is Kind.FILL for node in group) for group in groups]
        busy = [at for at, own in enumerate(work) if has_loops[at] and own * _SLIGHT >= max(work)] or [0]
        place: dict[Statement, int] = {}
        users: dict[Statement, list[Statement]] = defaultdict(list)
        for user, sources in self._after.items():
            for source in sources:
                users[source].append(user)
        for at, group in reversed(list(enumerate(groups))):
            later = (place[user] for statement in group for user in users[statement] if user in place)
            place.update(dict.fromkeys(group, busy.index(at) if at in busy else min(later, default=len(busy) - 1)))
        stages = [Stage() for _ in busy]
        for statement in self.statements:
            stage = stages[place[statement]]
            stage.statements.append(statement)
            stage.needs |= self.needs_of(statement)
            stage.work += self.work(statement)
        return stages

    def work(self, statement: Statement) -> int:
        if isinstance(statement, Op):
            return self._runs(statement) * statement.storage.depth if statement.kind is Kind.FILL else 0
        return max(self._runs(loop.index) for loop in walk([statement]) if isinstance(loop, Loop))

    def _runs(self, op: Op) -> int:
        """How often it runs in a run of the root."""
        nest = self.affine.nests[op]
        return prod(map(_usual_trips, nest[nest.index(self.root) :])) // nest[-1].unroll

    def speed_up(self, links: Mapping[Global, Link]) -> float:
        """An estimate. No stage can run faster than the memory that it shares with the others."""
        words = Counter[object]()
        for site in sites_in(self.affine, [self.root]):
            if isinstance(site.place, Global) and (site.writes or not is_optional(self.affine, site)):
                link, lanes = links[site.place], site.nest[-1].unroll
                words[link.location, site.writes] += self._runs(site.op) * lanes * site.size // link.word_bytes
        work = [stage.work for stage in self.stages]
        return sum(work) / max(1, *work, *words.values())
