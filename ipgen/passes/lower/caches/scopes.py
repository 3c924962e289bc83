"""Chooses the nests that get a cache, and the accesses that go through it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod

from ipgen.analysis.affine import Affine, Site
from ipgen.analysis.dependence import MAX_PAIRS, feeds, may_overlap
from ipgen.analysis.patterns import Patterns, drain_in
from ipgen.analysis.round_trips import recurrent_loads
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Block, Function, Kind, Loop, Op, Parallel, loops_in, operations, walk
from ipgen.passes.base import Context
from ipgen.passes.lower.addresses import array_of
from ipgen.passes.lower.caches.cells import Cells
from ipgen.passes.lower.caches.ports import Port, assign_ports

_LONG_RUN = 16  # round trips. A loop that is sure to take so long loses little by a fence before it
_FEW_FENCES = 4  # in a launch, which are not worth a cache
_DEEP = 4  # loops round a fence, which can then hardly all be long
_MOST_PORTS = 16
_RAMS_PER_PORT = 16  # of the part's. A port takes about half as many


@dataclass(eq=False)
class Scope:
    """`sites` are the accesses that go through the cache, in program order. They include every store to its arrays."""

    loop: Loop
    sites: list[Site]
    patterns: Patterns
    process: object  # scopes of one process run in turn

    @cached_property
    def arrays(self) -> list[Global]:
        """Several if they may overlap. The first one's pointer then serves all."""
        return list(dict.fromkeys(map(array_of, sorted(self.sites, key=lambda site: not site.writes))))

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.sites, self.patterns.links[self.arrays[0]].word_bytes)

    @cached_property
    def writes(self) -> bool:
        return any(site.writes for site in self.sites)

    @cached_property
    def ports(self) -> dict[Op, list[Port]]:
        recurrent = recurrent_loads(self.loop, {site.op for site in self.sites if self.writes})
        return assign_ports(self.loop, [site for site in self.sites if not site.writes], self.cells, recurrent)


def fenced_scopes(function: Function, context: Context, *, any_ports: bool = False) -> list[Scope]:
    if not any(op.kind is Kind.DRAIN for op in operations(function.body)):
        return []
    patterns = Patterns(function, context.links)

    def outermost(block: Block, arrays: list[Global], process: object) -> Iterator[Scope]:
        """The cache then stays warm."""
        for loop, own in _outermost_loops(block, process):
            if any(_waits_often(inner, arrays, patterns) for inner in loops_in([loop])):
                scope = _scope(loop, arrays, patterns, own)
                if scope and _is_granted(scope, context, any_ports=any_ports):
                    yield scope
                else:
                    yield from outermost(loop.body, arrays, own)
            else:
                for array in (array for inner in loops_in([loop]) for array in _fenced(inner, arrays)):
                    context.uncached.setdefault(
                        array, f"if the waits are close together, give `{array.name}` a `Cache`"
                    )

    arrays = [array for array in function.parameters if isinstance(array, Global)]
    alias_classes = [arrays] if function.may_alias else [[array] for array in arrays]
    return [scope for members in alias_classes for scope in outermost(function.body, members, None)]


def _fenced(loop: Loop, arrays: list[Global]) -> list[Global]:
    """Those that have a fence in the loop's own body."""
    return [op.array for op in loop.body if isinstance(op, Op) and op.kind is Kind.DRAIN and op.attr in arrays]


def _waits_often(loop: Loop, arrays: list[Global], patterns: Patterns) -> bool:
    """Whether the loop has a fence, and probably only a short way to go from one to the next. The user knows better."""
    fenced, nest = _fenced(loop, arrays), patterns.affine.nests[loop.index]
    if any(array.cache_entries for array in fenced):
        return True
    if not fenced or prod(each.most_trips for each in nest) <= _FEW_FENCES:
        return False
    if loop.trips is None and any(op.kind is Kind.LOAD and op.access.stale_in for op in operations(loop.body)):
        return False  # strips, which are as long as they can be
    long = _LONG_RUN * patterns.links[fenced[0]].latency
    inner = (node for node in loop.body if isinstance(node, Loop))
    return len(nest) >= _DEEP or all(_is_short(each, loop, long, patterns.affine) for each in inner)


def _is_short(loop: Loop, fenced: Loop, long: int, affine: Affine) -> bool:
    """A row may be, and so may a nest of two loops that grows or shrinks from one fence to the next."""
    if loop.innermost:
        return not (loop.counted and loop.trips and loop.trips.type.lo > long)
    inner = [node for node in loop.body if isinstance(node, Loop)]
    varies = any(each.trips and affine.varies(each.trips, fenced) for each in (loop, *inner))
    return varies and all(each.innermost for each in inner)


def _scope(loop: Loop, arrays: list[Global], patterns: Patterns, process: object) -> Scope | None:
    """None if no read needs a write of the nest, or if something else may use the arrays meanwhile."""
    affine, ops = patterns.affine, list(operations(loop.body))
    sites = [affine.sites[op] for op in ops if op.kind in (Kind.LOAD, Kind.STORE) and op.array in arrays]
    stores = [site for site in sites if site.writes]
    if len(stores) * len(sites) > MAX_PAIRS:
        return None
    sites = [site for site in sites if site.writes or any(feeds(affine, store, site, loop) for store in stores)]
    cached = {site.op for site in sites}
    parallels = (node for node in walk(loop.body) if isinstance(node, Parallel))
    shared = any(not cached.isdisjoint(operations([parallel])) for parallel in parallels)
    handed_over = any(op.kind is Kind.FENCE and op.attr in arrays for op in ops)
    return None if shared or handed_over or len(sites) == len(stores) else Scope(loop, sites, patterns, process)


def _is_granted(scope: Scope, context: Context, *, any_ports: bool = False) -> bool:
    if remedy := _obstacle(scope, context) or (None if any_ports else _excess_of_ports(scope, context)):
        context.uncached.update(dict.fromkeys(scope.arrays, remedy))
    return not remedy


def _obstacle(scope: Scope, context: Context) -> str | None:
    """What the user could change to get the scope its cache, unless it can have one."""
    name = scope.arrays[0].name
    if context.target.goal == "area":
        return f'build with optimize="balanced", which gives `{name}` a cache'
    if refused := next((array for array in scope.arrays if array.cache_entries == 0), None):
        return f"allow `{refused.name}` a cache"
    # Offsets from one pointer can reach only the arrays behind its port.
    if len({context.links[array].location for array in scope.arrays}) > 1:
        return "drop may_alias, or put the arrays in one memory, so that they can have a cache"
    loops = (loop for site in scope.sites for loop in site.nest[site.nest.index(scope.loop) :])
    # Lanes take turns at a cache. That beats a fence in each iteration, but not one for each row.
    lanes = (loop for loop in loops if loop.unroll > 1 and not _fenced(loop, scope.arrays))
    if scope.writes and (unrolled := next(lanes, None)):
        return f"do not unroll the loop on line {unrolled.span.line}, since a cache of `{name}` takes one write a cycle"
    return None


def _excess_of_ports(scope: Scope, context: Context) -> str | None:
    name, ports = scope.arrays[0].name, len({port for ports in scope.ports.values() for port in ports})
    if ports > _MOST_PORTS:
        return f"make fewer reads of `{name}` in an iteration: a cache can serve {_MOST_PORTS}, and not {ports}"
    affordable = max(context.target.part.room.block_rams // _RAMS_PER_PORT, 1)
    if ports > affordable and not any(array.cache_entries for array in scope.arrays):
        return f"annotate `{name}` with a `Cache`, which with {ports} ports would take much of the part's RAM"
    return None


def read_only_scopes(function: Function, context: Context) -> list[Scope]:
    nests = list(_outermost_loops(function.body, None))
    if not any(op.kind is Kind.LOAD for loop, _ in nests for op in operations(loop.body)):
        return []
    patterns = Patterns(function, context.links)
    scopes = []
    while nests:
        loop, process = nests.pop(0)
        if any(isinstance(node, Parallel) for node in walk(loop.body)):
            nests += _outermost_loops(loop.body, process)
            continue
        recurrent = recurrent_loads(loop)
        loads = [op for op in operations(loop.body) if op.kind is Kind.LOAD]
        for array in dict.fromkeys(op.array for op in loads):
            sites = [patterns.affine.sites[op] for op in loads if op.array is array]
            sites = [
                site for site in sites if array.cache_entries or (site.op in recurrent and _may_hit(site, patterns))
            ]
            scope = Scope(loop, sites, patterns, process)
            if sites and _stays_fresh(scope) and _is_granted(scope, context):
                scopes.append(scope)
    return scopes


def _may_hit(site: Site, patterns: Patterns) -> bool:
    """Not if it makes one pass upwards, and no length allows a miss to read ahead."""
    return len(site.nest) > 1 or has_length(array_of(site)) or (patterns.mean_stride(site) or 0) <= 0


def has_length(array: Global) -> bool:
    return bool(array.shape) and None not in array.shape


def _stays_fresh(scope: Scope) -> bool:
    """Whether no read needs a write of the nest. One that does has a fence in it, unless it may be stale."""
    [array], may_alias = scope.arrays, scope.patterns.may_alias
    stores = (op for op in operations(scope.loop.body) if op.kind in (Kind.STORE, Kind.WRITE))
    written = any(may_overlap(op.array, array, may_alias) for op in stores)
    stale = any(site.op.access.stale_in for site in scope.sites)
    return not drain_in(scope.loop.body, array, may_alias) and not (written and stale)


def _outermost_loops(block: Block, process: object) -> Iterator[tuple[Loop, object]]:
    for node in block:
        if isinstance(node, Loop):
            yield node, process
        elif isinstance(node, Parallel):
            for side in (node.ahead, node.body):
                yield from _outermost_loops(side, id(side))
