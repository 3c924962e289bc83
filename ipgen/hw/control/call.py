"""The state of one kernel's call, which every kind of control shares."""

from amaranth import Const, Elaboratable, Module, Signal, Value

from ipgen.interface.model import KernelInterface


class Call(Elaboratable):
    """Stands between the control logic and a kernel.

    While `requested` is high, a call is `accepted` as soon as the kernel is not `busy`, and `start` follows a cycle
    later. The `arguments` must then hold until `done`. An autorun kernel is requested once, after reset. No call is
    accepted until the registers that the kernel uses are `ready`.
    """

    job = "Tracks one call of a kernel: whether it is busy, its result, and any bus error"

    def __init__(self, kernel: KernelInterface, ready: Value | None = None) -> None:
        self.kernel = kernel
        self.ready = Const(1) if ready is None else ready
        self.returns = next((register for register in kernel.registers if register.role == "return"), None)

        # From the control logic.
        self.requested = Signal()
        self.clear_error = Signal()
        self.arguments = {
            register: Signal(register.bits, name=f"{kernel.name}_{register.name}", reset_less=True)
            for register in kernel.registers
            if register.role != "return"
        }
        # From the kernel and its memories.
        self.done = Signal(name=f"{kernel.name}_done")
        self.value = Signal(self.returns.bits if self.returns else 0, name=f"{kernel.name}_value")
        self.fault = Signal(name=f"{kernel.name}_fault")

        self.accepted = Signal()
        self.start = Signal()
        self.busy = Signal()
        self.bus_error = Signal()
        self.result = Signal(len(self.value), reset_less=True)  # the last `value`, from the cycle after `done`

    def elaborate(self, platform: object) -> Module:
        m = Module()
        requested = self.requested
        if self.kernel.function.autorun:
            after_reset = Signal(init=1)
            m.d.sync += after_reset.eq(after_reset & ~self.ready)
            requested |= after_reset
        m.d.comb += self.accepted.eq(requested & ~self.busy & self.ready)
        m.d.sync += [
            self.start.eq(self.accepted),
            self.busy.eq(self.accepted | self.busy & ~self.done),
            self.bus_error.eq(self.fault & self.busy | self.bus_error & ~self.clear_error),
        ]
        with m.If(self.done):
            m.d.sync += self.result.eq(self.value)
        return m
