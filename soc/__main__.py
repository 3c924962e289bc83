"""`python -m soc [FOLDER]`: builds a RISC-V SoC with four IPs, and runs `firmware.c` on it in Verilator."""

import functools
import sys
from pathlib import Path

import ipgen
from ipgen.litex import add_ip
from soc import kernels
from soc.simulated import SimulatedSoC, Simulation

CYCLES = 10_000_000  # several times what the firmware takes


def make_soc():
    soc = SimulatedSoC(clock_mhz=50)
    build = functools.partial(ipgen.build, board="ulx3s", clock_mhz=50)
    add_ip(soc, build(kernels.vadd))
    add_ip(soc, build(kernels.tally))
    tape = add_ip(soc, build(kernels.play, kernels.record, name="tape", bus="avalon"))
    amplify = add_ip(soc, build(kernels.amplify))
    soc.comb += [
        tape.streams["samples"].connect(amplify.streams["samples"]),
        amplify.streams["scaled"].connect(tape.streams["scaled"]),
    ]
    return soc


def main(folder="build/soc"):
    print(f"Building the SoC in {folder}", flush=True)
    simulation = Simulation(make_soc(), folder, jobs=2)
    simulation.load(Path(__file__).with_name("firmware.c"))
    return simulation.run(CYCLES).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:2]))
