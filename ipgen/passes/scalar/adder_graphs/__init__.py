"""Multiple-constant and constant-matrix multiplication: products by constants become adders, shared across a block.

    45 * x + 3 * y, 15 * x + y    ->    t = (x << 4) - x + y; (t << 2) - t, t

Each constant is written in signed digits, each sum becomes a list of shifted values, and `sharing.py` builds once what
several have in common. A product stays one where a hard multiplier is cheaper, or where its latency may set an II.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ipgen.analysis.cycles import on_cycles
from ipgen.analysis.uses import count_uses
from ipgen.analysis.widths import ALL, built_widths, wrapped_widths
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Loop, Op, Parallel, walk
from ipgen.ir.rewriter import Rewriter
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.scalar.adder_graphs.graph import Node, Term, leaf, luts, tree
from ipgen.passes.scalar.adder_graphs.sharing import share
from ipgen.passes.scalar.adder_graphs.sums import Sum, SumFinder, related
from ipgen.passes.scalar.digits import FEW_DIGITS, signed_digits
from ipgen.passes.scalar.tiling import Factor, tile_product
from ipgen.targets import Dsp

# What a multiplier is worth. Parts have several times as many for each, but a design of LUTs needs registers too.
_LUTS_PER_MULTIPLIER = 40
_BEST_SHARING = 4  # times fewer LUTs than a product takes alone
_MAX_DIGITS = 64


@compiler_pass(Level.LOOPS, Level.UNITS)
def build_adder_graphs(function: Function, context: Context) -> Function:
    planner = _Planner(function, context.target.part.dsp)
    planner.search(function.body, None)
    for node in walk(function.body):
        if isinstance(node, Parallel):
            planner.search(node.ahead, None)
        if not isinstance(node, Op):
            planner.search(node.body, node if isinstance(node, Loop) else None)
    return _Emitter(function, planner.results).function(function) if planner.results else function


class _Plan(NamedTuple):
    luts: int
    results: dict[Sum, Term]


class _Planner:
    def __init__(self, function: Function, dsp: Dsp) -> None:
        results = function.outputs
        self.dsp = dsp
        self.uses = count_uses(function.body)
        self.uses.update(results)
        self.widths = wrapped_widths(function.body, results)
        self.built = built_widths(function.body, results)
        self.results: dict[Sum, Term] = {}

    def search(self, block: Sequence[object], loop: Loop | None) -> None:
        ops = [node for node in block if isinstance(node, Op)]
        for group in related(SumFinder(ops, self.uses, on_cycles(loop) if loop else ()).sums(self.widths)):
            if len(group) > 1 or group[0].products:
                self.results |= self._best(group).results

    def _best(self, group: list[Sum]) -> _Plan:
        """Products that are too dense for adders by themselves may not be so together."""
        prices = {product: self._price(product) for total in group for product, _ in total.products}
        cheap = {product for product, price in prices.items() if price <= 1}
        plausible = {product for product, price in prices.items() if price <= _BEST_SHARING}
        choices = [cheap] if cheap == plausible else [cheap, plausible]
        return min((self._plan(group, expanded) for expanded in choices), key=lambda plan: plan.luts)

    def _price(self, product: Op) -> float:
        """Its adders by themselves, as a multiple of what its multipliers are worth."""
        width, bits = self.built.get(product, ALL), product.operands[0].type.width
        digits = signed_digits(product.operands[1].integer, width)
        if len(digits) <= FEW_DIGITS:
            return 0
        adders = sum(min(bits + 1, width - shift) for _, shift in digits[1:])
        return adders / self._worth(product) if len(digits) <= _MAX_DIGITS else ALL

    def _worth(self, product: Op) -> int:
        width = self.widths.get(product, ALL)
        x, y = (Factor(min(factor.type.width, width), factor.type.signed) for factor in product.operands)
        return _LUTS_PER_MULTIPLIER * len(tile_product(x, y, width, self.dsp))

    def _plan(self, group: list[Sum], expanded: Collection[Op]) -> _Plan:
        nodes: dict[Op, Node] = {}
        shared = zip(group, share([_terms(total, expanded, nodes) for total in group]), strict=True)
        rows = {total: terms for total, terms in shared if terms}
        trees = {total: tree(terms) for total, terms in rows.items()}
        kept = {total: [product for product, _ in total.products if product not in expanded] for total in group}

        cost = luts((term, self.built.get(total.root, ALL)) for total, term in trees.items())
        cost += sum(map(self._worth, {product for products in kept.values() for product in products}))
        # Of two products in a sum, one can have its adder in the multiplier's block.
        cost -= sum(self.built.get(product, 0) for products in kept.values() for product in products[1::2])

        def changes(total: Sum) -> bool:
            """Any other sum keeps the order that reassociation gave it."""
            return len(kept[total]) < len(total.products) or any(term.node.depth for term in rows[total])

        return _Plan(cost, {total: term for total, term in trees.items() if changes(total)})


def _terms(total: Sum, expanded: Collection[Op], nodes: dict[Op, Node]) -> list[Term]:
    """One for each signed digit of each value's factor."""
    factors: dict[Op, int] = defaultdict(int)
    for value, factor in total.plain:
        factors[value] += factor
    for product, factor in total.products:
        if product in expanded:
            factors[product.operands[0]] += factor * product.operands[1].integer
        else:
            factors[product] += factor
    return [
        Term(nodes.setdefault(value, leaf(value)), shift, sign)
        for value, factor in factors.items()
        for sign, shift in signed_digits(factor, total.width)
    ]


class _Emitter(Rewriter):
    def __init__(self, function: Function, results: dict[Sum, Term]) -> None:
        super().__init__(function.span)
        self.results = {total.root: (term, total.width) for total, term in results.items()}
        self.made: dict[Node, Op] = {}

    def op(self, op: Op) -> Op:
        if op not in self.results:
            return self.copy(op)
        term, width = self.results[op]
        value = self._made(term.node)
        value = self.b.shl(value if term.sign > 0 else self.b.sub(0, value), term.shift)
        return self.b.assume(value, op.type) if width == ALL else value

    def _made(self, node: Node) -> Op:
        if isinstance(node.source, Op):
            return self[node.source]
        if node not in self.made:
            a, b = (self.b.shl(self._made(term.node), term.shift) for term in node.source)
            self.made[node] = self.b.op(Kind.ADD if node.source[1].sign > 0 else Kind.SUB, a, b)
        return self.made[node]
