"""Words for an IP and its report, which the terminal and the page share."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ipgen.area import RESOURCES, Area, Item
from ipgen.emit.vitis import vitis_objection
from ipgen.errors import Span
from ipgen.interface.live import LiveValue
from ipgen.interface.model import Interface, MemoryPort
from ipgen.interface.pins import pin_groups
from ipgen.lang.numbers.dtypes import dtype_name, sized_type
from ipgen.report import CacheReport, KernelReport, LoopReport, OperatorReport, StorageReport, WideningReport

MEMORY_BUSES = {"axi4": "AXI4", "avalon": "Avalon-MM"}
CONTROL_BUSES = {"axi4": "AXI4-Lite", "avalon": "Avalon-MM"}
STREAM_BUSES = {"axi4": "AXI4-Stream", "avalon": "Avalon-ST"}
_DEBUG_WORDS = {
    "fault": "0, or the number of the check that has stopped",
    "cycles": "cycles of the latest call of",
    "memory_stalls": "cycles with a wait for memory in",
    "pipe_stalls": "cycles with a wait for a pipe in",
}


def position(span: Span) -> str:
    return f"{Path(span.file).name}:{span.line}"


def quotation(span: Span) -> str:
    return span.text[span.column : span.end_column].strip()


def at_full_rate(loop: LoopReport) -> bool:
    return loop.ii == 1 and not (loop.waits or loop.restarts or loop.blocking)


def loop_facts(loop: LoopReport) -> list[str]:
    """The first is the verdict."""
    facts = ["not pipelined"] if loop.ii is None else [f"II {loop.ii}", f"depth {loop.depth}"]
    if loop.stage:
        facts.append(f"in {stage_label(loop.stage)}")
    if loop.initializes:
        facts.append(f"gives {' and '.join(loop.initializes)} the initial value, once after reset")
    if loop.unroll > 1:
        facts.append(f"unrolled {loop.unroll} times")
    if loop.flattened:
        facts.append(f"flattened with line {', '.join(str(span.line) for span in loop.flattened)}")
    if loop.interlocks:
        facts.append(f"stalls on a recent write to the same element of {' or '.join(loop.interlocks)}")
    if loop.blocking:
        facts.append(f"waits for each cache miss of {' or '.join(loop.blocking)}")
    if loop.restarts:
        facts.append("waits for memory each time that it starts")
    return facts


def nest_facts(report: KernelReport) -> Iterator[tuple[Span, str, str]]:
    """For each stage, each choice of lanes, and each loop whose iterations do not run in turn.

    It gives where that is, a word for how, and details.
    """
    for each in report.widenings:
        yield each.span, "widened" if each.lanes > 1 else "not widened", _widening(each)
    for each in report.interleaves:
        lanes = f"{each.lanes} lanes" if each.lanes > 1 else "one lane"
        details = f"{lanes} in {_lines(each.inner)}"
        if each.kind != "lanes":
            details = f"{each.depth} iterations take turns, as {each.kind}, on {details}"
        if each.staged:
            details += f"; tiles let {' and '.join(each.staged)} burst"
        yield each.span, "unrolled" if each.kind == "lanes" else "interleaved", details + _cost(each.bits)
    for each in report.overlaps:
        stages = ", ".join(_lines(spans) if spans else "clearing" for spans in each.stages)
        buffers = "".join(f"; {count} buffers of {name}" for name, count in each.buffers)
        yield each.span, "overlapped", f"{len(each.stages)} stages run at once: {stages}{buffers}{_cost(each.bits)}"
    for stage in report.stages:
        pipes = (
            f"{verb} {', '.join(names)}" for verb, names in (("reads", stage.reads), ("writes", stage.writes)) if names
        )
        yield stage.span, stage_label(stage.position), "; ".join(filter(None, (stage.name, *pipes)))


def _widening(each: WideningReport) -> str:
    if each.lanes == 1:
        return each.limit
    if not each.block:
        return f"{each.lanes} lanes; {each.limit}"
    array, block = (" x ".join(map(str, sizes)) for sizes in (each.array, each.block))
    return (
        f"{array} lanes work on blocks of {block} iterations, from tiles of {' and '.join(each.staged)}; {each.limit}"
    )


def stage_label(position: Iterable[int]) -> str:
    return f"stage {'.'.join(map(str, position))}"


def _lines(spans: Iterable[Span]) -> str:
    numbers = list(dict.fromkeys(str(span.line) for span in spans))
    return f"line{'s' * (len(numbers) > 1)} {' and '.join(numbers)}"


def _cost(bits: int) -> str:
    return f"; takes {bits:,} bits of RAM" if bits else ""


def cache_size(cache: CacheReport) -> str:
    ports = f"{cache.ports} ports, each with" if cache.ports > 1 else "1 port, with"
    return f"{ports} {cache.entries:,} x {cache.width} bits" + f" and a log of {cache.log_entries:,} writes" * bool(
        cache.log_entries
    )


def one_a_line(spans: Iterable[Span]) -> list[Span]:
    lines = {(span.file, span.line): span for span in spans}
    return [lines[place] for place in sorted(lines)]


def storage_kind(storage: StorageReport) -> str:
    return storage.kind + {"array": "", "state": ", State", "blocks": ", pipe of blocks"}[storage.role]


def live_values(interface: Interface) -> Iterator[tuple[str, str, str, str]]:
    """For each register and debug word: its address or its pins, its name, its type, and who uses it."""
    pins = {group.port: group.pins for group in pin_groups(interface) if isinstance(group.port, LiveValue)}
    labels = [interface.label(kernel) for kernel in interface.kernels]
    for value in interface.live:
        where = ", ".join(pin.name for pin in pins[value]) if pins else f"0x{value.offset:04X}"
        kind = "".join(f"{length} x " for length in value.shape) + type_name(value.dtype)
        kind += f", {value.stride} bytes apart" * bool(value.shape and not pins)
        if value.register is None:
            yield where, value.name, kind, f"{_DEBUG_WORDS[value.role]} {labels[value.writer or 0]}"
            continue
        uses = [f"written by {labels[value.writer]}"] if value.writer is not None else []
        uses += [f"read by {', '.join(labels[reader] for reader in value.readers)}"] * bool(value.readers)
        yield where, value.register.name, kind, "; ".join(uses)


def type_name(dtype: np.dtype) -> str:
    return f"record of {dtype.itemsize} bytes ({', '.join(dtype.names)})" if dtype.names else dtype_name(dtype)


def left_out(interface: Interface) -> list[str]:
    """A sentence on what the estimate does not count, if there is any."""
    modules = ", ".join(f"{module} in {file.name}" for file in interface.externs for module in file.modules)
    return [f"The estimate leaves out your own Verilog: {modules}."] if modules else []


def storage_size(storage: StorageReport) -> str:
    return f"{storage.banks} x " * (storage.banks > 1) + f"{storage.depth} x {storage.width} bits"


def interfaces(interface: Interface) -> Iterator[tuple[str, str, str]]:
    """The name, bus and details of each."""
    for group in pin_groups(interface):
        if group.kind == "control":
            yield group.name, CONTROL_BUSES[interface.bus], "control registers"
        elif group.kind == "call":
            yield group["start"].name, "wires", f"handshake and arguments of {group.name}"
    for port in interface.memories:
        for bus in port.buses:
            yield bus.prefix, MEMORY_BUSES[port.bus], _memory(port, interface) + _bank(bus)
    for stream in interface.streams:
        details = f"{stream.direction}put stream, {stream.data_width} bits"
        details += f" of {type_name(stream.dtype)}" * bool(sized_type(stream.dtype))
        details += f" in {stream.pipe.lanes} lanes" * ((stream.pipe.lanes or 1) > 1) + ", packets" * stream.packets
        for role, fields in stream.sideband_pins.items():
            pin = role.upper() if interface.bus == "axi4" else role
            details += "".join(f", {field.name} ({type_name(field.dtype)}) on {pin}" for field in fields)
        yield stream.prefix, STREAM_BUSES[interface.bus], details


def part(interface: Interface) -> str:
    """Which part the schedule is for, and how far to trust that."""
    target, board = interface.part, interface.board
    sentences = [f"Scheduled for {target.name} ({target.family.title}, speed grade {target.grade})."]
    if not target.family.router_checked:
        sentences.append("Its delays were not checked against a router.")
    if interface.chosen_part is None and board and board.device:
        sentences.append(
            f"That is the default: ipgen does not know the board's {board.device}, so name a part like it."
        )
    return " ".join(sentences)


def omissions(interface: Interface) -> list[str]:
    """A sentence for each file that an IP on this bus usually gets, and this one does not."""
    objection = vitis_objection(interface) if interface.bus == "axi4" else None
    return [f"There is no kernel.xml: {objection}."] if objection else []


def _bank(bus: MemoryPort) -> str:
    stripes = f", in stripes of {bus.stripe_bytes:,} bytes" * bool(bus.stripe_bytes)
    return "" if bus.bank is None else f", bank {bus.bank}{stripes}"


def _memory(port: MemoryPort, interface: Interface) -> str:
    arrays = dict.fromkeys(array.name for array, other in interface.port_of.items() if other == port)
    use = " and ".join(["read"] * port.reads + ["write"] * port.writes) or "unused"
    return (
        f"{port.kind} memory at location {port.buffer_location} ({', '.join(arrays)}): {use}, "
        f"{port.data_width} bits, bursts of {port.max_burst}, latency {port.latency}"
        + ", acknowledged writes" * port.write_ack
        + ", coherent" * port.coherent
        + ", non-secure" * (not port.secure)
        + (f", tuned for {port.timing.title}" if port.timing else "")
    )


def share(fraction: float) -> str:
    return "<0.1%" if 0 < fraction < 0.001 else f"{fraction:,.1%}"


def unit(interface: Interface, item: Item) -> str:
    if item.kernel is not None:
        return f"kernel {interface.label(interface.kernels[item.kernel])}"
    return item.unit


def amounts(area: Area) -> str:
    """Such as "120 LUTs, 1 DSP"."""
    counts = ((getattr(area, resource), plural) for resource, plural in RESOURCES.items())
    return ", ".join(f"{count:,} {plural[:-1] if count == 1 else plural}" for count, plural in counts if count)


def operators(reports: Iterable[OperatorReport]) -> Iterator[tuple[str, int, int, list[Span]]]:
    """For each type of operator: its name, how many there are, how many operations they do, and on which lines."""
    types: dict[str, list[OperatorReport]] = {}
    for each in reports:
        types.setdefault(f"{each.kind}, {each.bits} bits{', iterative' * each.iterative}", []).append(each)
    for name, group in types.items():
        spans = [span for each in group for span in each.spans]
        yield name, len(group), len(spans), one_a_line(spans)
