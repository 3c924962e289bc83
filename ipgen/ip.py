"""`build`, which runs the compiler, and the IP that it returns."""

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from amaranth.lib import wiring

from ipgen import synth
from ipgen.activity import Activity
from ipgen.area import Area, Estimate, shares
from ipgen.board.catalog import load_board
from ipgen.emit.files import interface_files
from ipgen.emit.output import write_files
from ipgen.emit.report import PAGE, activity_file, load_activity, report_page
from ipgen.emit.verilog import print_ip
from ipgen.emit.verilog.components import check_components
from ipgen.emit.verilog.printer import Printer
from ipgen.errors import CompileError
from ipgen.estimate import estimate, warn_of_excess
from ipgen.frontend import compile_kernel
from ipgen.frontend.source.captures import Captures
from ipgen.hw.bus.protocol import link_to
from ipgen.hw.core import OperatorModules, Sources
from ipgen.hw.probes import Probes
from ipgen.hw.top import Top
from ipgen.interface.describe import describe
from ipgen.interface.model import Bus, Interface
from ipgen.interface.options import Options
from ipgen.ir.nodes import Function
from ipgen.lang.kernel import Kernel
from ipgen.passes.memory.handoffs import order_handoffs
from ipgen.report import Report
from ipgen.schedule import KernelPlan, plan_together
from ipgen.targets import Goal, Target, find_part

_FULLEST, _SLIGHT = 0.85, 0.02  # of a resource of the part
_RETREATS = (0.5, 0.4, 0)  # the room for lanes in each further attempt, as a share of what the one before spent


@dataclass(frozen=True)
class KernelInfo:
    """`local_bytes` is the size of the variables that a work-group shares, with their padding."""

    name: str
    local_bytes: int


class IP:
    """Compiled kernels behind one set of bus interfaces. `build` makes it."""

    def __init__(
        self,
        kernels: Sequence[Kernel],
        interface: Interface,
        plans: Sequence[KernelPlan],
        _captures: Mapping[Kernel, Captures] | None = None,
    ) -> None:
        self._kernels = tuple(kernels)
        self._captures = _captures or {}
        self._interface = interface
        self._plans = tuple(plans)
        self._sources = Sources(plan.function for plan in plans)
        self._activity: Activity | None = None  # what the latest simulation recorded

    def __repr__(self) -> str:
        return f"<ipgen.IP {self.name}: {', '.join(self.kernels)} on {self._interface.bus}>"

    @property
    def name(self) -> str:
        """The name of the top module, and the stem of the files."""
        return self._interface.name

    @property
    def kernels(self) -> Mapping[str, KernelInfo]:
        """The kernels by name."""
        infos = [
            KernelInfo(self._interface.label(kernel), kernel.function.grid.local_bytes if kernel.function.grid else 0)
            for kernel in self._interface.kernels
        ]
        return {info.name: info for info in infos}

    @property
    def report(self) -> Report:
        """Every kernel's loops, accesses and storage."""
        return Report(tuple(plan.report for plan in self._plans))

    @functools.cached_property
    def estimate(self) -> Estimate:
        """`luts`, `flip_flops`, `dsps` and `block_rams` as `ipgen synth` counts them, with no synthesis.

        They leave out the user's own Verilog. It warns if they will not fit the part, and so does `write`.
        """
        warn_of_excess(self._area, self._interface)
        return self._area

    @functools.cached_property
    def _area(self) -> Estimate:
        return estimate(self._printed[0].netlists, self._interface, self._plans, self._sources)

    def _less_room(self, share: float) -> Area | None:
        """If the lanes overfill the part, room for that share of them. The passes go by a rough area, so the netlist
        has the last word on any resource that the lanes take."""
        part, spent = self._interface.part, sum((plan.spent for plan in self._plans), Area())
        taken = [resource for resource, fraction in shares(spent, part).items() if fraction > _SLIGHT]
        full = [resource for resource in taken if shares(self._area, part)[resource] > _FULLEST]
        cuts = {resource: int(share * getattr(spent, resource)) for resource in full}
        return replace(spent, **cuts) if cuts else None

    def component(self) -> wiring.Component:
        """A new copy of the IP as an Amaranth component, in the `sync` domain."""
        return Top(self._interface, self._plans, self._sources)

    def write(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the Verilog, manifest, board spec, drivers, packaging and report, and return their paths.

        If this fails or is interrupted, the folder keeps what it held.
        """
        files = {f"{self.name}.v": self._verilog} | interface_files(self._interface) | self._report_files(Path(folder))
        files |= self._externs
        write_files(Path(folder), files, self._inputs)
        return [Path(folder, name) for name in files]

    def _report_files(self, folder: Path) -> dict[str, str | bytes]:
        """The page shows what the folder holds about this very Verilog. This IP's own simulation comes first."""
        name, verilog, waits = self.name, self._verilog, [probe.span for probe in self._probes.waits]
        digest, syntheses = synth.digest(verilog, self._externs), synth.load(folder, name, verilog, self._externs)
        activity = self._activity or load_activity(folder, name, digest, waits)
        page = report_page(self._interface, self.report, self.estimate, syntheses, activity)
        return {PAGE: page, **(activity_file(name, digest, self._activity) if self._activity else {})}

    @property
    def _inputs(self) -> list[Path]:
        """The files that the IP was built from."""
        board = self._interface.board
        sources = [Path(kernel.function.span.file) for kernel in self._interface.kernels]
        sources += (file.path for file in self._interface.externs)
        return [*sources, board.path] if board and board.path else sources

    @property
    def _verilog(self) -> str:
        return self._hardware[0]

    @property
    def _externs(self) -> dict[str, bytes]:
        """The user's own Verilog files, by the names of their copies."""
        return {file.name: file.contents for file in self._interface.externs}

    @property
    def _probes(self) -> Probes:
        return self._hardware[1]

    @functools.cached_property
    def _hardware(self) -> tuple[str, Probes]:
        printer, probes = self._printed
        return printer.text(), probes

    @functools.cached_property
    def _printed(self) -> tuple[Printer, Probes]:
        top = Top(self._interface, self._plans, self._sources, operators=OperatorModules(self.name))
        return print_ip(top), top.probes


def build(
    *kernels: Kernel,
    name: str | None = None,
    bus: Bus = "axi4",
    control: Literal["registers", "wires"] = "registers",
    board: str | os.PathLike[str] | None = None,
    part: str | None = None,
    clock_mhz: float = 100,
    optimize: Goal = "balanced",
    data_width: int | None = None,
    address_width: int | None = None,
    max_burst: int | None = None,
    latency: int | None = None,
    debug: bool = False,
    split_banks: bool = False,
) -> IP:
    """Compile one or more kernels into one IP.

    Args:
        name: Names the top module and the files. By default it is the first kernel's.
        bus: "axi4" or "avalon". It picks the clock and reset, the control registers, the streams and the packaging.
        control: "registers", or "wires" for a start/done handshake with the arguments on wires.
        board: A built-in board's name, or the path of a `board_spec.xml`. Its memories then set the next four.
        part: The FPGA, such as "xc7z020", with or without its package and speed grade. It sets the delays and the
            shapes of the DSPs and RAMs. By default it is the board's, else "lfe5u-85f".
        clock_mhz: The clock that the pipelines are cut for.
        optimize: "balanced" shares costly operators wherever no loop gets slower for it. "area" builds one of each
            kind, whatever that costs in cycles. "speed" gives loops lanes, and nests such as matrix products tiled
            arrays of them, until the bus or the part is full.
        data_width: Bits of each memory port, where its `Memory` does not say. 64 by default.
        address_width: Likewise, the bits of its byte addresses. 64 by default.
        max_burst: Likewise, the most beats in a burst. 16 by default.
        latency: Likewise, the cycles of read latency to hide. 64 by default.
        debug: The hardware stops at a failed assertion or an index out of range, and counts its cycles and stalls.
        split_banks: A board memory of several banks gets a port for each, and is interleaved as its spec says.

    Raises:
        CompileError: A kernel or an option cannot be built.
        BoardError: The board spec is malformed, or lacks a memory that a kernel asks for.
    """
    _check_kernels(kernels)
    options = Options(
        name=name,
        bus=bus,
        control=control,
        board=None if board is None else load_board(board),
        part=None if part is None else find_part(part),
        clock_mhz=clock_mhz,
        optimize=optimize,
        data_width=data_width,
        address_width=address_width,
        max_burst=max_burst,
        latency=latency,
        debug=debug,
        split_banks=split_banks,
    )
    captures = {kernel: Captures() for kernel in kernels}
    functions = []
    for kernel in kernels:
        with captures[kernel].recording():
            functions.append(compile_kernel(kernel, debug=bool(debug)))
    interface = describe(functions, options)
    check_components(functions)
    ip = IP(kernels, interface, plan_kernels(functions, interface), captures)
    for share in _RETREATS:
        if room := ip._less_room(share):
            ip = IP(kernels, interface, plan_kernels(functions, interface, room), captures)
    return ip


def plan_kernels(functions: Sequence[Function], interface: Interface, room: Area | None = None) -> list[KernelPlan]:
    ports = interface.port_of
    links = {array: link_to(port) for array, port in ports.items()}
    hosted = {array for array, port in ports.items() if port.kind != "device"}
    ordered = order_handoffs(functions, ports, hosted)
    target = Target(interface.part, interface.clock_mhz, interface.goal)
    return plan_together(ordered, target, links, room)


def _check_kernels(kernels: Sequence[object]) -> None:
    if not kernels:
        raise CompileError("build needs at least one kernel")
    for position, kernel in enumerate(kernels):
        if not isinstance(kernel, Kernel):
            remedy = "decorate it with @kernel" if callable(kernel) else "write build(first, second, bus=...)"
            raise CompileError(f"{getattr(kernel, '__name__', kernel)!r} is not a kernel", help=remedy)
        if kernel in kernels[:position]:
            message = f"the kernel {kernel.__name__!r} is given twice"
            raise CompileError(message, help="for two copies, make each with a factory function")
