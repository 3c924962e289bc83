"""Starts an SDR SDRAM in a SoC that has no processor, and so no BIOS to do it."""

from typing import Any

from litedram.init import get_sdram_phy_init_sequence
from migen import Case, If, Signal

from ipgen.litex.module import Module

_GAP = 16  # cycles between two commands, which the BIOS would spend on writing the registers


class SdramStartUp(Module):
    """After a reset it plays LiteDRAM's sequence to the chip, and then hands it to the controller and raises `done`."""

    def __init__(self, sdram: Any) -> None:
        settings, phase = sdram.controller.settings, sdram.dfii.ext_dfi.phases[0]
        assert settings.phy.memtype == "SDR", "later kinds of DRAM also need their delays calibrated"
        sequence: Any = get_sdram_phy_init_sequence(settings.phy, settings.timing)[0]
        self.done = Signal(name="done")
        step = Signal(max=len(sequence) + 2, name="step")
        wait = Signal(max=max(delay for *_, delay in sequence) + _GAP + 1, name="wait")

        commands: dict[int, Any] = {}
        delays: dict[int, Any] = {len(sequence): self.done.eq(1)}
        for index, (_, address, bank, flags, delay) in enumerate(sequence):
            lowered = [pin for pin in ("cs", "ras", "cas", "we") if f"DFII_COMMAND_{pin.upper()}" in flags.split("|")]
            commands[index] = [phase.address.eq(address), phase.bank.eq(bank)]
            commands[index] += [getattr(phase, f"{pin}_n").eq(0) for pin in lowered]
            delays[index] = wait.eq(delay + _GAP)

        self.comb += [sdram.dfii.ext_dfi_sel.eq(~self.done), phase.cke.eq(1), If(wait == 0, Case(step, commands))]
        self.sync += If(wait != 0, wait.eq(wait - 1)).Elif(~self.done, step.eq(step + 1), Case(step, delays))
