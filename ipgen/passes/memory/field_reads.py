"""Load speculation for records: where one field of an element is touched, any other may be read.

    if r[i]["valid"]: s += r[i]["value"]    ->    v = r[i]["value"]; if r[i]["valid"]: s += v

The fields then share a guard, so they share a stream or a request, whether or not the array's length is known.
"""

from collections import defaultdict
from dataclasses import replace

from ipgen.analysis.affine import Affine, Site, narrowest_wrap
from ipgen.analysis.guards import Conjunction, emit_guard, literals
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Op
from ipgen.ir.rewriter import Rewriter
from ipgen.passes.base import Context, compiler_pass

_MAX_RECORD_BYTES = 64  # of a larger one, a field that is seldom wanted may cost bus words of its own


@compiler_pass(Level.LOOPS)
def speculate_field_reads(function: Function, _: Context) -> Function:
    if not any(parameter.dtype.names for parameter in function.parameters):
        return function
    records: dict[object, list[Site]] = defaultdict(list)
    for site in Affine(function.body).sites.values():
        if site.op.kind is Kind.LOAD and site.size < site.op.array.dtype.itemsize <= _MAX_RECORD_BYTES:
            records[site.nest, site.place, site.subscripts[:-1]].append(site)
    weakened: dict[Op, tuple[Site, Conjunction]] = {}
    for sites in records.values():
        guards = sorted(dict.fromkeys(literals(site.op.guard) for site in sites), key=len)
        wrap_bits = narrowest_wrap(sites)
        for site in sites:
            weaker = next((guard for guard in guards if guard < literals(site.op.guard)), None)
            if weaker is not None and site.subscripts[-1].constant is not None:
                weakened[site.op] = replace(site, wrap_bits=wrap_bits), weaker
    return _Speculator(function, weakened).function(function) if weakened else function


class _Speculator(Rewriter):
    def __init__(self, function: Function, weakened: dict[Op, tuple[Site, Conjunction]]) -> None:
        super().__init__(function.span)
        self.weakened = weakened

    def op(self, op: Op) -> Op:
        if op not in self.weakened:
            return self.copy(op)
        b = self.b
        site, guard = self.weakened[op]
        subscripts = site.emit_subscripts(b, self.__getitem__)
        return b.effect(Kind.LOAD, emit_guard(b, guard, self.__getitem__), *subscripts, attr=op.attr, type=op.type)
