"""Between a pipe's `count` and `first`, and what a bus has in their place. It lies at the pins, so it is flat."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from ipgen.hw.stream_checks import complain
from ipgen.interface.model import StreamPort


def thermometer(count: Value, length: int) -> Value:
    """`length` bits, of which the lowest `count` are set."""
    return (~(Const(-1, length).as_unsigned() << count))[:length]


def count_of(kept: Value) -> Value:
    """How many bits of a thermometer code are set. No adder is needed: each bit of the count is set over ranges."""
    bits = []
    for bit in range(len(kept).bit_length()):
        step = 1 << bit
        ranges = (
            kept[low - 1] & ~kept[low + step - 1] if low + step <= len(kept) else kept[low - 1]
            for low in range(step, len(kept) + 1, 2 * step)
        )
        bits.append(Cat(ranges).any())
    return Cat(bits)


def count_from_empty(empty: Value, keep: Value, size: int) -> Value:
    """The elements of `size` bytes in a beat. `keep` is the same as `empty`, with a bit for each byte."""
    if size.bit_count() > 1:
        return count_of(keep[::size])
    return len(keep) // size - empty.shift_right(size.bit_length() - 1)


def empty_from_count(count: Value, lanes: int, size: int) -> Value:
    if size.bit_count() == 1:
        return (lanes - count).shift_left(size.bit_length() - 1)
    bits = range((lanes * size - 1).bit_length())  # a table, since a product would be slower
    return Cat(Cat(count == n for n in range(1, lanes) if (lanes - n) * size >> bit & 1).any() for bit in bits)


def starts_packet(m: Module, port: StreamPort, outside: Any) -> Value:
    """Whether the beat on offer is the first since reset, or since a last one, on its route."""
    beat = outside.payload
    route = Signal(sum(field.bits for field in port.route), name=f"{port.prefix}_route")
    taken = Signal(name=f"{port.prefix}_taken")
    m.d.comb += [route.eq(Cat(beat[field.name] for field in port.route)), taken.eq(outside.valid & outside.ready)]
    slots = port.max_open_packets
    unfinished = Signal(slots or 1 << len(route), name=f"{port.prefix}_unfinished")
    chosen = Signal.like(unfinished, name=f"{port.prefix}_chosen")
    if slots is None:
        m.d.comb += chosen.eq(Const(1) << route)
        with m.If(taken):
            m.d.sync += unfinished.eq(Mux(beat.last, unfinished & ~chosen, unfinished | chosen))
        return ~unfinished.bit_select(route, 1)

    # Too many routes for a flag each, so every packet that is under way takes a slot.
    routes = [Signal.like(route, name=f"{port.prefix}_route{at}", reset_less=True) for at in range(slots)]
    free = Signal.like(unfinished, name=f"{port.prefix}_free")  # the lowest such slot
    m.d.comb += chosen.eq(unfinished & Cat(route == each for each in routes))
    m.d.comb += free.eq(Cat(~unfinished[at] & unfinished[:at].all() for at in range(slots)))
    for at, each in enumerate(routes):
        with m.If(~unfinished[at]):
            m.d.sync += each.eq(route)
    with m.If(taken):
        m.d.sync += unfinished.eq(Mux(beat.last, unfinished & ~chosen, unfinished | Mux(chosen.any(), 0, free)))
        with m.If(~beat.last & ~chosen.any() & unfinished.all()):
            complain(m, f"more than {slots} packets are interleaved on {port.prefix}, so `first` will be wrong")
    return ~chosen.any()
