"""Gives each contraction an array of lanes, where reuse lets that outrun the lanes of its inner loop alone."""

from collections.abc import Iterator
from math import prod

from ipgen.analysis.affine import Affine
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Loop, loops_in
from ipgen.ir.rewriter import Rewriter
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.memory.scalar_replace import scalar_replace
from ipgen.passes.scalar.cleanup import clean_up
from ipgen.passes.widen.area import Areas, times
from ipgen.passes.widen.blocks import Blocks
from ipgen.passes.widen.contraction import contractions
from ipgen.passes.widen.limits import Limits
from ipgen.passes.widen.reorder import Reorderer, may_distribute, may_sink
from ipgen.passes.widen.shapes import Candidate, Shape, choose_shape
from ipgen.report import WideningReport

_FOR_NESTS = 0.8  # of the spare room, if there are other loops to widen
_FEWEST_ITERATIONS = 1024  # below which a nest is over before its tiles have paid


@compiler_pass(Level.LOOPS)
def widen_nests(function: Function, context: Context) -> Function:
    """A nest is reordered only if it then gets its array."""
    if not context.widens or not context.reorders or function.max_operators:
        return function
    affine, loops = Affine(function.body), list(loops_in(function.body))
    sunk = [loop for loop in loops if may_sink(affine, loop, function.may_alias)]
    distributed = [loop for loop in loops if may_distribute(affine, loop, function.may_alias)]
    while True:
        trial = function
        if sunk or distributed:
            trial = Reorderer(function, sunk, distributed).function(function)
            clean_up(trial)
            trial = scalar_replace(trial, context)
        blocker = _Blocker(trial, context)
        nests = [shape.nest.contraction for shape in blocker.shapes.values()]
        inner = {nest.inner.span for nest in nests}
        axes = {axis.span for nest in nests for axis in nest.axes}
        worth_sinking = [loop for loop in sunk if loop.span in inner]
        worth_distributing = [loop for loop in distributed if loop.span in axes]
        if worth_sinking == sunk and worth_distributing == distributed:
            return blocker.function(trial) if nests else function
        sunk, distributed = worth_sinking, worth_distributing


class _Blocker(Rewriter):
    def __init__(self, function: Function, context: Context) -> None:
        super().__init__(function.span)
        self.allowance, self.limits, self.areas = context.allowance, Limits(function, context), Areas(function, context)
        innermost = [loop for loop in loops_in(function.body) if loop.innermost]
        offers = {loop: nests for loop in innermost if (nests := list(self._nests(loop)))}
        fraction = 1 if len(offers) == len(innermost) else _FOR_NESTS
        self.spare = times(self.areas.share(), fraction / max(len(offers), 1))
        shapes = (self._best(loop, nests) for loop, nests in offers.items())
        self.shapes = {shape.nest.contraction.outer[0]: shape for shape in shapes if shape}

    def _nests(self, inner: Loop) -> Iterator[Candidate]:
        for contraction in contractions(self.limits.patterns, inner):
            if prod(loop.most_trips for loop in (*contraction.axes, inner)) >= _FEWEST_ITERATIONS:
                yield Candidate(contraction, self.limits.patterns, self.areas)

    def _best(self, inner: Loop, nests: list[Candidate]) -> Shape | None:
        """Lanes in the inner loop cost less, so one axis must beat them by far."""
        plain = self.limits.of(inner).lanes
        shapes = filter(None, (choose_shape(nest, self.spare) for nest in nests))
        better = (shape for shape in shapes if plain == 1 or shape.rate > plain * (1 if shape.counts[1:] else 2))
        return max(better, key=lambda shape: shape.rate, default=None)

    def loop(self, loop: Loop) -> None:
        if not (shape := self.shapes.get(loop)):
            return super().loop(loop)
        nest, blocks = shape.nest.contraction, Blocks(self, self.limits.affine, shape)
        blocks.emit()
        self.allowance.add_tiles(blocks.storage)
        self.allowance.spent += shape.area
        report = WideningReport(
            loop.span,
            shape.total,
            shape.limit(self.spare),
            inner=tuple(each.span for each in (*nest.outer[1:], nest.inner)),
            array=shape.counts,
            block=tuple(map(shape.extent, (*nest.axes, nest.inner))),
            staged=tuple(dict.fromkeys(feed.sites[0].place.name for feed in nest.feeds)),
        )
        self.allowance.chosen.append(report)
