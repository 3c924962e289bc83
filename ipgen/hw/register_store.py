"""The words of one `Register`, with a port for the host and as many as the kernels ask for."""

from functools import reduce
from operator import or_
from typing import NamedTuple

from amaranth import Cat, Const, Elaboratable, Module, Mux, Signal, Value, unsigned
from amaranth.lib.memory import Memory, ReadPort

from ipgen.hw.amaranth_internals import rom
from ipgen.ir.attributes import LiveRegister, initial_word
from ipgen.schedule.live import in_ram


class Write(NamedTuple):
    enable: Value
    element: Value
    data: Value


class RegisterStore(Elaboratable):
    """The host's `host.enable` and `host_reads` are pulses, at `host.element`. `host_word` follows a read by a cycle.

    Where both write an element in one cycle, the host's write comes second. A RAM has one write port, so a kernel may
    write that only while it is `writable`. After reset a RAM is filled with its initial words, and is then `ready`.
    Ask for the kernels' ports before this is elaborated.
    """

    def __init__(self, register: LiveRegister, name: str) -> None:
        self.job = f"The register {register.name}"
        self.register, self.name = register, name
        self.host = self._write("host")
        self.host_reads = Signal(name=f"{name}_host_reads")
        self.host_word = Signal(register.width, name=f"{name}_host_word", reset_less=True)
        self.ready: Value = Signal(name=f"{name}_ready") if in_ram(register) else Const(1)
        self.writable = ~self.host.enable
        self.written = self._write("any")  # all that a RAM takes
        self._writes: list[Write] = []
        self._cells: dict[int, Signal] = {}
        self._rams: list[Memory] = []
        self._filling = Signal(name="filling")

    def cell(self, index: int) -> Signal:
        """An element, in flip-flops."""
        if index not in self._cells:
            name = self.name if self.register.depth == 1 else f"{self.name}_{index}"
            self._cells[index] = Signal(self.register.width, init=initial_word(self.register, index), name=name)
        return self._cells[index]

    def element(self, index: Value) -> Value:
        """One of the flip-flops' elements, by a tree of multiplexers."""
        level: list[Value] = [self.cell(at) for at in range(self.register.depth)]
        for bit in range((len(level) - 1).bit_length()):
            pairs = (level[at : at + 2] for at in range(0, len(level), 2))
            level = [Mux(index.bit_select(bit, 1), pair[-1], pair[0]) for pair in pairs]
        return level[0]

    def add_write(self, write: Write) -> None:
        """Of those in one cycle, a later one wins. A RAM takes one at a time."""
        self._writes.append(write)

    def read_port(self) -> ReadPort:
        """Each has a RAM of its own, since block RAMs have two ports. A word that is being written reads as it was."""
        self._rams.append(Memory(shape=self.register.width, depth=self.register.depth, init=[]))
        return self._rams[-1].read_port()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if in_ram(self.register):
            self._ram(m)
        else:
            with m.If(self.host_reads):
                m.d.sync += self.host_word.eq(self.element(self.host.element))
        writes = [self.written] if in_ram(self.register) else [*self._writes, self.host]
        for at, cell in sorted(self._cells.items()):
            for enable, index, data in writes:
                if not isinstance(index, Const) or index.value == at:
                    with m.If(enable & (index == at)):
                        m.d.sync += cell.eq(data)
        return m

    def _write(self, whose: str) -> Write:
        stem, register = f"{self.name}_{whose}", self.register
        index = Signal(range(register.depth), name=f"{stem}_index") if register.depth > 1 else Const(0)
        return Write(Signal(name=f"{stem}_writes"), index, Signal(register.width, name=f"{stem}_data"))

    def _ram(self, m: Module) -> None:
        host, written, fill = self.host, self.written, self._fill(m)
        outside = Write(
            host.enable | fill.enable, *(Mux(self.ready, *pair) for pair in zip(host[1:], fill[1:], strict=True))
        )
        m.d.comb += written.enable.eq(Cat(outside.enable, *(write.enable for write in self._writes)).any())
        for field in (1, 2):
            inside = [
                write[field] if len(self._writes) == 1 else Mux(write.enable, write[field], 0) for write in self._writes
            ]
            m.d.comb += written[field].eq(
                Mux(outside.enable, outside[field], reduce(or_, inside)) if inside else outside[field]
            )
        # If only the host writes, its reads share that port, and so a RAM with the kernel's reads.
        shares = bool(self._rams) and not self._writes
        port = self._rams[0].read_port() if shares else self.read_port()
        m.d.comb += [
            port.addr.eq(written.element if shares else host.element),
            port.en.eq(self.host_reads),
            self.host_word.eq(port.data),
        ]
        for number, ram in enumerate(self._rams):
            m.submodules[f"words{number}"] = ram
            own = ram.write_port()
            m.d.comb += [own.en.eq(written.enable), own.addr.eq(written.element), own.data.eq(written.data)]

    def _fill(self, m: Module) -> Write:
        """A word a cycle. Words that differ come from a ROM, which is read a cycle ahead."""
        register = self.register
        ahead = Signal(range(register.depth), name="next_to_fill")
        index = Signal(range(register.depth), name="to_fill")
        filling = self._filling
        last = filling & (index == register.depth - 1)
        with m.If(~self.ready):
            m.d.sync += [ahead.eq(ahead + 1), index.eq(ahead), filling.eq(~last), self.ready.eq(last)]
        if len(register.initial) == 1:
            return Write(filling, index, Const(register.initial[0], register.width))
        m.submodules.initial = words = rom(
            unsigned(register.width), [initial_word(register, at) for at in range(register.depth)]
        )
        port = words.read_port()
        m.d.comb += port.addr.eq(ahead)
        return Write(filling, index, port.data)
