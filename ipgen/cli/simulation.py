"""`ipgen sim`: launches every kernel of an IP once, and checks the hardware against the Python."""

import dataclasses
import io
from argparse import Namespace
from typing import Any

import numpy as np
from rich.text import Text

from ipgen.activity import Activity
from ipgen.cli import summary
from ipgen.cli.inputs import DEFAULT_ELEMENTS, Inputs
from ipgen.emit import phrases
from ipgen.emit.output import write_files
from ipgen.errors import LaunchError
from ipgen.interface.model import Interface, KernelInterface
from ipgen.ip import IP
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Parameter, Scalar
from ipgen.lang.numbers.arrays import SizedArray
from ipgen.lang.numbers.dtypes import from_host, sized_type, typed, untagged
from ipgen.runtime import LocalAccessor, Queue
from ipgen.runtime.schedule import Event

_SHOWN_ELEMENTS = 64  # a longer table is shown by its ends


def simulate(ip: IP, options: Namespace) -> int:
    """The cycles of the longest launch, or of the whole run if nothing is launched."""
    interface = ip._interface
    if options.rtol is not None and not options.rtol >= 0:
        raise LaunchError(f"--rtol is a number from 0 up, not {options.rtol}")
    size = round(DEFAULT_ELEMENTS ** (1 / _highest_rank(interface))) if options.size is None else options.size
    inputs = Inputs(options.arg, _names(interface), size, options.seed)
    settings = {name: getattr(options, name) for name in ("stall", "seed", "memory_model", "simulator", "waves")}
    with Queue(ip, check=True, latency=options.memory_latency, **settings) as queue:
        registers = {value: value.register for value in interface.live if value.register}
        for register in registers.values():
            declared = register.declared
            if (given := inputs.register(register.name, declared.dtype, declared.shape)) is not None:
                queue.set(declared, given)
        events, outputs = _launch_all(ip, queue, inputs, options)
        feeds = {
            port: inputs.array(port.channel.name, port.dtype, 1) for port in interface.streams if port.direction == "in"
        }
        counts = {port: inputs.count(port.channel.name) for port in interface.streams if port.direction == "out"}
        if inputs.made_up:
            summary.say(
                f"Not given by --arg, so made up for size {size} and seed {options.seed}: {', '.join(inputs.made_up)}"
            )
        for port, values in feeds.items():
            queue.write(port.pipe, values)
        for port, count in counts.items():
            values = queue.read(port.pipe, count)
            outputs[port.prefix] = _raw(values[0] if port.fields else values, port.dtype)
        queue.wait()
        _show_launches(interface, events)
        cycles = max((event.cycles for event in events.values()), default=queue.cycles)
        results = {name: np.array(array) for name, array in outputs.items()}
        if interface.debug:
            _show_counters(ip, queue)
        finals = {value: _raw(queue.get(register.declared), value.dtype) for value, register in registers.items()}
        rows = ((registers[value].name, _text(typed(final, value.dtype)[()])) for value, final in finals.items())
        summary.show_table(("Register", "Final value"), rows)
        results |= {f"register.{value.name}": final for value, final in finals.items()}
        overflows = queue.overflows
    if ip._activity:
        _show_memories(ip._activity)
    uses = ip._activity.caches if ip._activity else ()
    hits = ((use.kernel, use.array, f"{use.reads:,}", f"{use.misses:,}", phrases.share(use.hit_rate)) for use in uses)
    summary.show_table(("Kernel", "Cache of", "Reads", "Misses", "Hit rate"), hits)
    for fill in ip._activity.pipes if ip._activity else ():
        if fill.advice:
            summary.say(Text("\nhelp:", "bold"), fill.advice)
    for overflow in overflows:
        summary.say(Text("\n" * (overflow is overflows[0]) + "overflow:", "bold"), str(overflow))
    summary.say(Text("\nPASS", "bold green"), "the hardware matches the Python")
    if options.output is not None:
        write_files(options.output, {f"{name}.npy": _npy(array) for name, array in results.items()}, inputs.files)
    return cycles


def _highest_rank(interface: Interface) -> int:
    grids = [kernel.function.grid for kernel in interface.kernels]
    ranks = [len(array.shape) for array in interface.port_of] + [len(grid.global_size) for grid in grids if grid]
    return max([1, *ranks])


def _names(interface: Interface) -> list[str]:
    """What `--arg` can set."""
    arguments = [(interface.label(k), p.name) for k in interface.launched for p in k.function.parameters]
    streams = [port.channel.name for port in interface.streams]
    registers = [value.register.name for value in interface.live if value.register]
    return [name for _, name in arguments] + streams + registers + [".".join(pair) for pair in arguments]


def _launch_all(ip: IP, queue: Queue, inputs: Inputs, options: Namespace) -> tuple[dict[str, Event], dict[str, Any]]:
    """Each kernel's launch by its name, and the arrays that the kernels write by the names of their files."""
    interface, events, outputs = ip._interface, {}, {}
    for source, kernel in zip(ip._kernels, interface.kernels, strict=True):
        if kernel.function.autorun:
            continue
        label, arguments = interface.label(kernel), []
        for parameter in kernel.function.parameters:
            arguments.append(_argument(interface, queue, inputs, f"{label}.{parameter.name}", parameter))
            if isinstance(parameter, Global) and parameter.written:
                name = f"{kernel.name}.{parameter.name}" if len(interface.launched) > 1 else parameter.name
                outputs[name] = arguments[-1]
        events[label] = queue._launch(source, arguments, *_sizes(kernel, inputs, options), (), options.rtol)
    return events, outputs


def _argument(interface: Interface, queue: Queue, inputs: Inputs, name: str, parameter: Parameter) -> Any:
    if isinstance(parameter, Scalar):
        return inputs.scalar(name, parameter.dtype)
    rank = max(len(parameter.shape), 1)
    if isinstance(parameter, Global):
        values = inputs.array(name, parameter.dtype, rank)
        array = queue.malloc_shared(values.shape, values.dtype, interface.port_of[parameter].buffer_location)
        array[...] = values
        return array
    side = int((parameter.max_size + 0.5) ** (1 / rank))
    return LocalAccessor(inputs.shape(name, (side,) * rank), parameter.dtype)


def _sizes(kernel: KernelInterface, inputs: Inputs, options: Namespace) -> tuple[Any, Any]:
    if (grid := kernel.function.grid) is None:
        return None, None
    return options.global_size or (inputs.size,) * max(len(grid.global_size), 1), options.local_size


def _show_launches(interface: Interface, events: dict[str, Event]) -> None:
    launches = (
        (name, f"{event.cycles:,}", f"{event.cycles / interface.clock_mhz:,.2f} us", _text(event.result()))
        for name, event in events.items()
    )
    summary.show_table(("Kernel", "Cycles", f"At {interface.clock_mhz:g} MHz", "Result"), launches)


def _show_memories(activity: Activity) -> None:
    ports = activity.ports.items()
    traffic = (
        (location, *(f"{n:,}" for n in dataclasses.astuple(port.traffic)), port.model) for location, port in ports
    )
    summary.show_table(("Location", "Read bursts", "Read beats", "Write bursts", "Write beats", "Model"), traffic)
    costs = ((location, c.cause, f"{c.count:,}", f"{c.cycles:,}") for location, port in ports for c in port.costs)
    summary.show_table(("Location", "Memory time lost to", "Count", "Cycles"), costs)


def _show_counters(ip: IP, queue: Queue) -> None:
    rows = [
        (ip._interface.label(kernel), *(f"{count:,}" for count in dataclasses.astuple(queue.counters(source))))
        for source, kernel in zip(ip._kernels, ip._interface.kernels, strict=True)
    ]
    summary.show_table(("Counters of", "Cycles", "Memory stalls", "Pipe stalls"), rows)


def _raw(values: Any, dtype: np.dtype) -> np.ndarray:
    """What the queue gave, as an array in memory would hold it."""
    return from_host(values, sized) if (sized := sized_type(dtype)) else np.array(values)


def _text(result: object) -> str:
    if isinstance(result, tuple):
        return f"({', '.join(map(_text, result))})"
    if isinstance(result, np.void) and result.dtype.names:
        return f"({', '.join(f'{name}={_text(result[name])}' for name in result.dtype.names)})"
    if isinstance(result, np.ndarray | SizedArray):
        return np.array2string(np.asarray(result), threshold=_SHOWN_ELEMENTS)
    return "" if result is None else str(result)


def _npy(array: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, array.view(untagged(array.dtype)))
    return file.getvalue()
