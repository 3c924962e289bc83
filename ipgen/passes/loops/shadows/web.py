"""Follows held variables through the choices and loops that pass them on, and builds a shadow of the same shape."""

from abc import ABC, abstractmethod
from collections import ChainMap, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ipgen.analysis.affine import Affine
from ipgen.analysis.graphs import components
from ipgen.analysis.guards import Conjunction, arm_if, literals
from ipgen.errors import Span
from ipgen.ir.nodes import Carry, Kind, Loop, Op
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import Range

State = tuple[Op, ...]  # what each of the function's variables is at some point

_MAX_STATES = 256


class Choice(NamedTuple):
    condition: Op
    if_set: State
    if_clear: State


class Phi(NamedTuple):
    """The variables as an iteration of `loop` begins."""

    loop: Loop
    init: State
    next: State


@dataclass
class Web:
    """All that some states may have come from within `region`. Any state that it does not explain is a new value."""

    region: Loop
    choices: dict[State, Choice] = field(default_factory=dict)
    phis: dict[State, Phi] = field(default_factory=dict)
    finals: dict[State, State] = field(default_factory=dict)  # the phi that each is the result of
    initial: set[State] = field(default_factory=set)  # the new values with which the region starts
    terms: dict[State, Conjunction] = field(default_factory=dict)  # the others, with what holds when they are taken


class HeldVariables:
    """A held variable is a cycle of values that are passed on unchanged. Each of those is a version of it."""

    def __init__(self, affine: Affine) -> None:
        self.affine = affine
        self._finals = {carry.final: carry for _, carry in affine.carries.values()}
        sources: dict[Op, tuple[Op, ...]] = {final: (carry.current,) for final, carry in self._finals.items()}
        sources |= {current: (carry.init, carry.next) for current, (_, carry) in affine.carries.items()}
        for op in affine.nests:
            if isinstance(op, Op) and op.kind in (Kind.SELECT, Kind.ASSUME):
                sources[op] = op.operands[op.kind is Kind.SELECT :]
        cycles = (cycle for cycle in components(sources) if len(cycle) > 1)
        self.variable_of = {version: number for number, cycle in enumerate(cycles) for version in cycle}

    def state(self, values: Iterable[Op]) -> State:
        return tuple(map(self._bare, values))

    def _bare(self, value: Op) -> Op:
        while value.kind is Kind.ASSUME and value in self.variable_of:
            value = value.operands[0]
        return value

    def web(self, states: list[State], region: Loop) -> Web | None:
        """None unless the variables of a state always change together."""
        variables = [self.variable_of[version] for version in states[0]]
        web = Web(region)
        pending: list[tuple[State, Conjunction | None]] = [(state, frozenset()) for state in states]
        while pending:
            state, when = pending.pop()
            if state in web.choices or state in web.phis or state in web.finals:
                continue
            held = [
                value
                for value, variable in zip(state, variables, strict=True)
                if self.variable_of.get(value) == variable and self.affine.varies(value, region)
            ]
            if when is None:
                web.initial.add(state)
            elif not held:
                web.terms[state] = web.terms.get(state, when) & when
            elif len(web.choices) > _MAX_STATES or not (sources := self._explain(web, state, held)):
                return None
            else:
                pending += sources
        return web

    def _explain(self, web: Web, state: State, held: list[Op]) -> list[tuple[State, Conjunction | None]]:
        if selects := [value for value in held if value.kind is Kind.SELECT]:
            condition = max(selects, key=lambda select: select.serial).operands[0]
            if_set = self.state(arm_if(value, condition, True) for value in state)
            if_clear = self.state(arm_if(value, condition, False) for value in state)
            web.choices[state] = Choice(condition, if_set, if_clear)
            return [(if_set, literals(condition)), (if_clear, literals(condition, False))]
        if len(held) < len(state):
            return []
        if all(value in self._finals for value in state):
            web.finals[state] = tuple(self._finals[value].current for value in state)
            return [(web.finals[state], frozenset())]
        if not all(value.kind is Kind.CARRIED for value in state):
            return []
        loops, carries = zip(*(self.affine.carries[value] for value in state), strict=True)
        if len(set(loops)) > 1:
            return []
        phi = Phi(loops[0], self.state(carry.init for carry in carries), self.state(carry.next for carry in carries))
        web.phis[state] = phi
        return [(phi.init, None if phi.loop is web.region else frozenset()), (phi.next, frozenset())]


@dataclass(eq=False)
class Shadow(ABC):
    """A function of the states of a web."""

    web: Web
    type: Range
    name: str

    @abstractmethod
    def compute(self, copy: Rewriter, state: State, initial: bool) -> Op:
        """Emit the function of a new value."""


class Shadower(Rewriter):
    """Gives each loop of a web one more carried variable. A subclass uses it in place of the function."""

    def __init__(self, span: Span, shadows: Iterable[Shadow]) -> None:
        super().__init__(span)
        self.phis: dict[Loop, list[tuple[Shadow, State, Phi]]] = defaultdict(list)
        for shadow in shadows:
            for state, phi in shadow.web.phis.items():
                self.phis[phi.loop].append((shadow, state, phi))
        self.carries: dict[tuple[Shadow, State], Carry] = {}
        self.known: ChainMap[tuple[Shadow, State], Op] = ChainMap()  # with a map for each open loop

    def shadow_of(self, shadow: Shadow, state: State) -> Op:
        web = shadow.web
        if state in web.phis:
            return self.carries[shadow, state].current
        if state in web.finals:
            return self.carries[shadow, web.finals[state]].final
        if (shadow, state) not in self.known:
            if choice := web.choices.get(state):
                arms = (self.shadow_of(shadow, arm) for arm in (choice.if_set, choice.if_clear))
                self.known[shadow, state] = self.b.select(self[choice.condition], *arms)
            else:
                self.known[shadow, state] = shadow.compute(self, state, initial=False)
        return self.known[shadow, state]

    def loop(self, loop: Loop) -> None:
        new = self.blank_copy(loop)
        for shadow, state, phi in self.phis[loop]:
            outermost = loop is shadow.web.region
            init = shadow.compute(self, phi.init, initial=True) if outermost else self.shadow_of(shadow, phi.init)
            self.carries[shadow, state] = self.b.carry(new, init, shadow.type, shadow.name)
        self.known = self.known.new_child()
        with self.copy_loop(loop, new):
            self.block(loop.body)
            for shadow, state, phi in self.phis[loop]:
                self.b.set_next(self.carries[shadow, state], self.shadow_of(shadow, phi.next))
        self.known = self.known.parents
