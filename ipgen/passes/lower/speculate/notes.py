"""Says of each access whether it bursts, for the report. That is settled here, while each still stands once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from math import ceil

from ipgen.analysis.affine import Site
from ipgen.analysis.patterns import Patterns
from ipgen.ir.nodes import Kind, Op
from ipgen.passes.lower.addresses import alignment_of, array_of, clusters, placement
from ipgen.report import AccessReport


def note_accesses(
    patterns: Patterns, refusals: Mapping[Op, str], assertions: Mapping[Op, str]
) -> Iterator[AccessReport]:
    """`refusals` has the reads that are not fetched ahead, and `assertions` what would change that for some."""
    sites = [site for site in patterns.affine.sites.values() if site.op.kind in (Kind.LOAD, Kind.STORE)]
    reasons: dict[Op, str | None] = dict(refusals)
    groups: dict[object, list[Site]] = defaultdict(list)
    for site in sites:
        if site.writes:
            groups[site.nest, site.place, site.offset.variable].append(site)
    for group in groups.values():
        for cluster in clusters(group, 0):
            reasons.update(dict.fromkeys((site.op for site in cluster), _why_no_bursts(patterns, cluster)))
    for site in sites:
        reason = reasons.get(site.op)
        if (assertion := assertions.get(site.op)) and reason:
            reason = f"reading ahead might pass the end of `{site.place.name}`: add `{assertion}`"
        direction = "write" if site.writes else "read"
        yield AccessReport(site.op.span, site.place.name, direction, not reason, reason, assertion=assertion)


def _why_no_bursts(patterns: Patterns, stores: list[Site]) -> str | None:
    """A writer joins whatever writes turn out to be neighbours, so they need not move evenly."""
    first = patterns.with_packed_rows(stores[0])
    if pace := patterns.mean_stride(first):
        return patterns.too_sparse(array_of(first), ceil(abs(pace)), placement(stores)[1], alignment_of(stores))
    if patterns.appends(first):
        return None
    reason = str(patterns.stride(first))
    return reason if pace == 0 or not first.nest else f"{reason}, so only writes that happen to be neighbours join"
