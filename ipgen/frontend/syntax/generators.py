"""Loops over generators. The generator is inlined, and the loop's body is traced at each `yield`.

    for x in evens(n): total += x      ->      for i in range(0, n, 2): total += i

While the generator runs, the variables that the body assigns wait in cells, so the generator's own loops carry them.
A `break` or `return` in the body is a `return` from the generator, with a flag for the code after it.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ipgen.frontend.branches.if_conversion import VALUE, branch, truth
from ipgen.frontend.loops.iterations import end_loop, iterate_once
from ipgen.frontend.objects.iterators import Generator
from ipgen.frontend.source.liveness import LoopVariables
from ipgen.frontend.tracing import heap
from ipgen.frontend.tracing.trace import Exit, Frame, State, Trace, Unreachable, Value

_FLAGS = {ast.Break: "%broke", ast.Return: "%returned"}


class Consumer:
    """One loop over a generator."""

    def __init__(self, t: Trace, names: LoopVariables, body: Callable[[Value], None]) -> None:
        self.t, self.body, self.names = t, body, names
        self.frames = list(t.frames)
        live = names.carried | names.escaping
        self.cells = {name: heap.cell_of(t.frame, name) for name in sorted(live - t.frame.variables.shared)}
        # Loops over generators can nest in one function, so each has flags of its own.
        self.flags = {kind: heap.cell_of(t.frame, f"{flag}{len(t.copies)}") for kind, flag in _FLAGS.items()}
        self.result = heap.cell_of(t.frame, f"{VALUE}{len(t.copies)}")
        self.fixed = {
            name: value
            for name, value in t.state.variables.items()
            if name not in names.assigned and not heap.is_cell(name)
        }

    def run(self, generator: Generator, start: Callable[[Frame], Value], orelse: Callable[[], None]) -> None:
        t = self.t
        before, exits = t.state, len(t.exits)
        frame = replace(generator.start(t), consumer=self.receive)
        waiting = self._parked(t.state).variables | dict.fromkeys(self.flags.values(), False)
        t.state = replace(t.state, variables=self.fixed | waiting)
        finished = False
        with suppress(Unreachable), t.setting(copies=(*t.copies, t.serial((frame.definition, frame.caller)))):
            start(frame)
            finished = True
        t.state = self._resumed(t.state)
        taken = {kind: truth(t, t.state.variables.pop(cell)) for kind, cell in self.flags.items()}
        result = t.state.variables.pop(self.result, None)
        if not finished:
            return t.stop()

        def leave(kind: type[ast.stmt]) -> None:
            if kind is ast.Return:
                t.state = replace(t.state, variables=heap.cells_in(t.state.variables) | {VALUE: result})
            t.leave(kind)

        for kind, flag in taken.items():
            if flag.constant != 0 and not t.state.dead:
                branch(t, flag, lambda kind=kind: leave(kind), lambda: None)
        end_loop(t, before, exits, orelse)

    def receive(self, item: Value, place: ast.AST) -> None:
        """`yield item`."""
        t = self.t
        own = {name: value for name, value in t.state.variables.items() if not heap.is_cell(name)}
        consumer, exits = self.frames[-1], len(t.exits)
        suspended, carried = consumer.suspended, consumer.carried
        consumer.carried |= self.names.carried
        t.state = self._resumed(t.state)
        copies = (*t.copies, t.serial((place, t.frame.caller)))
        try:
            with t.setting(frames=list(self.frames), copies=copies, loop_depth=max(t.loop_depth - 1, 0)):
                iterate_once(t, lambda _: self.body(item), t.value(0))
        finally:
            consumer.suspended, consumer.carried = suspended, carried
        consumer.returns += any(exit.kind is ast.Return for exit in t.exits[exits:])  # it left no variables
        t.exits[exits:] = map(self._as_return, t.exits[exits:])
        t.state = replace(t.state, variables=own | self._parked(t.state).variables)

    def _as_return(self, exit: Exit) -> Exit:
        variables = self._parked(exit.state).variables | {self.flags[exit.kind]: True, VALUE: None}
        if exit.kind is ast.Return:
            variables[self.result] = exit.state.variables[VALUE]
        return Exit(ast.Return, replace(exit.state, variables=variables))

    def _parked(self, state: State) -> State:
        waiting = {cell: state.variables[name] for name, cell in self.cells.items() if name in state.variables}
        return replace(state, variables=heap.cells_in(state.variables) | waiting)

    def _resumed(self, state: State) -> State:
        variables = self.fixed | heap.cells_in(state.variables)
        variables |= {name: variables.pop(cell) for name, cell in self.cells.items() if cell in variables}
        return replace(state, variables=variables)
