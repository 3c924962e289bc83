"""Cuts accesses into cells, so that any two cells are either the same bytes or have none in common."""

from itertools import combinations
from math import gcd

from ipgen.analysis.affine import Site
from ipgen.passes.lower.addresses import alignment_of, array_of


class Cells:
    """An access is one cell, unless it could overlap another in part. All cells then have one size.

    A read that is smaller than that takes the cell round it, which lies in the same bus word.
    """

    def __init__(self, sites: list[Site], word_bytes: int) -> None:
        self.alignment = alignment_of(sites)
        self.size: int | None = None
        stores = [site for site in sites if site.writes]
        if len({site.place for site in sites}) > 1:
            # Arrays may overlap by any multiple of their alignments.
            self.size = self.alignment = alignment_of(stores)
            narrow = [site for site in sites if alignment_of([site]) < self.size]
            if narrow and (self.size > word_bytes or any(site.size > alignment_of([site]) for site in narrow)):
                self.size = self.alignment = alignment_of(sites)
        elif stores and not _are_fields(sites):
            starts = (number for site in sites for number in (site.subscripts[-1].step, site.subscripts[-1].offset))
            self.size = gcd(array_of(sites[0]).dtype.itemsize, *(site.size for site in sites), *starts)

    def of(self, site: Site) -> list[tuple[int, int]]:
        """The start of each within the access, and its size."""
        size = self.size or site.size
        return [(start, size) for start in range(0, site.size, size)]


def _are_fields(sites: list[Site]) -> bool:
    """Whether each is to a fixed part of an element, and no two different parts overlap."""
    if any(site.subscripts[-1].constant is None for site in sites):
        return False
    fields = sorted({(site.subscripts[-1].offset, site.size) for site in sites})
    return all(start + size <= later for (start, size), (later, _) in combinations(fields, 2))
