"""A pipe of blocks: one RAM of several buffers, which pass from the writer to the reader and back."""

from amaranth import Cat, Elaboratable, Module, Mux, Signal
from amaranth.lib import stream
from amaranth.lib.memory import Memory

from ipgen.ir.attributes import Channel


class Port:
    """A port of the RAM, whose address counts within one end's buffer."""

    def __init__(self, name: str, words: int, width: int) -> None:
        self.en = Signal(name=f"{name}_enable")
        self.addr = Signal(range(words), name=f"{name}_index")
        self.data = Signal(width, name=f"{name}_data")


class PingPong(Elaboratable):
    """Each end has a buffer, and `depth` more may wait between them. A transfer on `i` or `o` moves that end on.

    The reader gives its buffer back as soon as it `wants` the next. Ask for the ports before this is elaborated.
    """

    job = "The buffers of a pipe of blocks"

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.i = stream.Signature(channel.width).create(path=("i",))
        self.o = stream.Signature(channel.width).create(path=("o",))
        self.wanted = Signal(name="wanted")
        self.level = Signal(range(channel.depth + 2), name="level")
        self.write_port = Port(f"{channel.name}_write", channel.block_words, channel.width)
        self._reads: list[tuple[Port, bool]] = []

    def read_port(self, *, at_writer: bool) -> Port:
        port = Port(f"{self._channel.name}_read{len(self._reads)}", self._channel.block_words, self._channel.width)
        self._reads.append((port, at_writer))
        return port

    def elaborate(self, platform: object) -> Module:
        m, channel = Module(), self._channel
        count = channel.depth + 2
        filling = Signal(range(count), name="filling")
        reading = Signal(range(count), init=count - 1, name="reading")
        free = Signal(range(count), init=count - 1, name="free")
        held = Signal(name="held")
        push, pop, release = self.i.valid & self.i.ready, self.o.valid & self.o.ready, held & self.wanted
        for buffer, moves in ((filling, push), (reading, pop)):
            with m.If(moves):
                m.d.sync += buffer.eq(Mux(buffer == count - 1, 0, buffer + 1))
        m.d.sync += [
            held.eq(pop | held & ~self.wanted),
            self.level.eq(self.level + push - pop),
            free.eq(free + release - push),
        ]
        m.d.comb += [self.i.ready.eq(free != 0), self.o.valid.eq(self.level != 0)]

        for number, (port, at_writer) in enumerate(self._reads):  # a block RAM has one port to read by
            m.submodules[f"buffers{number}"] = ram = Memory(shape=channel.width, depth=count << len(port.addr), init=[])
            read, write, given = ram.read_port(), ram.write_port(), self.write_port
            m.d.comb += [write.en.eq(given.en), write.addr.eq(Cat(given.addr, filling)), write.data.eq(given.data)]
            m.d.comb += [read.en.eq(port.en), read.addr.eq(Cat(port.addr, filling if at_writer else reading))]
            m.d.comb += port.data.eq(read.data)
        return m
