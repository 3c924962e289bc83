"""Caching: a read that would wait a round trip to memory goes through a cache.

A cache serves one array for one run of a loop nest, its scope. In there it keeps the order of the array's reads and
writes by itself, so the fences go:

    for k in keys: drain a; a[k] += 1    ->    drain a; for k in keys: request c, k; write c, k, reply c + 1; drain c

`scopes.py` chooses the nests, `commoning.py` spares them some reads, `cells.py` and `ports.py` share out the rest, and
`lowering.py` rewrites the accesses.
"""

from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.lower.caches.commoning import common_reads
from ipgen.passes.lower.caches.lowering import lower_scopes
from ipgen.passes.lower.caches.scopes import fenced_scopes, read_only_scopes
from ipgen.passes.scalar.cleanup import clean_up


@compiler_pass(Level.UNITS, without=(Kind.PEEK,))
def cache_updates(function: Function, context: Context) -> Function:
    """For arrays that are fenced in an innermost loop, or once for each run of a short nest."""
    commoned = common_reads(function, fenced_scopes(function, context, any_ports=True))
    if commoned is not function:
        clean_up(commoned)
    return lower_scopes(commoned, context, fenced_scopes(commoned, context))


@compiler_pass(Level.UNITS, without=(Kind.PEEK,))
def cache_lookups(function: Function, context: Context) -> Function:
    """For reads that need no write of their nest, and lie on a recurrence or have a `Cache` of the user's."""
    return lower_scopes(function, context, read_only_scopes(function, context))
