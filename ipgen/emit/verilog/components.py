"""Refuses a user's Amaranth component if its Verilog would not behave as the component does."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from amaranth import Value

from ipgen.emit.verilog.elaborate import elaborate
from ipgen.emit.verilog.netlist import Port
from ipgen.errors import CompileError, Span, reason
from ipgen.hw import amaranth_internals as hdl
from ipgen.ir.attributes import Callee
from ipgen.ir.nodes import Function, operations

_REMEDY = "write the module in Verilog, and give `extern` its file"


def check_components(functions: Sequence[Function]) -> None:
    """Their ports have been checked already."""
    used = (op.attr for function in functions for op in operations(function.body))
    for callee in dict.fromkeys(attr for attr in used if isinstance(attr, Callee)):
        assert callee.declared is not None
        code, source = callee.declared.model.__wrapped__.__code__, callee.declared.source
        if isinstance(source, Path):
            continue
        try:
            problem = _problem(source(), callee.ports)
        except Exception as error:  # it is the user's code
            problem = f"cannot be built: {reason(error)}"
        if problem:
            span = Span(code.co_filename, code.co_firstlineno)
            raise CompileError(f"the component of `{callee.name}` {problem}", span, _REMEDY)


def _problem(component: Any, inputs: Sequence[str]) -> str | None:
    fragment = hdl.elaborated(component)
    for domain, defined in hdl.domain_names(fragment):
        if defined or domain not in ("comb", "sync"):
            return f"has a clock domain of its own, {domain!r}"
    names = [name for name in (*inputs, "enable", "result") if hasattr(component, name)]
    ports = [Port(name, name != "result", Value.cast(getattr(component, name))) for name in names]
    netlist = elaborate(fragment, ports, clock="clk", reset_n=None, keep={})
    # The writer gives an instance no parameters, and the enable that a component is given does not reach one.
    modules = (instance.module for scope in netlist.top.walk() for instance in scope.instances)
    return next((f"has an `Instance` of `{module}`" for module in modules), None)
