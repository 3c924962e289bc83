"""Sorts reads into those that one sweep could serve."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from ipgen.analysis.affine import Site
from ipgen.analysis.patterns import Patterns
from ipgen.analysis.polynomial import Poly
from ipgen.ir.nodes import Loop


def moving_together(
    patterns: Patterns, reads: Iterable[Site], suits: Callable[[Patterns, Site, int], bool]
) -> list[tuple[int, list[Site]]]:
    """Each group keeps constant distances in one loop and one array, and comes with its stride."""
    groups: dict[tuple[Loop, object, Poly, int], list[Site]] = defaultdict(list)
    for site in reads:
        stride = patterns.stride(site)
        if isinstance(stride, int) and suits(patterns, site, stride):
            groups[site.nest[-1], site.place, site.offset.variable, stride].append(site)
    return [(stride, sites) for (*_, stride), sites in groups.items()]
