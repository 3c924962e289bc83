"""Algorithms on directed graphs, whatever their vertices are."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

_V = TypeVar("_V")


def reachable(roots: Iterable[_V], successors: Callable[[_V], Iterable[_V]]) -> set[_V]:
    """The roots, and all that lies on a path from one."""
    found: set[_V] = set()
    pending = list(roots)
    while pending:
        if (vertex := pending.pop()) not in found:
            found.add(vertex)
            pending += successors(vertex)
    return found


def spread(seeds: Iterable[object], inputs: Mapping[_V, Iterable[object]]) -> set[object]:
    """The seeds, and everything that has one of them among its inputs, however indirectly."""
    users: dict[object, list[object]] = defaultdict(list)
    for user, used in inputs.items():
        for value in used:
            users[value].append(user)
    return reachable(seeds, users.__getitem__)


def components(edges: Mapping[_V, Sequence[_V]]) -> Iterator[list[_V]]:
    """The strongly connected components, each after those that its edges lead to. This is Gabow's algorithm."""
    position: dict[_V, int] = {}  # on `open_`, or -1 once it has its component
    open_: list[_V] = []
    starts: list[int] = []  # of the runs of `open_` that are known to lie on a cycle together
    path: list[tuple[_V | None, Iterator[_V]]] = [(None, iter(edges))]
    while path:
        vertex, targets = path[-1]
        if (target := next(targets, None)) is None:
            path.pop()
            if vertex is not None and starts[-1] == position[vertex]:
                component = open_[starts.pop() :]
                del open_[position[vertex] :]
                position.update(dict.fromkeys(component, -1))
                yield component
        elif target not in position:
            position[target] = len(open_)
            starts.append(len(open_))
            open_.append(target)
            path.append((target, iter(edges.get(target, ()))))
        else:
            while 0 <= position[target] < starts[-1]:
                starts.pop()
