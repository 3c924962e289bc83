"""A rough area for code that is not yet lowered: enough to share a part out among loops."""

from collections.abc import Callable, Iterable, Mapping
from math import ceil

from ipgen.analysis.affine import READS, WRITES
from ipgen.analysis.graphs import reachable
from ipgen.analysis.uses import inputs_of
from ipgen.analysis.widths import built_widths
from ipgen.area import RESOURCES, Area
from ipgen.ir.attributes import Access, Storage
from ipgen.ir.nodes import Function, Kind, Loop, Op, operations
from ipgen.ir.ops import FLOATS, PURE
from ipgen.ir.types import Range
from ipgen.passes.base import Context
from ipgen.passes.scalar.digits import FEW_DIGITS, signed_digits
from ipgen.passes.scalar.tiling import Factor, tile_product
from ipgen.targets import Part

USABLE = 0.7  # of each resource. The rest covers the errors of this estimate, and lets the design place and route

_BLOCK_BITS, _BLOCK_WIDTH = 18 * 1024, 36  # of a block RAM, at its widest
_FEWEST_PRODUCT_BITS = 9  # that get a DSP
_UNIT_LUTS, _UNIT_LUTS_A_BIT = 500, 3  # of a load/store unit, and for each bit of its port
_SHIFTER_LUTS_A_BIT = 3  # for each bit that a unit gives or takes in a cycle
_USUAL_OPERATOR = Area(500, 300, 2)
_FREE = {Kind.WRAP, Kind.ASSUME, Kind.CONST}
_GATES = {Kind.AND, Kind.OR, Kind.XOR, Kind.PARITY}


def times(area: Area, factor: float) -> Area:
    return Area(*(int(getattr(area, resource) * factor) for resource in RESOURCES))


def less(area: Area, other: Area) -> Area:
    """Nothing is left of a resource of which `other` has more."""
    return Area(*(max(getattr(area, resource) - getattr(other, resource), 0) for resource in RESOURCES))


def usable(part: Part) -> Area:
    return times(Area(*(getattr(part.room, resource) for resource in RESOURCES)), USABLE)


def shortage(area: Area, spare: Area) -> str | None:
    """What is too scarce for it, as a reason for the report."""
    scarce = (name for resource, name in RESOURCES.items() if getattr(area, resource) > getattr(spare, resource))
    return next((f"more would take too many of the part's {name}" for name in scarce), None)


def ram_area(depth: int, width: int, part: Part) -> Area:
    if depth * width <= part.ram.lut_ram_bits or depth <= 64:
        # A family of small LUTs has shallow LUT RAMs too.
        luts = ceil(depth / 64) * width * 1.4 if part.fabric.lut_inputs > 4 else ceil(depth / 16) * width * 2
        return Area(ceil(luts), width)
    return Area(block_rams=max(ceil(depth * width / _BLOCK_BITS), ceil(width / _BLOCK_WIDTH)))


def logic_area(op: Op, widths: Mapping[Op, int], part: Part) -> Area:
    """Of an integer operation."""
    bits = min(widths.get(op, 0), op.type.width)
    constant = op.operands[-1].constant if op.operands else None
    if op.kind in _FREE or not bits or (constant is not None and op.kind in (Kind.SHL, Kind.SHR, Kind.AND, Kind.OR)):
        return Area()
    match op.kind:
        case Kind.MUL:
            digits = None if constant is None else len(signed_digits(constant, bits))
            if digits is not None and digits <= FEW_DIGITS:
                return Area(max(digits - 1, 0) * bits, bits)
            if bits < _FEWEST_PRODUCT_BITS:
                return Area(bits * bits // 2, bits)
            x, y = (Factor(min(each.type.width, bits), each.type.signed) for each in op.operands)
            dsps = len(tile_product(x, y, bits, part.dsp))
            return Area(bits * (dsps - 1 if digits is None else digits // 2), bits * dsps, dsps)
        case Kind.LOOKUP:
            values = op.table.values
            table = len(values) * Range(min(values), max(values)).width
            lut_bits = 1 << part.fabric.lut_inputs
            return Area(ceil(table / lut_bits)) if len(values) <= 256 else ram_area(len(values), bits, part)
        case Kind.SHL | Kind.SHR:
            return Area(bits * op.operands[1].type.width // 2, bits // 2)
        case Kind.LT | Kind.EQ | Kind.BIT_LENGTH:
            return Area(max(each.type.width for each in op.operands) * 2 // 3, 1)
        case Kind.MIN | Kind.MAX:
            return Area(2 * bits, bits // 2)
    return Area(ceil(bits / 2), bits // 4) if op.kind in _GATES else Area(bits, bits // 2)


class Areas:
    """Of the parts of one function."""

    def __init__(self, function: Function, context: Context) -> None:
        self.function, self.context, self.part = function, context, context.target.part
        self.widths = built_widths(function.body, function.outputs)
        self._operator: Callable[[Op], Area] = context.allowance.operator_area or (lambda _: _USUAL_OPERATOR)

    def of(self, ops: Iterable[Op]) -> Area:
        return sum(map(self._of, ops), Area())

    def _of(self, op: Op) -> Area:
        if op.kind in FLOATS or (op.kind in (Kind.FLOORDIV, Kind.MOD) and op.operands[1].constant is None):
            return self._operator(op)
        if op.kind in (Kind.FLOORDIV, Kind.MOD):
            bits = op.operands[0].type.width
            return Area() if op.operands[1].integer.bit_count() == 1 else Area(4 * bits, 2 * bits, ceil(bits / 16))
        if op.kind in (Kind.LOAD, Kind.STORE):
            return Area(8 * op.access.size * _SHIFTER_LUTS_A_BIT, 8 * op.access.size * 3)
        return logic_area(op, self.widths, self.part) if op.kind in PURE else Area()

    def whole(self) -> Area:
        """With one lane in each loop, and as if no operator were shared."""
        ops = list(operations(self.function.body))
        area = self.of(ops)
        for ram in {op.attr for op in ops if isinstance(op.attr, Storage)}:
            area += ram_area(ram.depth, ram.width, self.part)
        for array, _ in {(op.array, op.kind) for op in ops if isinstance(op.attr, Access)}:
            bits = 8 * self.context.links[array].word_bytes
            luts = _UNIT_LUTS + _UNIT_LUTS_A_BIT * bits
            area += Area(luts, luts, block_rams=ceil(bits / _BLOCK_WIDTH))
        return area

    def share(self) -> Area:
        """What this function may still spend."""
        allowance = self.context.allowance
        if allowance.spare is None:
            allowance.spare = less(usable(self.part), self.whole())
        return times(less(allowance.spare, allowance.spent), 1 / max(allowance.claimants, 1))


def datapath(loop: Loop) -> list[Op]:
    """What each lane needs a copy of: all but the subscripts, which its streams and banks make needless."""
    own = dict.fromkeys(operations(loop.body))

    def data_of(op: Op) -> tuple[Op, ...]:
        if op not in own or op.kind in READS:
            return ()
        return op.operands[:2] if op.kind in WRITES else op.operands

    needed = reachable([*inputs_of(loop), *(op for op in own if op.kind not in PURE)], data_of)
    return [op for op in own if op in needed]
