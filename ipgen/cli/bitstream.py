"""`ipgen bitstream`."""

import dataclasses
import logging
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from ipgen.area import RESOURCES
from ipgen.cli.summary import say
from ipgen.emit.output import write_files
from ipgen.ip import IP
from ipgen.litex.bitstream import make_bitstream
from ipgen.litex.ulx3s import BOARD, check_rates, make_soc

_MARGIN = 1.5  # of the pipelines' clock over the SoC's, since routes are longer in a whole SoC than in the IP alone


def write_bitstream(options: Namespace, compile_source: Callable[[Namespace], IP]) -> None:
    """Nothing reaches the output folder unless the SoC fits and meets its clock."""
    check_rates(options.soc_mhz, options.baud)
    if options.clock_mhz is None:
        options.clock_mhz = _MARGIN * options.soc_mhz
    ip = compile_source(options)
    logging.basicConfig(level=logging.WARNING)  # or LiteX logs every step
    soc = make_soc(ip, mhz=options.soc_mhz, baud=options.baud)
    folder, top, part = options.output or Path("build", f"{ip.name}_{BOARD}"), f"{ip.name}_soc", ip._interface.part
    write_files(folder, {})  # a folder that cannot be written should not cost the minutes of routing

    def tell(step: str) -> None:
        print(f"{step} {top}. This can take minutes.", file=sys.stderr)

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        bitstream = make_bitstream(soc, top, part, scratch, seed=options.seed, tell=tell)
        kept = [*getattr(soc, ip.name).folder.iterdir(), scratch / "csr.csv"]
        kept += [path for path in (scratch / "gateware").iterdir() if path.suffix in (".v", ".init", ".lpf")]
        files = {path.name: path.read_bytes() for path in kept} | {f"{ip.name}.bit": bitstream.contents}
    write_files(folder, files, ip._inputs)

    room = dataclasses.asdict(part.room)
    say(f"The SoC runs at {options.soc_mhz:g} MHz, and its routing would allow {bitstream.mhz:g}.")
    say(f"Of the {part.name} it takes")
    for key, resource in RESOURCES.items():
        say(f"    {bitstream.area[key]:,} {resource} ({bitstream.area[key] / room[key]:.0%})")
    say(f"Wrote to {folder}: {ip.name}.bit, csr.csv, the SoC's sources and the IP's files")
