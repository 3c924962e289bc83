"""One function for each command."""

import dataclasses
import functools
import json
import sys
import warnings
import webbrowser
from argparse import Namespace
from pathlib import Path

from ipgen import ip as compiler
from ipgen import synth as synthesis
from ipgen.board.catalog import builtin_boards, load_board
from ipgen.cli import summary
from ipgen.cli.dump import Dump
from ipgen.cli.parser import BUILD_OPTIONS, BUILD_SWITCHES
from ipgen.emit import board_spec as spec
from ipgen.emit.output import write_files
from ipgen.emit.report import PAGE
from ipgen.interface.options import module_name
from ipgen.passes.manager import listening
from ipgen.targets import all_parts, find_part


def compile_source(options: Namespace) -> compiler.IP:
    kernels = options.source.kernels(dict(options.define))
    given = {name: value for name in BUILD_OPTIONS if (value := getattr(options, name)) is not None}
    name = module_name(next(iter(kernels)) if len(kernels) == 1 else options.source.path.stem)
    given |= {name: getattr(options, name) for name in BUILD_SWITCHES}
    build = functools.partial(compiler.build, *kernels.values(), **{"name": name, **given})
    if options.dump_ir is None:
        return build()
    dump = Dump(options.dump_ir)
    with listening(dump.step):
        ip = build()
    dump.keep(ip._plans)
    return ip


def _folder(ip: compiler.IP, options: Namespace) -> Path:
    return options.output or Path("build", ip.name)


def _write_page(ip: compiler.IP, folder: Path) -> Path:
    write_files(folder, ip._report_files(folder), ip._inputs)
    print(f"Wrote {folder / PAGE}", file=sys.stderr)
    return folder / PAGE


def build(options: Namespace) -> None:
    ip = compile_source(options)
    folder = _folder(ip, options)
    written = ip.write(folder)
    if not options.quiet:
        summary.show_build(ip._interface, ip.report, ip.estimate)
        summary.say(f"\nWrote to {folder}: {', '.join(path.name for path in written)}")


def sim(options: Namespace) -> None:
    from ipgen.cli.simulation import simulate  # only this command needs the runtime, which is slow to load

    ip = compile_source(options)
    simulate(ip, options)
    if options.output is not None:
        _write_page(ip, options.output)


def explore(options: Namespace) -> None:
    from ipgen.cli import exploration

    exploration.explore(options)


def report(options: Namespace) -> None:
    ip = compile_source(options)
    if options.json:
        print(json.dumps(dataclasses.asdict(ip.report), indent=2))
    else:
        summary.show_build(ip._interface, ip.report, ip.estimate)
        summary.show_registers(ip._interface)
    if options.open or options.output is not None:
        page = _write_page(ip, _folder(ip, options))
        if options.open and not webbrowser.open(page.resolve().as_uri()):
            warnings.warn(f"found no browser; open {page} yourself", stacklevel=1)


def synth(options: Namespace) -> None:
    ip = compile_source(options)
    print(f"Synthesising {ip.name}. The tools' first run on a machine takes a few minutes longer.", file=sys.stderr)
    part = ip._interface.part
    family = options.family or part.family.synthesis
    result = synthesis.synthesize(
        ip._verilog, ip.name, family, route=not options.no_route, part=part, externs=ip._externs
    )
    summary.show_synthesis(result, ip._interface.clock_mhz)
    if options.output is not None:
        ip.write(options.output)
        synthesis.save(options.output, ip.name, result)
        _write_page(ip, options.output)


def bitstream(options: Namespace) -> None:
    from ipgen.cli.bitstream import write_bitstream  # it needs an extra

    write_bitstream(options, compile_source)


def board_spec(options: Namespace) -> None:
    ip = compile_source(options)
    text, output = spec.board_spec(ip._interface), options.output
    if output is None:
        print(text, end="")
    else:
        target = output / "board_spec.xml" if output.is_dir() else output
        write_files(target.parent, {target.name: text}, ip._inputs)


def boards(options: Namespace) -> None:
    summary.show_boards([load_board(board) for board in options.boards or builtin_boards()])


def parts(options: Namespace) -> None:
    summary.show_parts([find_part(name) for name in options.parts] or all_parts())
