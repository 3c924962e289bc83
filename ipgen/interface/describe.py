"""Derives an IP's interface from its kernels and the options of its build."""

from collections.abc import Sequence

from ipgen.interface.control import Avalon, Axi
from ipgen.interface.externs import extern_files
from ipgen.interface.live import kept_states, live_values
from ipgen.interface.memories import assign_ports
from ipgen.interface.model import KERNEL_SPAN, Interface, KernelInterface
from ipgen.interface.names import Namespace
from ipgen.interface.options import Options, module_name
from ipgen.interface.pins import pin_groups
from ipgen.interface.registers import lay_out
from ipgen.interface.streams import connect_pipes
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Function


def describe(functions: Sequence[Function], options: Options) -> Interface:
    arrays = [array for function in functions for array in function.parameters if isinstance(array, Global)]
    port_of = assign_ports(arrays, options)
    memories = tuple(dict.fromkeys(port_of.values()))
    prefixes = (bus.prefix for port in memories for bus in port.buses)
    streams, pipes = connect_pipes(functions, prefixes, options.bus, options.board)
    names = Namespace()
    kernels = tuple(
        KernelInterface(names.claim(function.name), function, index * KERNEL_SPAN, lay_out(function, options.bus))
        for index, function in enumerate(functions)
    )
    name = options.name or module_name(functions[0].name)
    word_bytes = (Axi if options.bus == "axi4" else Avalon).WORD_BITS // 8
    live = live_values(
        functions, [each.name for each in kernels], len(kernels) * KERNEL_SPAN, word_bytes, debug=options.debug
    )
    interface = Interface(
        name=name,
        bus=options.bus,
        control=options.control,
        clock_mhz=float(options.clock_mhz),
        memories=memories,
        streams=streams,
        pipes=pipes,
        kernels=kernels,
        port_of=port_of,
        board=options.board,
        chosen_part=options.chosen_part,
        goal=options.optimize,
        live=live,
        states=kept_states(functions),
        externs=extern_files(functions, name),
        debug=bool(options.debug),
    )
    pin_groups(interface)  # refuses pins whose names clash
    return interface
