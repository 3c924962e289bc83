"""An on-chip array keeps only the bits that its writers can vary and that its readers use.

t = zeros(n, i32); t[i] = x & 15; y = t[j]    ->    t = zeros(n, u4); t[i] = x & 15; y = i32(t[j])
"""

from dataclasses import replace

from ipgen.analysis.contents import stored_ranges
from ipgen.analysis.widths import read_widths
from ipgen.ir.attributes import Storage
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Op, operations
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import Range
from ipgen.passes.base import Context, compiler_pass


@compiler_pass(Level.LOOPS, Level.UNITS)
def narrow_arrays(function: Function, _: Context) -> Function:
    if not any(op.kind is Kind.GET for op in operations(function.body)):
        return function
    stored = stored_ranges(function.body)
    contents = {}
    for storage, bits in read_widths(function.body, function.outputs).items():
        values = stored[storage] if storage in stored and stored[storage].width <= bits else Range.of_bits(bits)
        if values.width < storage.width and not storage.pinned:
            contents[storage] = values
    return _Narrower(function, contents).function(function) if contents else function


class _Narrower(Rewriter):
    def __init__(self, function: Function, contents: dict[Storage, Range]) -> None:
        super().__init__(function.span)
        self.contents = contents
        self.narrow = {storage: replace(storage, width=values.width) for storage, values in contents.items()}

    def op(self, op: Op) -> Op:
        if not isinstance(op.attr, Storage) or op.attr not in self.contents:
            return self.copy(op)
        b, values, narrow = self.b, self.contents[op.attr], self.narrow[op.attr]
        guard, first, *rest = (self[operand] for operand in op.operands)
        if op.kind is not Kind.GET:
            return b.effect(op.kind, guard, b.wrap(first, narrow.width), *rest, attr=narrow)
        word = b.effect(Kind.GET, guard, first, attr=narrow, type=Range.of_bits(narrow.width))
        return b.wrap(b.assume(b.wrap(word, narrow.width, values.signed), values), op.attr.width)
