"""The command line's grammar. Values are checked by the code that uses them."""

import argparse
import re
from importlib import metadata
from pathlib import Path
from typing import Any

from ipgen.cli.defines import define, defines
from ipgen.cli.source import Source
from ipgen.synth import FAMILIES

BUILD_OPTIONS: dict[str, dict[str, Any]] = {
    "name": {"help": "the top module and the files (default: the kernel's name, or the file's if it has several)"},
    "bus": {"metavar": "axi4|avalon", "help": "the bus of the control registers, streams and memories (default: axi4)"},
    "control": {"metavar": "registers|wires", "help": "how kernels are started (default: registers)"},
    "board": {"help": "a built-in board's name, or the path of a board_spec.xml"},
    "part": {"help": "the FPGA, such as xc7z020 or XC7Z020CLG400-1 (default: the board's, else lfe5u-85f)"},
    "clock_mhz": {"type": float, "metavar": "F", "help": "the clock that pipelines are cut for (default: 100)"},
    "optimize": {"metavar": "balanced|area|speed", "help": "share operators, or add lanes (default: balanced)"},
    "data_width": {"type": int, "metavar": "BITS", "help": "of a memory port (default: 64)"},
    "address_width": {"type": int, "metavar": "BITS", "help": "of a memory port (default: 64)"},
    "max_burst": {"type": int, "metavar": "BEATS", "help": "the longest burst (default: 16)"},
    "latency": {"type": int, "metavar": "CYCLES", "help": "the read latency to hide (default: 64)"},
}
_UNLISTED = ("name", "board")  # `explore` takes no list of these with commas


def shape(text: str) -> tuple[int, ...]:
    """Lengths such as 1024, 32x48 or 32,48."""
    return tuple(map(count, re.split("[xX,]", text)))


def count(text: str) -> int:
    if (number := int(text)) < 0:
        raise ValueError(text)
    return number


def positive(text: str) -> int:
    if not (number := count(text)):
        raise ValueError(text)
    return number


def flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


BUILD_SWITCHES = {
    "debug": "stop at a failed assert or a bad index, and count cycles and stalls",
    "split_banks": "give each bank of the board's memories a port, and interleave them",
}

# What the cycles of a simulation depend on, besides the IP.
SIMULATION_OPTIONS: dict[str, dict[str, Any]] = {
    "arg": {
        "action": "append",
        "default": [],
        "metavar": "NAME=VALUE",
        "help": "a number for a scalar or a Register, or a tuple for a record; "
        "for an array or input stream a .npy file, or random values as SHAPE, LOW..HIGH "
        "or SHAPE:LOW..HIGH; for an output stream, how many elements to read",
    },
    "size": {"type": count, "metavar": "N", "help": "the length of every other axis, and every other integer"},
    "seed": {"type": count, "default": 0, "help": "of the random inputs and stalls (default: 0)"},
    "global_size": {"type": shape, "metavar": "SHAPE", "help": "of an ND-range kernel (default: --size)"},
    "local_size": {"type": shape, "metavar": "SHAPE", "help": "of its work-groups"},
    "stall": {"type": float, "default": 0.0, "metavar": "P", "help": "the chance that a bus pauses in a cycle"},
    "memory_latency": {"type": count, "metavar": "CYCLES", "help": "(default: what each port was built for)"},
    "memory_model": {
        "metavar": "board|ideal",
        "help": "the board's DRAM or PCIe link, or a fixed latency (default: board, unless --memory-latency is given)",
    },
    "simulator": {"metavar": "icarus|verilator", "help": "(default: by the size of the run)"},
    "rtol": {"type": float, "help": "the relative tolerance for floats; 0 demands the same bits"},
}


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(f"ipgen {metadata.version('ipgen-hls')}")
        parser.exit()


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ipgen", description="Compile Python kernels into FPGA IP.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def compiling(name: str, summary: str, *, lists: bool = False) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        _add_source(command, lists=lists)
        return command

    build = compiling("build", "write Verilog, drivers, packaging and the report")
    build.add_argument("-o", "--output", type=Path, metavar="DIR", help="the folder (default: build/NAME)")
    build.add_argument("-q", "--quiet", action="store_true", help="print no summary")

    sim = _add_simulation(compiling("sim", "simulate the Verilog and check it against the Python"))
    sim.add_argument("--waves", metavar="FILE", help="write the waveforms, as .vcd or .fst")
    sim.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="save what the kernels wrote, as NAME.npy, and report.html"
    )

    _add_exploration(compiling("explore", "try every combination of options, and show the Pareto front", lists=True))

    report = compiling("report", "show loops, accesses, storage, interfaces and registers")
    report.add_argument("--json", action="store_true", help="print the compiler's report as JSON")
    report.add_argument("--open", action="store_true", help="also write report.html, and show it in a browser")
    report.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="write report.html there (default with --open: build/NAME)"
    )

    synth = compiling("synth", "measure area and clock with Yosys and nextpnr")
    synth.add_argument("--family", choices=list(FAMILIES), help="only ecp5 gives a clock (default: the part's)")
    synth.add_argument("--no-route", action="store_true", help="stop at the area, which is much quicker")
    synth.add_argument("-o", "--output", type=Path, metavar="DIR", help="also write the IP there, with these figures")

    _add_bitstream(compiling("bitstream", "route a LiteX SoC with the IP for a ULX3S board"))

    spec = compiling("board-spec", "print the board_spec.xml that describes the IP's interfaces")
    spec.add_argument("-o", "--output", type=Path, metavar="FILE", help="write it to a file instead")

    boards = commands.add_parser("boards", help="list the built-in boards, or show how a spec is read")
    boards.add_argument("boards", nargs="*", metavar="BOARD", help="a built-in name or a path")

    parts = commands.add_parser("parts", help="list the parts, or show how a name is read")
    parts.add_argument("parts", nargs="*", metavar="PART", help="with or without its package and speed grade")
    return parser


def _add_source(command: argparse.ArgumentParser, *, lists: bool) -> None:
    """The kernels, and how to build them. With `lists`, an option takes several values."""
    command.add_argument(
        "source",
        type=Source.parse,
        metavar="FILE.py[:KERNEL,...]",
        help="all of the file's kernels, or those named",
    )
    if not lists:
        command.add_argument(
            "--dump-ir", type=Path, metavar="DIR", help="write the compiler's IR there after each pass"
        )
    group = command.add_argument_group("build options")
    for option, settings in BUILD_OPTIONS.items():
        group.add_argument(flag(option), **(_listed(option, settings) if lists else settings))
    for switch, meaning in BUILD_SWITCHES.items():
        group.add_argument(flag(switch), action="store_true", help=meaning)
    group.add_argument(
        "-D",
        "--define",
        type=defines if lists else define,
        action="append",
        default=[],
        metavar="NAME=VALUE" + ",..." * lists,
        help="replaces the value that the file's top level gives to NAME, such as a number of lanes",
    )


def _add_simulation(command: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = command.add_argument_group("inputs and simulation")
    for option, settings in SIMULATION_OPTIONS.items():
        group.add_argument(*["-a"] * (option == "arg"), flag(option), **settings)
    return group


def _add_bitstream(bitstream: argparse.ArgumentParser) -> None:
    bitstream.set_defaults(board="ulx3s")
    bitstream.add_argument("-o", "--output", type=Path, metavar="DIR", help="the folder (default: build/NAME_ulx3s)")
    defaults = "Here --board is ulx3s by default, and --clock-mhz is 1.5 times --soc-mhz."
    group = bitstream.add_argument_group("the SoC", defaults)
    group.add_argument("--soc-mhz", type=float, default=50, metavar="F", help="the clock that it runs at (default: 50)")
    group.add_argument("--baud", type=positive, default=115200, help="of its bridge to the host (default: 115200)")
    group.add_argument("--seed", type=positive, default=1, help="of the placement (default: 1)")


def _add_exploration(explore: argparse.ArgumentParser) -> None:
    _add_simulation(explore)
    group = explore.add_argument_group("exploration")
    group.add_argument("--synth", action="store_true", help="take the area from Yosys, and not from the estimate")
    group.add_argument("--route", action="store_true", help="the same, and on an ECP5 take the clock from nextpnr")
    group.add_argument("-j", "--jobs", type=positive, metavar="N", help="points at a time (default: one for each core)")
    group.add_argument("--dask", metavar="ADDRESS", help="run the points on the cluster of this Dask scheduler")
    group.add_argument("--timeout", type=positive, metavar="SECONDS", help="after which a point fails (default: none)")
    group.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="DIR",
        help="for the results, the plot and the cache (default: build/FILE_explore)",
    )


def _listed(option: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The settings of an option that takes several values."""
    kind = settings.get("type", str)

    def values(text: str) -> list[Any]:
        return [text] if option in _UNLISTED else [kind(value.strip()) for value in text.split(",")]

    values.__name__ = kind.__name__  # for argparse's complaints
    words = "the goals (default: all)" if option == "optimize" else settings["help"]
    metavar = settings.get("metavar", option.upper()) + ",..." * (option not in _UNLISTED)
    return {"type": values, "action": "extend", "metavar": metavar, "help": words}
