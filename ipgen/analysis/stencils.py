"""Finds the reads of an innermost loop that are points of one stencil: the same element, some iterations apart."""

from collections import defaultdict
from dataclasses import dataclass, field
from fractions import Fraction

from ipgen.analysis.affine import Affine, Nest, Site
from ipgen.analysis.polynomial import Poly
from ipgen.ir.nodes import Loop

Row = tuple[int, ...]  # iterations of each outer loop, by which a point leads the stencil's first

_MAX_REACH = 8  # iterations of any one loop


@dataclass
class Stencil:
    """`nest` moves it, and has the same inner bounds throughout. Each read in `rows` has its lead in the last loop."""

    nest: Nest
    rows: dict[Row, dict[Site, int]] = field(default_factory=lambda: defaultdict(dict))

    @property
    def columns(self) -> range:
        leads = [lead for row in self.rows.values() for lead in row.values()]
        return range(min(leads), max(leads) + 1)

    @property
    def is_stationary(self) -> bool:
        """Whether it has one row, which each iteration of the outer loop reads again."""
        return all(self.nest[0].index not in site.offset.atoms for row in self.rows.values() for site in row)

    @property
    def is_within_array(self) -> bool:
        """Whether its bounding box is, too: each row has all its columns, or rows and columns have their own axes."""
        if not all(map(self._keeps_to_one_row, self.rows.values())):
            return False
        columns = self.columns
        if all((min(row.values()), max(row.values())) == (columns[0], columns[-1]) for row in self.rows.values()):
            return True
        index = self.nest[-1].index
        aligned = [self._aligned(site, lead) for row in self.rows.values() for site, lead in row.items()]
        along_last_axis = all(index not in axis.atoms for axes in aligned for axis in axes[:-1])
        return along_last_axis and len({axes[-1] for axes in aligned}) == 1

    def _keeps_to_one_row(self, row: dict[Site, int]) -> bool:
        """Whether its reads line up axis by axis, as the dependence test will take them to.

        In an array of fixed shape, the end of one row and the start of the next are neighbours only by their offsets.
        """
        return len({self._aligned(site, lead) for site, lead in row.items()}) == 1

    def _aligned(self, site: Site, lead: int) -> tuple[Poly, ...]:
        """Where its row is in the column of the stencil's first read."""
        index = self.nest[-1].index
        return tuple(axis.substitute({index: Poly.of(index) - lead}) for axis in site.axes)


def find_stencils(affine: Affine, reads: list[Site], nest: Nest) -> list[Stencil]:
    """Those that read a row more than once. The reads are of one array, in the last loop of `nest`."""
    stencils: list[tuple[Site, Stencil]] = []
    for site in reads:
        for first, stencil in stencils:
            if first.size == site.size and (lead := _lead(affine, first, site, nest)):
                stencil.rows[lead[:-1]][site] = lead[-1]
                break
        else:
            if lead := _lead(affine, site, site, nest):
                stencils.append((site, Stencil(nest)))
                stencils[-1][1].rows[lead[:-1]][site] = 0
    return [stencil for _, stencil in stencils if len(stencil.rows) > 1 or stencil.is_stationary]


def _lead(affine: Affine, first: Site, site: Site, nest: Nest) -> Row | None:
    """How many iterations of each loop it takes `first` to get to where `site` is."""
    apart, lead = site.offset - first.offset, []
    for loop in nest:
        slope = _slope(affine, first, loop, nest[0])
        may_rest = nest == (loop, nest[-1])  # a stationary row, in the outer of two loops
        if slope is None or not (slope.terms or may_rest) or slope != _slope(affine, site, loop, nest[0]):
            return None
        term = max(slope.terms, key=len, default=())
        lead.append(round(Fraction(apart.terms.get(term, 0), slope.terms[term])) if slope.terms else 0)
        apart -= slope * lead[-1]
    return tuple(lead) if apart.constant == 0 and max(map(abs, lead)) <= _MAX_REACH else None


def _slope(affine: Affine, site: Site, loop: Loop, outermost: Loop) -> Poly | None:
    """None unless the offset depends on nothing in the nest but its indices, each in proportion."""
    parts = site.offset.split(loop.index)
    others = site.offset.atoms - {each.index for each in site.nest}
    if not parts or site.wrap_bits or any(affine.varies(x, outermost) for x in (parts[0], *others)):
        return None
    return parts[0]
