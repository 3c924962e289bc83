"""Any Amaranth design with one clock domain, as Verilog."""

import contextlib
import gc
from collections.abc import Callable, Iterator, Mapping, Sequence

from amaranth.hdl import Elaboratable, Value
from amaranth.lib import wiring

from ipgen.emit.verilog.elaborate import elaborate
from ipgen.emit.verilog.netlist import Port
from ipgen.emit.verilog.printer import Printer


def ports_of(component: wiring.Component) -> list[Port]:
    """A port for each member of the signature, named by its path."""
    return [
        Port("_".join(map(str, path)), member.flow == wiring.In, Value.cast(value))
        for path, member, value in component.signature.flatten(component)
    ]


@contextlib.contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Nearly every object lives to the end, and scanning them again and again would take a third of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@without_garbage_collection()
def convert(
    design: Elaboratable,
    name: str,
    ports: Sequence[Port],
    *,
    clock: str = "clk",
    reset_n: str = "rst_n",
    keep: Mapping[str, Value] | None = None,
    library: Mapping[str, Callable[[], wiring.Component]] | None = None,
) -> Printer:
    """`library` makes the modules that the design instantiates, by name. They have the clock `clk` and no reset.

    It is read only after the design is elaborated, so elaboration may add to it. Any other module is the user's.
    """
    library = {} if library is None else library
    netlists = {name: elaborate(design, ports, clock=clock, reset_n=reset_n, keep=keep or {})}
    pending = [name]
    while pending:
        for scope in netlists[pending.pop()].top.walk():
            for module in (instance.module for instance in scope.instances):
                if module not in netlists and module in library:
                    component = library[module]()
                    netlists[module] = elaborate(component, ports_of(component), clock="clk", reset_n=None, keep={})
                    pending.append(module)
    instances = (each for netlist in netlists.values() for scope in netlist.top.walk() for each in scope.instances)
    printer = Printer(name, [*netlists, *(instance.module for instance in instances)])
    for module, netlist in reversed(netlists.items()):
        printer.add(module, netlist)
    return printer
