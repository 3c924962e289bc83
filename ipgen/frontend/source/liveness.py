"""Which variables a function has, and which of them each loop must carry."""

from __future__ import annotations

import ast
import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ipgen.frontend.source.definitions import Definition

Names = frozenset[str]
_FUNCTIONS = (ast.FunctionDef, ast.Lambda)


@dataclass(frozen=True)
class LoopVariables:
    assigned: Names
    carried: Names  # assigned, and perhaps needed as they were at the start of an iteration
    escaping: Names  # assigned, and perhaps read after the loop
    only_updated: Names = frozenset()  # assigned by nothing but operators such as `+=`

    def keeping(self, names: Names) -> LoopVariables:
        """With these live throughout."""
        live = self.assigned & names
        return replace(self, carried=self.carried | live, escaping=self.escaping | live)

    def without(self, names: Iterable[str]) -> LoopVariables:
        gone = Names(names)
        return LoopVariables(self.assigned - gone, self.carried - gone, self.escaping - gone)


class Variables:
    """The result of a backward liveness analysis of one function."""

    def __init__(self, definition: Definition) -> None:
        body = definition.body if isinstance(definition.body, list) else [definition.body]
        parameters = [node.arg for node in ast.iter_child_nodes(definition.args) if isinstance(node, ast.arg)]
        own = list(_own_nodes(body))
        self.outer = Names(name for node in own if isinstance(node, ast.Nonlocal) for name in node.names)
        self.local: Names = _assigned(body).union(parameters) - self.outer
        self.free = Names().union(*map(_read, body)) - self.local
        self.yields = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own)
        self.loops: dict[ast.AST, LoopVariables] = {}
        nested = [node for part in body for node in ast.walk(part) if isinstance(node, _FUNCTIONS)]
        self._captured = Names().union(*(_read(node) - variables_of(node).local for node in nested))
        self.shared = self.local & Names().union(*(variables_of(node).outer for node in nested))  # by `nonlocal`
        self.sources = _sources(body, own, self.outer.union(parameters, self.shared))
        self._exposed: dict[ast.AST, Names] = {}
        if isinstance(definition.body, list):
            self._block(definition.body, Names(), Names(), Names(), record=True)

    def _block(self, block: Sequence[ast.stmt], live: Names, broken: Names, continued: Names, record: bool) -> Names:
        """What is live before `block`, given what is live after it, after a `break` and after a `continue`."""
        for node in reversed(block):
            match node:
                case ast.If():
                    live = _read(node.test).union(
                        self._block(node.body, live, broken, continued, record),
                        self._block(node.orelse, live, broken, continued, record),
                    )
                case ast.Match():
                    last = node.cases[-1]
                    total = isinstance(last.pattern, ast.MatchAs) and not last.pattern.pattern and not last.guard
                    live = _read(node.subject).union(
                        () if total else live,
                        *(self._case(case, live, broken, continued, record) for case in node.cases),
                    )
                case ast.For() | ast.While():
                    live = self._loop(node, live, self._block(node.orelse, live, broken, continued, record), record)
                case ast.Break():
                    live = broken
                case ast.Continue():
                    live = continued
                case ast.Return():
                    live = _read(node)
                case ast.Assign():
                    live = live - _assigned(node.targets) | _read(node)
                case ast.AnnAssign(value=ast.expr()):
                    live = live - _assigned([node.target]) | _read(node)
                case ast.AugAssign(target=ast.Name(id=name)):
                    live = live | {name} | _read(node)
                case _:
                    live = live | _read(node)
        return live

    def _case(self, case: ast.match_case, live: Names, broken: Names, continued: Names, record: bool) -> Names:
        inside = self._block(case.body, live, broken, continued, record).union(_read(case.guard) if case.guard else ())
        return inside - _assigned([case.pattern]) | _read(case.pattern)

    def _loop(self, node: ast.For | ast.While, after: Names, exhausted: Names, record: bool) -> Names:
        counted = isinstance(node, ast.For)
        header = node.iter if counted else node.test
        if node not in self._exposed:
            first = self._block(node.body, Names(), Names(), Names(), record=False)
            self._exposed[node] = (
                first - _assigned([node.target]) | _read(node.target) if counted else first | _read(header)
            )
        head = self._exposed[node] | after | exhausted
        if record:
            assigned = _assigned([node.target if counted else header, *node.body])
            first = self._block(node.body, head, after, head, record=True)
            needed = first - _assigned([node.target]) if counted else first | exhausted
            lazy = (part for part in ast.walk(header) if isinstance(part, ast.GeneratorExp))
            needed = needed.union(*map(_read, lazy))  # which reads them between iterations
            self.loops[node] = LoopVariables(
                assigned,
                assigned & (needed | self._exposed[node] | self._captured),
                assigned & (after | exhausted | self._captured),
                _only_updated(node),
            )
        return head | _read(header)


@functools.lru_cache(maxsize=1024)
def variables_of(definition: Definition) -> Variables:
    return Variables(definition)


def _read(node: ast.AST) -> Names:
    return Names(part.id for part in ast.walk(node) if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load))


def _own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """All but those of nested functions."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        pending.extend(() if isinstance(node, _FUNCTIONS) else ast.iter_child_nodes(node))


def _only_updated(loop: ast.stmt) -> Names:
    updates = [part.target for part in ast.walk(loop) if isinstance(part, ast.AugAssign)]
    updated = Counter(target.id for target in updates if isinstance(target, ast.Name))
    return Names(name for name, count in Counter(_bindings([loop])).items() if count == updated[name])


def _sources(body: Sequence[ast.AST], own: Sequence[ast.AST], others: Names) -> dict[str, list[ast.expr]]:
    """What is assigned to each variable that only `x = ...` and operators such as `+=` bind, apart from `others`."""
    sources: dict[str, list[ast.expr]] = {}
    unseen = Counter(_bindings(list(body)))
    for node in own:
        match node:
            case ast.AugAssign(target=ast.Name(id=name)):
                unseen[name] -= 1
            case ast.Assign(targets=targets, value=value):
                for name in (target.id for target in targets if isinstance(target, ast.Name)):
                    unseen[name] -= 1
                    sources.setdefault(name, []).append(value)
    return {name: values for name, values in sources.items() if not unseen[name] and name not in others}


def _assigned(nodes: Sequence[ast.AST]) -> Names:
    return Names(_bindings(list(nodes)))


def _bindings(pending: list[ast.AST]) -> Iterator[str]:
    while pending:
        match node := pending.pop():
            case ast.Name(ctx=ast.Store()):
                yield node.id
            case ast.FunctionDef():
                yield node.name
            case ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
                yield name
                pending.extend(ast.iter_child_nodes(node))
            case ast.comprehension():
                pending += node.ifs
            case ast.Lambda():
                pass
            case _:
                pending.extend(ast.iter_child_nodes(node))
