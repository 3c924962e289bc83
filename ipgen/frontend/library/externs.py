"""Calls of the user's own modules."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np

from ipgen.errors import CompileError, Span
from ipgen.frontend.arrays import elements
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.types.numbers import range_of
from ipgen.frontend.types.signature import read_signature
from ipgen.ir.attributes import Callee
from ipgen.ir.nodes import Kind
from ipgen.ir.records import Record
from ipgen.lang.annotations import bare_signature
from ipgen.lang.extern import Extern
from ipgen.lang.numbers.dtypes import as_dtype, element_from_bits, loaded, typed, wire_bits

_OWN_PORTS = ("clk", "enable", "result")


def call_extern(t: Trace, extern: Extern, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    callee, kinds, result = _declared(extern)
    try:
        bound = bare_signature(extern.model.__wrapped__).bind(*arguments, **keywords)
    except TypeError as error:
        raise t.raises(f"the arguments do not fit the function: {error}", "pass one for each parameter") from None
    bound.apply_defaults()
    given = zip(kinds, callee.inputs, bound.arguments.values(), strict=True)
    inputs = [t.op(Kind.WRAP, elements.to_raw(t, value, as_dtype(kind)), attr=port) for kind, port, value in given]
    return elements.from_raw(t, t.op(Kind.EXTERN, Record(callee.inputs).pack(t, inputs), attr=callee), as_dtype(result))


@functools.lru_cache(maxsize=256)
def _declared(extern: Extern) -> tuple[Callee, list[type], type]:
    signature = read_signature(extern.model)
    code = extern.model.__wrapped__.__code__
    if not isinstance(signature.result, type) or not signature.parameters:
        message = f"`{extern.__name__}` needs at least one parameter, and one number as its result"
        raise CompileError(message, Span(code.co_filename, code.co_firstlineno), "annotate them, as in `-> u16`")
    kinds = []
    for each in signature.parameters:
        if not isinstance(each.scalar, type):
            raise CompileError(f"`{each.name}` cannot be a port of a module", each.span, "give it a number type")
        if each.name in _OWN_PORTS:
            raise CompileError(f"the module has a port `{each.name}` already", each.span, "rename the parameter")
        kinds.append(each.scalar)
    ports = tuple(each.name for each in signature.parameters)
    model = functools.partial(_evaluate, extern, kinds, signature.result)
    inputs, result = tuple(map(range_of, kinds)), range_of(signature.result)
    return Callee(extern.__name__, ports, inputs, result, extern.latency, extern, model), kinds, signature.result


def _evaluate(extern: Extern, kinds: list[type], result: type, inputs: int) -> int:
    starts = accumulate((range_of(kind).width for kind in kinds), initial=0)
    arguments = [_from_bits(inputs >> at, as_dtype(kind)) for kind, at in zip(kinds, starts, strict=False)]
    answer = np.zeros(1, as_dtype(result))
    try:
        typed(answer, answer.dtype)[0] = extern(*arguments)
    except Exception:  # the model is the user's code, and here it also gets inputs whose result nothing uses
        return 0
    return range_of(result).wrap(int.from_bytes(answer.tobytes(), "little"))


def _from_bits(bits: int, dtype: np.dtype) -> Value:
    return loaded(element_from_bits(bits % (1 << wire_bits(dtype)), dtype), dtype)
