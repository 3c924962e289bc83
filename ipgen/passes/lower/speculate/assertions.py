"""Names the `assert` that would let a read be made ahead. A length has a register only if the source uses it."""

from collections.abc import Iterable, Iterator

from ipgen.analysis.affine import Site
from ipgen.analysis.cursors import Cursor
from ipgen.analysis.dependence import by_place
from ipgen.analysis.patterns import Patterns
from ipgen.analysis.polynomial import Poly
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Function, Op, Scalar
from ipgen.passes.lower.addresses import array_of
from ipgen.passes.lower.speculate.strided import strided_sweeps


def row_test(site: Site) -> str:
    """What would make sure of the guess at the length of an access's last axis."""
    return f"{site.place.name}.shape[{len(site.subscripts) - 2}] == {site.row}"


class Assertions:
    def __init__(self, function: Function, patterns: Patterns) -> None:
        self.patterns = patterns
        self.affine = patterns.affine
        self.names: dict[Op, str] = {}  # of the inputs, as the source spells them
        for parameter in function.parameters:
            if isinstance(parameter, Scalar):
                self.names[parameter.value] = parameter.name
                continue
            for axis, extent in enumerate(parameter.shape):
                if extent is not None:
                    self.names[extent] = f"{parameter.name}.shape[{axis}]" if axis else f"len({parameter.name})"

    def for_reads(self, refused: Iterable[Op], cursors: list[Cursor]) -> dict[Op, str]:
        """One assertion for each array, which covers all of its reads that lack only its shape."""
        sites = [self.patterns.with_packed_rows(self.affine.sites[op]) for op in refused]
        lengths: dict[Site, Poly | None] = {site: self._length_for(site) for site in self._held_back(sites)}
        for cursor in (cursor for cursor in cursors if not cursor.bounded):
            ends = [end + 1 for end in cursor.ends] if cursor.direction > 0 and not cursor.row else []
            lengths |= {read.site: ends[0] if len(ends) == 1 else None for read in cursor.reads}
        found: dict[Op, str] = {}
        for own in by_place(lengths).values():
            array = array_of(own[0])
            tests = [] if all(array.shape) else [self._length_test(array, [lengths[site] for site in own])]
            tests += {row_test(site): None for site in own if site.row}
            found |= {site.op: f"assert {' and '.join(tests)}" for site in own}
        return found

    def _held_back(self, sites: list[Site]) -> Iterator[Site]:
        unknown = [site for site in sites if site.row or not all(array_of(site).shape)]
        for plan in strided_sweeps(self.patterns, unknown):
            yield from plan.sites
        for site in sites:
            loop = site.nest[-1] if site.nest else None
            fixed = loop and not self.affine.varies(site.offset, loop) and self.affine.varies(site.op.guard, loop)
            if loop and fixed and not all(array_of(site).shape) and not self.patterns.drain_in(loop, array_of(site)):
                yield site

    def _length_for(self, site: Site) -> Poly | None:
        """The length that the first axis needs, if the read were made in every iteration."""
        highest = site.subscripts[0]
        for loop in reversed(site.nest):
            parts = self.affine.slope(highest, loop)
            if parts is None or (parts[0].terms and loop.trips is None):
                return None
            if loop.trips is not None and parts[0].terms:
                rises = all(coefficient > 0 for coefficient in parts[0].terms.values())
                highest = parts[1] + parts[0] * (self.affine.residue(loop.trips) - 1) if rises else parts[1]
        return highest + 1

    def _length_test(self, array: Global, lengths: list[Poly | None]) -> str:
        known = [length for length in lengths if length is not None and length.atoms <= self.names.keys()]
        if len(known) < len(lengths) or len({length.variable for length in known}) > 1:
            return f"len({array.name}) > 0"
        return f"len({array.name}) >= {self._spell(max(known, key=lambda length: length.offset))}"

    def _spell(self, poly: Poly) -> str:
        text = ""
        for monomial, coefficient in sorted(poly.terms.items(), key=lambda term: (term[1] < 0, not term[0])):
            factors = [str(abs(coefficient))] * (abs(coefficient) != 1 or not monomial)
            factors += (self.names[atom] for atom in monomial)
            text += f" {'-' if coefficient < 0 else '+'} {' * '.join(factors)}"
        return text.removeprefix(" + ").strip() or "0"
