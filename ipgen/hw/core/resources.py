"""What a kernel's pipelines share: RAMs, tables, queues, and the ports of pipes and load/store units.

The schedule sees to it that no two operations want one port in the same cycle, so sharing is a plain multiplexer.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream
from amaranth.lib.memory import Memory

from ipgen.hw.core import tables
from ipgen.hw.core.roles import subject
from ipgen.hw.core.sections import PORTS
from ipgen.hw.fifo import Fifo
from ipgen.hw.ping_pong import PingPong
from ipgen.hw.register_store import RegisterStore, Write
from ipgen.hw.remarks import Remark, remark_on, remarked
from ipgen.hw.reorder import ReorderBuffer
from ipgen.ir.attributes import Channel, Global, LiveRegister, Storage, Table
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.units import Reader, Unit
from ipgen.schedule.hard_blocks import is_logic
from ipgen.schedule.live import writes_ram

_MOST_READ_PORTS = 8  # clocked ones, of one memory. Yosys's search for a mapping grows exponentially with them
_UNIT_PORTS = {
    Kind.OPEN: "runs",
    Kind.NEXT: "items",
    Kind.REQUEST: "requests",
    Kind.REPLY: "replies",
    Kind.WRITE: "writes",
    Kind.BOUND: "bounds",
}


@dataclass(frozen=True)
class Use:
    """An operation that `wants` to act in this cycle, and `acts` unless its stage is stalled."""

    wants: Value
    acts: Value


def _name(pin: Any, op: Op, role: str) -> None:
    """Amaranth names the pins of every unit and pipe alike. Say whose this one is."""
    signal = Value.cast(pin)
    if isinstance(signal, Signal):
        signal.name = f"{subject(op)}_{role}"
        remarked(signal, Remark(PORTS, unique=True))


class Resources:
    def __init__(
        self,
        m: Module,
        units: Mapping[Unit, Any],
        sources: Mapping[Channel, stream.Interface],
        sinks: Mapping[Channel, stream.Interface],
        pointers: Mapping[Global, Value],
        stores: Mapping[LiveRegister, RegisterStore],
        blocks: Mapping[Channel, PingPong],
        read_first: set[Storage],
    ) -> None:
        self.stores, self.blocks = stores, blocks
        self.m, self.units, self.sources, self.sinks = m, units, dict(sources), dict(sinks)
        self.pointers, self.read_first = pointers, read_first
        self._made: dict[object, Any] = {}
        self._drivers: dict[int, list[tuple[Value | None, Value]]] = defaultdict(list)
        self._targets: dict[int, Value] = {}
        self._clocked_lookups: Counter[Table] = Counter()
        self._names: dict[str, int] = defaultdict(int)

    def effect(self, op: Op, use: Use, operands: Sequence[Value]) -> tuple[Value | None, Value | None]:
        """Connect an operation. Gives the signal that it must wait for, and its result, where it has them."""
        match op.kind:
            case Kind.SET:
                port = self._write_port(op.storage)
                self._drive(use, port.en, zip((port.data, port.addr), operands, strict=True))
                return None, None
            case Kind.UPDATE:
                store, (data, index) = self.stores[op.register], operands
                store.add_write(Write(use.acts, index, data))
                return store.writable if writes_ram(op) else None, None
            case Kind.DRAIN:
                self._drive(Use(use.wants, use.wants), self.units[op.unit].drain, ())
                _name(self.units[op.unit].drain, op, "drain")
                return self.units[op.unit].idle, None
            case Kind.NEXT | Kind.REPLY | Kind.RECEIVE | Kind.TRY_RECEIVE:
                port = self._port(op, self.sources)
                self._drive(use, port.ready, ())
                _name(port.ready, op, f"{_UNIT_PORTS.get(op.kind, 'items')}_ready")
                if isinstance(op.attr, Reader) and op.attr.unbuffered:
                    self._drive(Use(use.wants, use.wants), self.units[op.attr].wanted, ())
                    _name(self.units[op.attr].wanted, op, "items_wanted")
                if isinstance(op.attr, Channel) and op.attr.block_words:
                    self._drive(Use(use.wants, use.wants), self.blocks[op.attr].wanted, ())
                data = Value.cast(port.payload)
                if op.kind is Kind.TRY_RECEIVE:
                    return None, Mux(port.valid, Cat(data, Const(1, 1)), 0)
                return port.valid, data
        port = self._port(op, self.sinks)
        if op.kind is Kind.SEND and op.channel.answered_by:
            return self._call(op.channel, use, port, *operands), None
        fields = {Kind.OPEN: ("offset", "length"), Kind.WRITE: ("offset", "data", "mask")}.get(op.kind)
        targets = [port.payload] if fields is None else [self._field(port, name) for name in fields]
        self._drive(
            Use(use.wants, use.acts & port.ready) if op.kind is Kind.TRY_SEND else use,
            port.valid,
            zip(targets, operands, strict=True),
        )
        stem = _UNIT_PORTS.get(op.kind, "writes")
        _name(port.valid, op, f"{stem}_valid")
        _name(port.payload, op, f"{stem}_payload")
        if op.kind is Kind.TRY_SEND:
            return None, port.ready
        return None if port.signature.always_ready else port.ready, None

    def read_port(self, storage: Storage, process: object, number: int) -> int:
        """Processes run side by side, so each has ports of its own."""
        ports = self._once((storage, "ports"), dict)
        return ports.setdefault((process, number), len(ports))

    def read(self, storage: Storage, number: int, use: Use, index: Value) -> Value:
        """The word comes a cycle later, and stays until the port is next used."""
        if end := storage.end:
            port = self._once((storage, number), lambda: self.blocks[end[0]].read_port(at_writer=end[1]))
        else:
            port = self._once((storage, number), self._ram(storage, number // _MOST_READ_PORTS).read_port)
        self._drive(use, port.en, [(port.addr, index)])
        return port.data

    def output_register(self, storage: Storage, number: int, advance: Value) -> Value:
        """Takes the port's word on `advance`. A block RAM has one for each port, so the port's users share it."""

        def make() -> tuple[Signal, Signal]:
            word = Signal(storage.width, name=f"{storage.name}_output", reset_less=True)
            enable = Signal(name=f"{storage.name}_output_enable")
            with self.m.If(enable):
                self.m.d.sync += remarked(word, Remark(PORTS)).eq(self._made[storage, number].data)
            return word, enable

        word, enable = self._once((storage, number, "output"), make)
        self._drive(Use(advance, advance), enable, ())
        return word

    def look_up(self, table: Table, advance: Value, index: Value) -> Value:
        copy = self._clocked_lookups[table] // _MOST_READ_PORTS
        memory = self._once((table, copy), lambda: self._add(table.name, tables.rom_of(table)))
        self._clocked_lookups[table] += not is_logic(table)
        return tables.read(self.m, memory, table, advance, index)

    def connect(self) -> None:
        """Build the multiplexers, once every user is known."""
        for key, drivers in self._drivers.items():
            choices = [value if len(drivers) == 1 or when is None else Mux(when, value, 0) for when, value in drivers]
            while len(choices) > 1:
                choices = [reduce(or_, choices[at : at + 2]) for at in range(0, len(choices), 2)]
            self.m.d.comb += self._targets[key].eq(choices[0])

    def _drive(self, use: Use, strobe: Value, payload: Iterable[tuple[Value, Value]]) -> None:
        for target, when, value in ((strobe, None, use.acts), *((t, use.wants, v) for t, v in payload)):
            self._targets[id(target)] = target
            if isinstance(target, Signal) and not remark_on(target):
                remarked(target, Remark(PORTS))
            self._drivers[id(target)].append((when, value))

    def _field(self, port: stream.Interface, name: str) -> Value:
        return self._once((id(port), name), lambda: port.payload[name])

    def _port(self, op: Op, pipes: dict[Channel, stream.Interface]) -> stream.Interface:
        if isinstance(op.attr, Unit):
            return getattr(self.units[op.attr], _UNIT_PORTS[op.kind])
        channel = op.channel
        if channel not in pipes:
            self._queue(channel)
        return pipes[channel]

    def _queue(self, channel: Channel) -> Any:
        def make() -> Fifo | ReorderBuffer:
            queue = self._add(channel.name, (ReorderBuffer if channel.reorders else Fifo)(channel.width, channel.depth))
            self.sinks[channel], self.sources[channel] = queue.i, queue.o
            return queue

        return self._once(channel, make)

    def _call(self, channel: Channel, use: Use, port: stream.Interface, arguments: Value) -> Value:
        """Sends the arguments with a ticket, and gives whether there is room for both them and the answer."""
        assert channel.answered_by
        answers = self._queue(channel.answered_by)
        self._drive(use, answers.issue, ())
        self._drive(
            use, port.valid, [(port.payload, arguments | answers.ticket << channel.width - channel.ticket_bits)]
        )
        return port.ready & answers.room

    def _write_port(self, storage: Storage) -> Any:
        if storage.sent_by:
            return self.blocks[storage.sent_by].write_port
        return self._once((storage, "write"), self._ram(storage).write_port)

    def _ram(self, storage: Storage, copy: int = 0) -> Memory:
        """Every copy takes the writes of the first."""

        def make() -> Memory:
            attrs: dict[str, Any] = {} if storage in self.read_first else {"no_rw_check": 1}
            ram = self._add(storage.name, Memory(shape=storage.width, depth=storage.depth, init=[], attrs=attrs))
            if copy:
                own, first = ram.write_port(), self._write_port(storage)
                self.m.d.comb += [own.addr.eq(first.addr), own.data.eq(first.data), own.en.eq(first.en)]
            return ram

        return self._once((storage, "copy", copy), make)

    def _once(self, key: object, make: Callable[[], Any]) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def _add(self, name: str, submodule: Any) -> Any:
        self._names[name] += 1
        self.m.submodules[f"{name}${self._names[name]}" if self._names[name] > 1 else name] = submodule
        return submodule
