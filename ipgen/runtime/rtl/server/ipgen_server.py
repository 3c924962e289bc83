"""The cocotb test that runs inside the simulator. It drives the clock and does what the host asks.

It stands in a folder of its own and imports nothing of ipgen, so that the simulator starts quickly.
"""

import functools
import os
from multiprocessing.connection import Connection
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge, RisingEdge, Timer


@cocotb.test()
async def serve(bench: Any) -> None:
    """A request is variables to set, whether to run until the bench pauses, and variables to read."""

    @functools.cache
    def handle(path: str) -> Any:
        name, _, index = path.removesuffix("]").partition("[")
        found = functools.reduce(getattr, name.split("."), bench)
        return found[int(index)] if index else found

    def value(path: str) -> int:
        bits = str(handle(path).value)
        return int(bits, 2) if bits.isdigit() else 0  # the monitors report unknown bits

    host = Connection(int(os.environ["IPGEN_LINK"]))
    await Timer(1)  # let the bench give its variables their initial values
    Clock(bench.clk, int(os.environ["IPGEN_PERIOD_PS"]), "ps", impl="gpi").start(start_high=False)
    try:
        while request := host.recv():  # simulated time stands still meanwhile
            settings, run, paths = request
            for path, setting in settings.items():
                handle(path).value = setting
            if run:
                bench.paused.value = 0
                await RisingEdge(bench.paused)
                await FallingEdge(bench.clk)
            host.send([value(path) for path in paths])
    except (EOFError, ConnectionError):
        pass  # the host has gone, so the simulation ends
