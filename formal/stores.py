"""Proofs of what holds a `Register`'s elements, and of the buffers of a pipe of blocks.

Each follows one word, which the solver chooses, and so holds for every word.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any
from unittest import mock

from amaranth import Array, Cat, Const, Mux, Signal, Value
from amaranth.lib.memory import ReadPort

from formal.harness import Harness
from ipgen.hw.ping_pong import PingPong
from ipgen.hw.register_store import RegisterStore, Write
from ipgen.ir.attributes import Channel, LiveRegister, initial_word
from ipgen.schedule.live import in_ram

_WIDTH = 4


def held_in(*, ram: bool) -> AbstractContextManager[Any]:
    """Puts even a short table in RAM. One of the usual length would still be filling when a proof ends."""
    return mock.patch("ipgen.schedule.live._MOST_IN_FLIP_FLOPS", 1) if ram else nullcontext()


def register(h: Harness, depth: int, initial: tuple[int, ...], writers: int, ram: bool = False) -> None:
    """The host reads and writes in any cycle, once the store is ready."""
    with held_in(ram=ram):
        store = RegisterStore(LiveRegister("table", depth, _WIDTH, initial), "table")
        index, value = follow_element(h, store, writers)
        h.add(store)
    h.leave_free(*store.host, store.host_reads)
    h.assume(store.ready | ~(store.host.enable | store.host_reads))
    asked = h.last(store.host_reads & (store.host.element == index))
    h.check(store.host_word == h.last(value), "the host reads the last write", asked)
    h.check(h.count(~store.ready[0]) <= depth + 1, "it is ready a cycle after its words are filled")
    h.reach(asked & (index == depth - 1) & (store.host_word != initial[-1]))


def follow_element(h: Harness, store: RegisterStore, writers: int) -> tuple[Value, Value]:
    """Adds kernels that read and write at any time. Gives an element's index, and the value that it must have."""
    register = store.register
    index = h.constant(len(store.host.element))
    h.assume(index < register.depth)
    writes = [Write(h.free(), h.free(len(index)), h.free(register.width)) for _ in range(writers)]
    for write in writes:
        store.add_write(write)

    changed, latest = Signal(), Signal(register.width)
    for write in (*writes, store.host):  # of those in one cycle, the later wins
        with h.m.If(write.enable & (write.element == index)):
            h.m.d.sync += [changed.eq(1), latest.eq(write.data)]
    initial = Array(Const(initial_word(register, at), register.width) for at in range(register.depth))
    value = h.wire(Mux(changed, latest, initial[index]))

    if not in_ram(register):
        h.check(store.element(index) == value, "a kernel reads the last write")
        return index, value
    # What the schedule and `Call` see to.
    h.assume(sum((write.enable for write in writes), Const(0)) <= (store.ready & store.writable))
    _watch_rams(h, store, index, value)
    port = store.read_port()
    h.leave_free(port.addr, port.en)
    asked = h.last(store.ready & (port.addr == index), port.en)
    h.check(port.data == h.last(value, port.en), "a kernel reads the last write, and the word stays", asked)
    h.check(store.cell(1) == value, "the copy for a constant index has the last write", index == 1)
    return index, value


def _watch_rams(h: Harness, store: RegisterStore, index: Value, value: Value) -> None:
    """Invariants, for the inductions. The store makes a RAM for each port, the host's only as it is elaborated."""
    h.check(~store._filling, "the fill has ended", store.ready)
    make = store.read_port

    def read_port() -> ReadPort:
        port, word = make(), store._rams[-1].read_port(domain="comb")
        h.m.d.comb += word.addr.eq(index)
        h.check(word.data == value, "every RAM has the last write", store.ready)
        return port

    store.read_port = read_port


def ping_pong(h: Harness, depth: int) -> None:
    """The writer writes in any cycle, so a write to the reader's buffer would show in the word that is followed."""
    design = PingPong(Channel("blocks", _WIDTH, depth, None, block_words=2))
    write, own, read = design.write_port, design.read_port(at_writer=True), design.read_port(at_writer=False)
    h.add(design)
    h.leave_free(design.i.valid, design.o.ready, design.wanted, write.en, write.addr, write.data)
    h.leave_free(own.en, own.addr, read.en, read.addr)
    h.assume(design.wanted | ~design.o.ready)

    push, pop = h.wire(design.i.valid & design.i.ready), h.wire(design.o.valid & design.o.ready)
    sent, taken, holds = h.count(push, width=4), h.count(pop, width=4), h.last(pop, design.wanted)
    block, word = h.constant(4), h.constant(1)
    filling, reading = h.wire(sent == block), h.wire(holds & (taken == block + 1))
    changes = h.wire(filling & write.en & (write.addr == word))
    known, value = h.last(changes, changes), h.last(write.data, changes)
    ends = (own, filling, "the writer reads what it wrote"), (read, reading, "a block is read as it was sent, in order")
    for port, has_block, rule in ends:
        asked = h.last(has_block & known & (port.addr == word), port.en)
        h.check(port.data == h.last(value, port.en), rule, asked)

    waiting = h.count(push, pop, width=3)
    h.check(design.level == waiting, "the level is right")
    h.check(design.o.valid == waiting.any(), "a block is offered as soon as it is sent")
    h.check(design.i.ready == (waiting + holds <= depth), "the writer waits only while no buffer is free")
    h.reach(Cat(reading, known, read.en, block == depth + 2).all())  # in a buffer's second use
