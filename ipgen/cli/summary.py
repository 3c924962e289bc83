"""Tables for the terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ipgen.area import RESOURCES, Area, Estimate, shares
from ipgen.board.model import Board
from ipgen.emit import phrases
from ipgen.interface.model import Interface
from ipgen.report import AccessReport, LoopReport, Report
from ipgen.synth import Synthesis
from ipgen.targets import Part

_PIPED_WIDTH = 200  # columns: wide enough that a log can be searched by line


def say(*content: object) -> None:
    # Source text is full of brackets, which Rich would take for markup.
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    console.print(*content)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(str(cell)) for cell in row))
    if table.row_count:
        say()
        say(table)


def show_build(interface: Interface, report: Report, estimate: Estimate) -> None:
    kernels = ", ".join(interface.label(kernel) for kernel in interface.kernels)
    board = f", on {interface.board.name or 'the board'}" if interface.board else ""
    holds = "" if kernels == interface.name else f"({kernels}) "
    say(Text(interface.name, "bold"), f"{holds}for {interface.clock_mhz:g} MHz{board}")
    say(phrases.part(interface))
    show_table(("Loop", "Source", "Pipeline"), map(_loop, report.loops))
    nests = (facts for kernel in report.kernels for facts in phrases.nest_facts(kernel))
    show_table(("Nest", "Iterations", "Details"), ((phrases.position(span), *words) for span, *words in nests))
    show_table(("Access", "Source", "Array", "Direction", "Bursts"), dict.fromkeys(map(_access, report.accesses)))
    show_table(
        ("Storage", "Name", "Kind", "Size"),
        (
            (phrases.position(item.span), item.name, phrases.storage_kind(item), phrases.storage_size(item))
            for item in report.storage
        ),
    )
    caches = (
        (each.array, ", ".join(map(phrases.position, phrases.one_a_line(each.spans))), phrases.cache_size(each))
        for each in report.caches
    )
    show_table(("Cache of", "For the reads at", "Size"), caches)
    operators = ((*row, ", ".join(map(phrases.position, spans))) for *row, spans in phrases.operators(report.operators))
    show_table(("Operator", "Built", "Operations", "Where"), operators)
    approximations = (
        (phrases.position(line.span), line.span.text.strip(), ", ".join(line.operations))
        for line in report.approximations
    )
    show_table(("Inexact", "Source", "Checked within rtol, because of"), dict.fromkeys(approximations))
    show_table(("Interface", "Bus", "Details"), phrases.interfaces(interface))
    for sentence in phrases.omissions(interface):
        say(sentence)
    place = "Address" if interface.control == "registers" else "Pins"
    show_table((place, "Live value", "Type", "Use"), phrases.live_values(interface))
    _show_estimate(interface, estimate)
    for sentence in phrases.left_out(interface):
        say(sentence)


def _show_estimate(interface: Interface, estimate: Estimate) -> None:
    def counts(area: Area) -> list[str]:
        return [f"{getattr(area, resource):,}" for resource in RESOURCES]

    used = (
        Text(phrases.share(share), "red" if share > 1 else "") for share in shares(estimate, interface.part).values()
    )
    rows = [(phrases.unit(interface, item), *counts(item.area)) for item in estimate._by_unit()]
    rows += [("in all", *counts(estimate)), (f"of {interface.part.name}", *used)]
    show_table(("Estimated area", "LUTs", "Flip-flops", "DSPs", "Block RAMs"), rows)


def show_registers(interface: Interface) -> None:
    rows = (
        (interface.label(kernel), f"0x{kernel.base + register.offset:04X}", register.name, register.role, register.bits)
        for kernel in interface.kernels
        for register in kernel.registers
    )
    if interface.control == "registers":
        show_table(("Kernel", "Address", "Register", "Role", "Bits"), rows)


def show_synthesis(result: Synthesis, clock_mhz: float) -> None:
    area = (f"{count:,}" for count in (result.luts, result.flip_flops, result.block_rams, result.dsps))
    clock = "not routed" if result.mhz is None else f"{result.mhz:g} MHz, built for {clock_mhz:g}"
    show_table(("Part", "LUTs", "Flip-flops", "Block RAMs", "DSPs", "Clock"), [(result.part, *area, clock)])
    if result.mhz is not None and result.mhz < clock_mhz:
        show_table(("Critical path",), ((step,) for step in result.critical_path))


def show_parts(parts: Iterable[Part]) -> None:
    def row(part: Part) -> tuple[object, ...]:
        room = (f"{count:,}" for count in (part.room.luts, part.room.flip_flops, part.room.block_rams, part.room.dsps))
        return part.name, part.family.title, part.grade, *room, f"{part.fastest_mhz:g} MHz"

    show_table(("Part", "Family", "Grade", "LUTs", "Flip-flops", "Block RAMs", "DSPs", "Clock limit"), map(row, parts))


def show_boards(boards: Sequence[Board]) -> None:
    devices = ((board.name, board.device, board.part or "unknown") for board in boards if board.device)
    show_table(("Board", "Device", "Part"), devices)
    memories = (
        (
            board.name,
            board.location_of(memory),
            memory.name + " (default)" * (len(board.memories) > 1 and memory is board.default_memory),
            ", ".join(sorted(memory.kinds)),
            f"{_bytes(memory.size)} at {memory.base:#x}" + f", in {len(memory.banks)} banks" * bool(memory.bank_sizes),
            memory.data_width,
            memory.max_burst,
            memory.latency or "",
            memory.waitrequest_allowance,
            memory.timing.model if memory.timing else "ideal",
        )
        for board in boards
        for memory in board.memories
    )
    headings = ("Board", "Location", "Memory", "Kind", "Range", "Bits", "Burst", "Latency", "Allowance", "Model")
    show_table(headings, memories)
    channels = ((board.name, c.name, c.direction, c.width) for board in boards for c in board.channels)
    show_table(("Board", "Channel", "Direction", "Bits"), channels)


def _loop(loop: LoopReport) -> tuple[object, ...]:
    verdict = Text(", ".join(phrases.loop_facts(loop)), "green" if phrases.at_full_rate(loop) else "yellow")
    notes = [Text(f"{label}: {note}") for label, note in (("cause", loop.cause), ("remedy", loop.remedy)) if note]
    return phrases.position(loop.span), loop.span.text.strip(), Text("\n").join([verdict, *notes])


def _access(access: AccessReport) -> tuple[str, ...]:
    span, bursts = access.span, "yes" if access.burst else f"no: {access.reason}"
    return (
        phrases.position(span),
        phrases.quotation(span),
        access.array,
        access.direction + ", cached" * access.cached,
        bursts,
    )


def _bytes(size: int) -> str:
    scale = min(((size & -size).bit_length() - 1) // 10, 6)
    return f"{size >> 10 * scale} {('B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB')[scale]}"
