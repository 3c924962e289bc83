"""The SoC of `ipgen bitstream`: an IP, the ULX3S's SDRAM, and a bridge from its serial port to both."""

from typing import Any

from litex_boards.targets.radiona_ulx3s import BaseSoC

from ipgen import synth
from ipgen.errors import CompileError
from ipgen.ip import IP
from ipgen.litex.core import add_ip
from ipgen.litex.sdram import SdramStartUp

BOARD = "ulx3s"
_PARTS = ("lfe5u-12f", "lfe5u-25f", "lfe5u-45f", "lfe5u-85f")
_CLOCKS_MHZ = (20, 100)
_BAUDS = (1200, 3_000_000)
_DIGEST_DIGITS = 12
_CYCLES_PER_BIT = 8  # the fewest with which the receiver finds the middle of a bit


def check_rates(mhz: float, baud: int) -> None:
    if not _CLOCKS_MHZ[0] <= mhz <= _CLOCKS_MHZ[1]:
        raise CompileError(f"the SoC's clock must be from {_CLOCKS_MHZ[0]} to {_CLOCKS_MHZ[1]} MHz, not {mhz:g}")
    if not _BAUDS[0] <= baud <= (fastest := min(_BAUDS[1], int(mhz * 1e6 / _CYCLES_PER_BIT))):
        raise CompileError(f"the baud rate must be from {_BAUDS[0]} to {fastest}, not {baud}")


def make_soc(ip: IP, *, mhz: float, baud: int) -> Any:
    """It has no processor, which would be most of the logic, and no L2 cache, which a host would have to flush."""
    _check_ip(ip)
    digest = synth.digest(ip._verilog, ip._externs)[:_DIGEST_DIGITS]

    class Identified(BaseSoC):
        """A bridge compares the identifier with its map's, and so notices another bitstream."""

        def add_identifier(self, name: str = "identifier", identifier: str = "", with_build_time: bool = True) -> None:
            super().add_identifier(name, f"{ip.name} {digest} on ULX3S", with_build_time=False)

    soc = Identified(
        device=ip._interface.part.name.upper(),
        sys_clk_freq=mhz * 1e6,
        cpu_type=None,
        integrated_sram_size=0,
        l2_size=0,
        with_uart=False,
        with_timer=False,
        with_uartbone=True,
        uart_baudrate=baud,
    )
    soc.sdram_start_up = SdramStartUp(soc.sdram)
    add_ip(soc, ip)
    return soc


def _check_ip(ip: IP) -> None:
    interface, own_soc = ip._interface, "put the IP in a SoC of your own, with ipgen.litex.add_ip"
    if interface.board is None or interface.board.name != BOARD:
        raise CompileError(f"a bitstream can only be made for the board {BOARD}", help=f"for another, {own_soc}")
    if interface.part.name not in _PARTS:
        raise CompileError(f"no ULX3S has the part {interface.part.name}", help=f"give one of {', '.join(_PARTS)}")
    if interface.control == "wires":
        remedy = f"leave out --control wires, or {own_soc}"
        raise CompileError("a host cannot reach an IP that is controlled by wires", help=remedy)
    if interface.streams:
        names = ", ".join(repr(stream.channel.name) for stream in interface.streams)
        remedy = f"add a kernel for each pipe's other end, or {own_soc}"
        raise CompileError(f"nothing on the board is connected to the stream ports {names}", help=remedy)
