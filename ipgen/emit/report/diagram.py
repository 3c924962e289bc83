"""The block diagram: kernels and their stages in a column, pipes and streams on their left, memories on their right."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import mean

from ipgen.emit import phrases
from ipgen.interface.model import Interface, MemoryPort
from ipgen.interface.pins import CONTROL
from ipgen.interface.streams import pipe_ends
from ipgen.ir.attributes import Access, Callee, Channel, Global, LiveRegister
from ipgen.ir.nodes import Block, Kind, Op, walk
from ipgen.ir.stages import by_stage
from ipgen.report import KernelReport, LoopReport, Report
from ipgen.schedule.stage_names import numbered_stages, stage_name

# In pixels. All text is monospaced, so that its width is known here.
_CHARACTER, _ROW, _GAP, _LANE, _CURVE = 7.3, 20, 44, 14, 90
_LONGEST_TEXT = 36


@dataclass
class Box:
    kind: str
    lines: list[str]  # the first is its name
    link: str
    x: int = 0
    y: int = 0
    width: int = 0
    height: int = 0

    def __post_init__(self) -> None:
        self.lines = list(map(_shorten, self.lines))
        self.width, self.height = _width(self.lines) + 32, _ROW * len(self.lines) + 12


@dataclass(frozen=True)
class Arrow:
    kind: str
    path: str
    label: str = ""
    x: int = 0
    y: int = 0
    heads: tuple[bool, bool] = (False, True)  # at its start, and at its end


@dataclass
class Diagram:
    boxes: list[Box] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    edge: tuple[int, int] = (0, 0)  # where the IP begins and ends
    width: int = 0
    height: int = 0


def block_diagram(interface: Interface, report: Report) -> Diagram:
    layout = _Layout(interface, report)
    layout.place_kernels()
    layout.draw_pipes()
    layout.draw_memories()
    diagram = layout.diagram
    diagram.width = max(diagram.edge[1], *(box.x + box.width for box in diagram.boxes)) + 2
    diagram.height = max(box.y + box.height for box in diagram.boxes) + 24
    return diagram


@dataclass(frozen=True)
class _Unit:
    """A kernel, or a stage of one. `ops` leaves out those of the stages inside it."""

    kernel: int
    box: Box
    ops: list[Op]
    arrays: list[Global]


class _Layout:
    """Units are known by their numbers."""

    def __init__(self, interface: Interface, report: Report) -> None:
        self.diagram = Diagram()
        self._interface = interface
        units = [unit for number, found in enumerate(report.kernels) for unit in _units(interface, number, found)]
        owners = {op: number for number, unit in enumerate(units) for op in unit.ops}
        self._ends = {
            channel: {direction: owners[op] for direction, (_, op) in ends.items()}
            for channel, ends in pipe_ends([kernel.function for kernel in interface.kernels]).items()
        }
        self._arrays, self._kernels = [unit.arrays for unit in units], [unit.box for unit in units]
        links = {(self._ends[pipe]["out"], self._ends[pipe]["in"]): pipe for pipe in interface.pipes}
        order = _flow_order(len(interface.kernels), [(units[out].kernel, units[into].kernel) for out, into in links])
        self._order = sorted(range(len(units)), key=lambda number: order.index(units[number].kernel))
        # One pipe between neighbours runs straight down. Any other takes a lane on the left.
        self._straight = [links[pair] for pair in zip(self._order, self._order[1:], strict=False) if pair in links]
        self._lanes = [pipe for pipe in interface.pipes if pipe not in self._straight]
        self._streams = {
            port.channel: Box(
                "stream", [port.prefix, f"{phrases.STREAM_BUSES[interface.bus]}, {port.data_width} bits"], "interfaces"
            )
            for port in interface.streams
        }
        self._sockets: dict[tuple[Channel, str], int] = {}  # the height at which a pipe's end meets its kernel

    def place_kernels(self) -> None:
        left = max((box.width + 40 for box in self._streams.values()), default=0) + 2
        self.diagram.edge = (left, 0)
        x = left + 28 + _LANE * len(self._lanes) + _width([_pipe_label(pipe) for pipe in self._lanes])
        straight = 2 * _width([_pipe_label(pipe) for pipe in self._straight])
        width, y = max(straight, 180, *(box.width for box in self._kernels)), 40
        for number in self._order:
            box, height = self._kernels[number], 0
            for channel in (*self._streams, *self._lanes):
                pitch = self._streams[channel].height + 8 if channel in self._streams else _ROW + 8
                for direction, owner in self._ends[channel].items():
                    if owner == number:
                        self._sockets[channel, direction] = y + height + pitch // 2
                        height += pitch
            box.x, box.y, box.width = x, y, width
            box.height = max(box.height, height, _ROW * (len(self._arrays[number]) + 1))
            y += box.height + _GAP
        self.diagram.boxes += self._kernels

    def draw_pipes(self) -> None:
        arrows, left, x = self.diagram.arrows, self.diagram.edge[0], self._kernels[0].x
        for pipe in self._straight:
            above, below = (self._kernels[self._ends[pipe][end]] for end in ("out", "in"))
            middle, top = x + above.width // 2, above.y + above.height
            arrows.append(Arrow("pipe", f"M{middle} {top}V{below.y}", _pipe_label(pipe), middle + 10, top + 24))
        for lane, pipe in enumerate(self._lanes):
            start, end = self._sockets[pipe, "out"], self._sockets[pipe, "in"]
            path = f"M{x} {start}H{left + _LANE * (lane + 1)}V{end}H{x}"
            arrows.append(Arrow("pipe", path, _pipe_label(pipe), left + _LANE * len(self._lanes) + 10, start - 6))
        for channel, box in self._streams.items():
            [direction] = self._ends[channel]
            y = self._sockets[channel, direction]
            box.x, box.y, box.width = 2, y - box.height // 2, left - 42
            arrows.append(Arrow("pipe", f"M{left - 40} {y}H{x}", heads=(direction == "out", direction == "in")))
            self.diagram.boxes.append(box)

    def draw_memories(self) -> None:
        interface, start = self._interface, self._kernels[0].x + self._kernels[0].width
        users: dict[MemoryPort, list[tuple[int, Global]]] = defaultdict(list)
        for number in self._order:
            box, arrays = self._kernels[number], self._arrays[number]
            for row, array in enumerate(arrays, 1):
                users[interface.port_of[array]].append((box.y + row * box.height // (len(arrays) + 1) + 4, array))
        bend = start + _width([_shorten(array.name) for array in interface.port_of]) + 28
        edge = bend + _CURVE * bool(users)
        self.diagram.edge = (self.diagram.edge[0], edge)
        x, control = edge + 40, _control_box(interface)
        outside, free = [], 2
        if interface.launched or interface.live:
            control.x, control.y, free = x, free, free + control.height + 16
            outside.append(control)
            self.diagram.arrows.append(Arrow("control", f"M{x} {control.y + control.height // 2}H{edge}"))
        for port, arrays in sorted(users.items(), key=lambda item: mean(y for y, _ in item[1])):
            box = _memory_box(port)
            box.height = max(box.height, 14 * (len(arrays) + 1))
            box.x, box.y = x, max(free, round(mean(y for y, _ in arrays)) - box.height // 2)
            free = box.y + box.height + 16
            outside.append(box)
            for row, (y, array) in enumerate(arrays, 1):
                end, middle = box.y + row * box.height // (len(arrays) + 1), (bend + edge) // 2
                path = f"M{start} {y}H{bend}C{middle} {y} {middle} {end} {edge} {end}H{x}"
                heads = (array.read, array.written)
                self.diagram.arrows.append(Arrow("memory", path, _shorten(array.name), start + 16, y - 5, heads))
        for box in outside:
            box.width = max(other.width for other in outside)
        self.diagram.boxes += outside


def _flow_order(kernels: int, links: Sequence[tuple[int, int]]) -> list[int]:
    """Writers before their readers as far as cycles allow, and otherwise as they were given."""
    order: list[int] = []
    left = list(range(kernels))
    while left:
        fed = {reader for writer, reader in links if writer in left and writer != reader}
        order.append(min(left, key=lambda k: (k in fed, not (order and (order[-1], k) in links))))
        left.remove(order[-1])
    return order


def _units(interface: Interface, number: int, report: KernelReport) -> Iterator[_Unit]:
    """The kernel, and then its stages. An array goes with each stage that uses it, or else with the kernel."""
    kernel = interface.kernels[number]
    function, label, link = kernel.function, interface.label(kernel), f"k{number}"
    arrays = [parameter for parameter in function.parameters if isinstance(parameter, Global)]

    def used(ops: Sequence[Op]) -> set[Global]:
        return {op.array for op in ops if isinstance(op.attr, Access)}

    stages = []
    for stage, position in numbered_stages(function.body):
        ops, spans = _own(stage.ahead), {node.span for node in walk(stage.ahead)}
        loops = [loop for loop in report.loops if loop.stage == position and loop.span in spans]
        lines = [f"{label}, {phrases.stage_label(position)}", stage_name(stage), ", ".join(_pace(loops)), *_uses(ops)]
        box = Box("kernel stage", [line for line in lines if line], link)
        stages.append(_Unit(number, box, ops, [array for array in arrays if array in used(ops)]))
    ops, loops = _own(function.body), [loop for loop in report.loops if not loop.stage]
    facts = _pace(loops) if not stages or any(loop.ii and not loop.initializes for loop in loops) else []
    facts += [f"{len(stages)} stage{'s' * (len(stages) > 1)}"] * bool(stages)
    facts += ["autorun"] * function.autorun + ["ND-range"] * bool(function.grid)
    lines = [label, ", ".join(facts), *_uses(ops)]
    for role, heading in (("array", "on chip"), ("state", "state")):
        if names := dict.fromkeys(item.name or "table" for item in report.storage if item.role == role):
            lines.append(f"{heading}: {', '.join(names)}")
    elsewhere = {array for stage in stages for array in stage.arrays} - used(ops)
    yield _Unit(number, Box("kernel", lines, link), ops, [array for array in arrays if array not in elsewhere])
    yield from stages


def _own(block: Block) -> list[Op]:
    return [op for op, path in by_stage(block) if not path]


def _pace(loops: Sequence[LoopReport]) -> list[str]:
    intervals = sorted({loop.ii for loop in loops if loop.ii and not loop.initializes})
    verdict = f"II {', '.join(map(str, intervals))}" if intervals else "no loop"
    return [verdict, *["waits for memory"] * any(loop.waits for loop in loops)]


def _uses(ops: Sequence[Op]) -> Iterator[str]:
    """Of registers, and of the user's modules."""
    for verb, kind in (("reads", Kind.SAMPLE), ("writes", Kind.UPDATE), ("calls", Kind.EXTERN)):
        named = (op.attr for op in ops if op.kind is kind and isinstance(op.attr, LiveRegister | Callee))
        if names := dict.fromkeys(each.name for each in named):
            yield f"{verb}: {', '.join(names)}"


def _control_box(interface: Interface) -> Box:
    if interface.control == "wires":
        lines = ["start, done and arguments"] * bool(interface.launched) + ["live values"] * bool(interface.live)
        return Box("control", ["wires", *lines], "interfaces")
    lines = [CONTROL[interface.bus], f"{phrases.CONTROL_BUSES[interface.bus]} registers"]
    return Box("control", lines, "registers" if interface.launched else "live")


def _memory_box(port: MemoryPort) -> Box:
    name = f"{port.kind} memory, location {port.buffer_location}"
    prefixes = (bus.prefix for bus in port.buses)
    return Box("memory", [name, *prefixes, f"{phrases.MEMORY_BUSES[port.bus]}, {port.data_width} bits"], "interfaces")


def _pipe_label(pipe: Channel) -> str:
    blocks = f" blocks of {pipe.block_words}" if pipe.block_words else ""
    return f"{_shorten(pipe.name)} [{pipe.depth}{blocks}]"


def _shorten(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"


def _width(texts: Sequence[str]) -> int:
    return round(_CHARACTER * max(map(len, texts), default=0))
