"""Gives each read of a scope a port. Reads that no iteration makes together share one, even in a flattened nest."""

from collections import defaultdict
from collections.abc import Container
from typing import NamedTuple

from ipgen.analysis.affine import Site
from ipgen.analysis.guards import exclusive, literals
from ipgen.ir.nodes import Loop, Node, Op
from ipgen.passes.lower.caches.cells import Cells


class Port(NamedTuple):
    size: int
    recurrent: bool  # it will have to wait for each miss, so other reads are better off with another
    number: int


def assign_ports(scope: Loop, reads: list[Site], cells: Cells, recurrent: Container[Op]) -> dict[Op, list[Port]]:
    """A port for each cell of each read."""
    phases = _phases(scope, ())
    users: dict[Port, list[Op]] = defaultdict(list)
    ports: dict[Op, list[Port]] = {}

    def can_share(a: Op, b: Op) -> bool:
        for (loop, phase), (other_loop, other_phase) in zip(phases[a], phases[b], strict=False):
            if loop is other_loop and phase != other_phase:
                return True
        return phases[a] == phases[b] and a not in recurrent and exclusive(literals(a.guard), literals(b.guard))

    for site in reads:
        for _, size in cells.of(site):
            port = Port(size, site.op in recurrent, 0)
            while not all(can_share(site.op, other) for other in users[port]):
                port = port._replace(number=port.number + 1)
            users[port].append(site.op)
            ports.setdefault(site.op, []).append(port)
    return ports


def _phases(loop: Loop, path: tuple[tuple[Loop, int], ...]) -> dict[Node, tuple[tuple[Loop, int], ...]]:
    """For each node, the phase that it has in each loop round it: see `flatten.py`."""
    found: dict[Node, tuple[tuple[Loop, int], ...]] = {}
    last, phase = sum(isinstance(node, Loop) for node in loop.body) - 1, 0
    for node in loop.body:
        found[node] = (*path, (loop, min(phase, last)))
        if isinstance(node, Loop):
            found |= _phases(node, found[node])
            phase += 1
    return found
