"""A memory system between a strict, stalling memory and scripted users of its units.

Every agent is a generator that yields once a cycle. All of them read the outputs before any input changes, so an output
that depended on an input of the same cycle would lose a transfer.
"""

import random
from collections import deque

from amaranth import Cat, ClockDomain, Module, Value
from amaranth.sim import Simulator

from ipgen.hw.memory import MemorySystem
from ipgen.interface.model import MemoryPort

REGION = 1 << 16  # bytes that each unit has to itself
_FIRST_ADDRESS = (1 << 32) - 4096  # so that carries run far


def port(bus="axi4", data_width=32, max_burst=16, latency=8, address_width=64, allowance=0, **options):
    shape = data_width, address_width, max_burst, latency
    return MemoryPort(0, "device", bus, "m", *shape, True, True, 0, 1 << address_width, allowance, **options)


class Bench:
    def __init__(self, port, units, *, seed=0, stall=0.0, pause=0.0, serial=False, faulty=False, fast_clock=False):
        """`stall` is the memory's chance to wait, `pause` a user's. A `serial` memory serves one burst at a time."""
        self.port, self.system = port, MemorySystem(port, units, fast_clock=fast_clock)
        self.rng, self.stall, self.pause, self.serial, self.faulty = random.Random(seed), stall, pause, serial, faulty
        self.word = port.data_width // 8
        self.pointer = {
            unit: _FIRST_ADDRESS + k * REGION + self.rng.randrange(3584, 4096) // unit.alignment * unit.alignment
            for k, unit in enumerate(units)
        }
        self.memory = bytearray(self.rng.randbytes(REGION * (len(units) + 1)))
        self.expected = bytearray(self.memory)
        self.readable, self.writable = set(), set()  # word numbers, and byte addresses
        self.reads, self.writes = deque(), deque()  # answers that are owed, each with the cycle when it is due
        self.read_bursts, self.write_bursts = [], []  # their lengths
        self.cycle = self.errors = 0
        self._inputs, self._context = {}, None

    def run(self, *users, limit=20_000, reset_at=None):
        """Returns the cycle in which the last user finished. After a reset in mid-run, all start again."""
        top = Module()
        top.domains.sync = domain = ClockDomain()
        top.submodules.system = self.system

        async def bench(context):
            self._context = context
            if reset_at is not None:
                await self._serve(users, reset_at)
                context.set(domain.rst, 1)
                valids = ("ARVALID", "AWVALID", "WVALID") if self.port.bus == "axi4" else ("read", "write")
                assert not any(map(self.pin, valids))
                await context.tick()
                self._inputs = {key: (signal, 0) for key, (signal, _) in self._inputs.items()}
                self._apply()
                context.set(domain.rst, 0)
                self.reads, self.writes, self.expected, self.cycle = deque(), deque(), bytearray(self.memory), 0
            assert await self._serve(users, limit), "the users never finished"

        simulator = Simulator(top)
        simulator.add_clock(1e-8)
        simulator.add_testbench(bench)
        simulator.run()
        assert not self.reads and not self.writes
        assert self.memory == self.expected
        return self.cycle

    async def _serve(self, users, limit):
        for unit, pointer in self.pointer.items():
            self._context.set(self.system.units[unit].pointer, pointer)
        memory = self._axi() if self.port.bus == "axi4" else self._avalon()
        active = [user(self) for user in users]
        while active and self.cycle < limit:
            next(memory)
            active = [user for user in active if next(user, "finished") != "finished"]
            self.errors += self.get(self.system.error)
            self._apply()
            await self._context.tick()
            self.cycle += 1
        return not active

    def _apply(self):
        changed = [(signal, value) for signal, value in self._inputs.values() if self.get(signal) != value]
        packed = 0
        for signal, value in reversed(changed):
            packed = packed << len(signal) | value
        self._context.set(Cat(signal for signal, _ in changed), packed)

    def get(self, signal):
        return self._context.get(signal)

    def set(self, signal, value):
        self._inputs[id(signal)] = (Value.cast(signal), int(value))

    def pin(self, name):
        return self.get(getattr(self.system.buses[0], name))

    def drive(self, **pins):
        for name, value in pins.items():
            self.set(getattr(self.system.buses[0], name), value)

    def _happens(self):
        return self.rng.random() >= self.stall

    def at(self, address, size):
        return slice(address - _FIRST_ADDRESS, address - _FIRST_ADDRESS + size)

    # What the users do.

    def send(self, stream, *fields):
        """Offer the fields, each a value and its width, in a cycle when they are taken."""
        while not self.get(stream.ready) or self.rng.random() < self.pause:
            yield
        self.set(stream.valid, 1)
        self.set(stream.payload, sum(value << sum(w for _, w in fields[:k]) for k, (value, _) in enumerate(fields)))
        yield
        self.set(stream.valid, 0)

    def receive(self, stream):
        while not self.get(stream.valid) or self.rng.random() < self.pause:
            yield
        payload = self.get(stream.payload)
        self.set(stream.ready, 1)
        yield
        self.set(stream.ready, 0)
        return payload

    def drain(self, built):
        self.set(built.drain, 1)
        while not self.get(built.idle):
            yield
        yield
        self.set(built.drain, 0)

    def may_read(self, address, size):
        self.readable.update(range(address // self.word, (address + size - 1) // self.word + 1))

    # The memory.

    def _check_burst(self, address, beats):
        assert address % self.word == 0
        assert 1 <= beats <= self.port.max_burst
        assert address % 4096 + beats * self.word <= 4096

    def _start_read(self, address, beats):
        self._check_burst(address, beats)
        self.read_bursts.append(beats)
        for at in range(address, address + beats * self.word, self.word):
            assert at // self.word in self.readable
            word = int.from_bytes(self.memory[self.at(at, self.word)], "little")
            self.reads.append((self.cycle + self.port.latency, word))

    def _answer(self, owed):
        return owed.popleft()[1] if owed and owed[0][0] <= self.cycle and self._happens() else None

    def _land(self, address, beats):
        for word in self._words_of(address, beats):
            self._store(*word)

    def _words_of(self, address, beats):
        self._check_burst(address, len(beats))
        self.write_bursts.append(len(beats))
        for _, strobes in beats if self.port.contiguous_writes else ():
            assert "0" not in f"{strobes:b}".rstrip("0")
            assert len(beats) == 1 or strobes == (1 << self.word) - 1
        return [(address + number * self.word, *beat) for number, beat in enumerate(beats)]

    def _store(self, address, data, strobes):
        assert strobes
        for byte in (k for k in range(self.word) if strobes >> k & 1):
            assert address + byte in self.writable
            self.memory[address + byte - _FIRST_ADDRESS] = data >> 8 * byte & 0xFF

    def _axi(self):
        channels = {"AR": ("ADDR", "LEN"), "AW": ("ADDR", "LEN"), "W": ("DATA", "STRB", "LAST")}
        stalled, addresses, beats, bursts = {}, deque(), [], deque()
        while True:
            word, burst = self._answer(self.reads), self._answer(self.writes)
            assert self.pin("RREADY") and self.pin("BREADY")
            self.drive(RVALID=word is not None, RDATA=word or 0, BVALID=burst is not None)
            self.drive(RRESP=2 * self.faulty, BRESP=3 * self.faulty)
            if burst:
                self._land(*burst)
            for channel, names in channels.items():
                offer = tuple(self.pin(channel + name) for name in names) if self.pin(channel + "VALID") else None
                assert stalled.pop(channel, offer) == offer
                ready = self._happens()
                if self.serial:
                    ready &= bool(addresses) if channel == "W" else not (self.reads or self.writes or addresses)
                self.drive(**{channel + "READY": ready})
                if offer and not ready:
                    stalled[channel] = offer
                elif offer and channel == "AR":
                    self._start_read(offer[0], offer[1] + 1)
                elif offer and channel == "AW":
                    addresses.append(offer)
                elif offer:
                    beats.append(offer[:2])
                    if offer[2]:
                        bursts.append(beats)
                        beats = []
            if addresses and bursts:
                (address, length), burst = addresses.popleft(), bursts.popleft()
                assert len(burst) == length + 1
                self.writes.append((self.cycle + self.port.latency, (address, burst)))
            yield

    def _avalon(self):
        names, allowance = ("read", "write", "address", "burstcount", "byteenable"), self.port.waitrequest_allowance
        stalled, beats, burst, used = None, [], None, 0
        while True:
            word = self._answer(self.reads)
            waiting = not self._happens() or (self.serial and bool(self.reads))
            self.drive(readdatavalid=word is not None, readdata=word or 0, waitrequest=waiting)
            if self.port.write_ack:
                landing = self._answer(self.writes)
                self.drive(writeack=landing is not None)
                if landing:
                    self._store(*landing)
            read, write, address, count, enables = offer = tuple(map(self.pin, names))
            offer += (self.pin("writedata"),)
            assert stalled in (None, offer) and not (read and (write or beats))
            used = used + (read or write) if waiting else 0
            assert not allowance or used <= allowance
            stalled = offer if (read or write) and waiting and not allowance else None
            if read and not stalled:
                assert enables == (1 << self.word) - 1
                self._start_read(address, count)
            if write and not stalled:
                burst = burst if beats else (address, count)
                beats.append((offer[-1], enables))
                if len(beats) == burst[1]:
                    if self.port.write_ack:
                        due = self.cycle + self.port.latency
                        self.writes.extend((due, word) for word in self._words_of(burst[0], beats))
                    else:
                        self._land(burst[0], beats)
                    beats = []
            yield


def reading(unit, runs, *, taken=None):
    """Users that open `runs` and check their items. With `taken`, they abandon each run after that many."""

    def open_run(bench, offset, length):
        bench.may_read(bench.pointer[unit] + offset, length)
        yield from bench.send(bench.system.units[unit].runs, (offset, unit.offset_bits), (length, unit.length_bits))

    def check_run(bench, offset, length):
        built, stride = bench.system.units[unit], abs(unit.stride)
        order = "little" if unit.stride > 0 else "big"
        run = bench.memory[bench.at(bench.pointer[unit] + offset, length)][:: 1 if unit.stride > 0 else -1]
        for at in range(0, length - unit.span + stride, stride)[:taken]:
            item = yield from bench.receive(built.items)
            wanted = run[at : at + unit.span]
            assert item.to_bytes(unit.span, order)[: len(wanted)] == wanted
        if taken is not None:
            yield from bench.drain(built)
            assert not bench.get(built.items.valid)

    def each(*steps):
        def user(bench):
            for run in runs:
                for step in steps:
                    yield from step(bench, *run)

        return user

    return [each(open_run), each(check_run)] if unit.queued and taken is None else [each(open_run, check_run)]


def gathering(unit, offsets):
    requested = []

    def request(bench):
        for offset in offsets:
            bench.may_read(bench.pointer[unit] + offset, unit.size)
            yield from bench.send(bench.system.units[unit].requests, (offset, unit.offset_bits))
            requested.append(offset)

    def check(bench):
        while len(requested) < min(unit.pending, len(offsets)):
            yield
        for offset in offsets:
            reply = yield from bench.receive(bench.system.units[unit].replies)
            assert (
                reply.to_bytes(unit.size, "little") == bench.memory[bench.at(bench.pointer[unit] + offset, unit.size)]
            )

    return [request, check]


def writing(unit, *batches, impatient=False):
    """A user that drains after each batch of (offset, mask) writes or, if `impatient`, all along."""

    def user(bench):
        built, pointer = bench.system.units[unit], bench.pointer[unit]
        for batch in batches:
            bench.set(built.drain, impatient)
            for offset, mask in batch:
                data = bench.rng.randbytes(unit.size)
                for byte in (k for k in range(unit.size) if mask >> k // unit.grain & 1):
                    bench.writable.add(pointer + offset + byte)
                    bench.expected[pointer + offset + byte - _FIRST_ADDRESS] = data[byte]
                fields = (
                    (offset % (1 << unit.offset_bits), unit.offset_bits),
                    (int.from_bytes(data, "little"), 8 * unit.size),
                )
                yield from bench.send(built.writes, *fields, (mask, unit.size // unit.grain))
            yield from bench.drain(built)
            region = bench.at(pointer - 1024, REGION)
            assert bench.memory[region] == bench.expected[region]

    return [user]
