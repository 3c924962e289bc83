"""Says of each cached access whether it bursts, for the report."""

from dataclasses import replace
from math import ceil

from ipgen.analysis.affine import Site
from ipgen.passes.base import Context
from ipgen.passes.lower.addresses import alignment_of, array_of
from ipgen.passes.lower.caches.scopes import Scope
from ipgen.report import AccessReport


def note_cached(context: Context, scope: Scope) -> None:
    """What an earlier pass has said of them stands: that is why they are no streams."""
    for site in scope.sites:
        reason, direction = _why_no_bursts(scope, site), "write" if site.writes else "read"
        which = site.op.span, site.place.name, direction
        earlier = [at for at, old in enumerate(context.accesses) if (old.span, old.array, old.direction) == which]
        for at in earlier:
            context.accesses[at] = replace(context.accesses[at], cached=True)
        if not earlier:
            context.accesses.append(AccessReport(*which, not reason, reason, cached=True))


def _why_no_bursts(scope: Scope, site: Site) -> str | None:
    patterns = scope.patterns
    pace = patterns.mean_stride(site)
    if pace:
        return patterns.too_sparse(array_of(site), ceil(abs(pace)), site.size, alignment_of([site]))
    return f"{patterns.stride(site)}, so only {'writes' if site.writes else 'misses'} that happen to be neighbours join"
