"""What a queue asks of a `Hardware`, and what it refuses. `tests/drivers` runs it against a real IP."""

import numpy as np
import pytest

import ipgen
from ipgen import (
    Array,
    DeviceError,
    DeviceWarning,
    LaunchError,
    Pipe,
    Queue,
    Register,
    concurrently,
    f32,
    i32,
    kernel,
    u8,
)
from ipgen.interface.control import Axi


class Idle(ipgen.Hardware):
    """Its kernels end at once and do nothing. It records what is done to its memory."""

    def __init__(self):
        self.memory, self.next, self.calls = bytearray(1 << 16), 0, []
        self.done, self.failure, self.words = set(), None, {}

    def reset(self):
        return True

    def read_register(self, offset):
        if self.failure:
            raise self.failure
        done = offset in self.done
        self.done.discard(offset)
        return self.words.get(offset, 0 if offset % 0x1000 else Axi.IDLE | Axi.DONE * done)

    def write_register(self, offset, value):
        self.done |= set() if offset % 0x1000 else {offset}

    def allocate(self, location, size):
        self.next += size
        return self.next - size

    def free(self, location, address):
        self.calls.append(("free", address))

    def read_memory(self, location, address, size):
        self.calls.append(("read", address, size))
        return self.memory[address : address + size]

    def write_memory(self, location, address, data):
        self.calls.append(("write", address, len(data)))
        self.memory[address : address + len(data)] = data

    def close(self):
        self.calls.append("close")


@kernel
def move(src: Array[u8], dst: Array[u8]):
    dst[0] = src[0]


@pytest.fixture(scope="module")
def ip():
    return ipgen.build(move)


def test_only_what_is_needed_crosses_the_link(ip):
    board = Idle()

    def calls_of(command):
        board.calls.clear()
        command.wait()
        return board.calls

    with Queue(ip, device=board) as q:
        src, dst = q.malloc_host(8192, u8, 0), q.malloc_device(200, u8)
        assert calls_of(q.submit(move, src, dst)) == [("write", 0, 8192), ("write", 8192, 256)]
        assert calls_of(q.submit(move, src, dst)) == []
        src[[70, 130, 4000]] = 1
        assert calls_of(q.submit(move, src, dst)) == [("write", 64, 128), ("write", 3968, 64)]
        src[128::128] = 2
        assert calls_of(q.submit(move, src, dst)) == [("write", 128, 8000)]
        assert calls_of(q.submit(move, dst, src[60:70])) == [("read", 0, 128)]
        assert calls_of(q.copy(src[:136], dst[64:])) == [("write", 8256, 192)]
        assert calls_of(q.copy(src[:1], dst[64:65])) == [("read", 8256, 64), ("write", 8256, 64)]
        board.calls.clear()
        q.free(dst)
    assert board.calls == [("free", 8192), ("free", 0), "close"]
    assert (q.cycles, q.traffic[0].read_beats, q.device.name) == (0, 0, "Idle")


def test_cosim_takes_a_board_and_finds_that_it_did_nothing(ip):
    with pytest.raises(ipgen.Mismatch, match=r"dst\[0\] is 0 in hardware but 7 in Python"):
        ipgen.cosim(ip, np.array([7], u8), np.zeros(1, u8), device=Idle())


def test_after_a_lost_link_nothing_but_close_is_called(ip):
    board = Idle()
    with Queue(ip, device=board) as q:
        a = q.malloc_host(2, u8)
        board.failure = ConnectionResetError(104, "Connection reset by peer")
        for action in (lambda: q.submit(move, a[:1], a[1:]).wait(), lambda: q.malloc_device(1, u8), lambda: q.free(a)):
            with pytest.raises(DeviceError, match="the link to Idle was lost: Connection reset by peer"):
                action()
    assert board.calls == [("write", 0, 64), "close"]


def test_a_board_that_answers_nonsense_is_refused(ip):
    board = Idle()
    board.next = 8
    with Queue(ip, device=board) as q, pytest.raises(DeviceError, match="0x8 for 64 bytes, which is not a multiple"):
        q.malloc_device(1, u8)
    for word, message in ((0, "'move' on Idle is not idle"), (0xFFFF_FFFF, "answers 0xffffffff where the IP has 0")):
        board.read_register = lambda offset, word=word: word
        with pytest.raises(DeviceError, match=message):
            Queue(ip, device=board)
        assert board.calls.pop() == "close"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stall": 0.1}, 'only device="rtl" can simulate stall;'),
        ({"latency": 0, "waves": "a.vcd"}, "simulate latency and waves;"),
        ({"memory_model": "ideal"}, "simulate memory_model;"),
        ({"simulator": "icarus"}, "simulate simulator;"),
        ({"timeout": 0}, "timeout is in seconds"),
        ({"timeout": float("inf")}, "timeout is in seconds"),
        ({"device": "fpga"}, "device must be 'rtl', 'cpu' or an object"),
        ({"device": Idle}, "device must be"),
        ({"device": type("Part", (), vars(Idle) | {"free": None})()}, "the device lacks open, free;"),
    ],
)
def test_wrong_options_are_refused(ip, options, message):
    with pytest.raises(LaunchError, match=message):
        Queue(ip, **{"device": Idle()} | options)


def test_wires_and_a_device_in_use_are_refused(ip):
    with pytest.raises(LaunchError, match='build it with control="registers"'):
        Queue(ipgen.build(move, control="wires"), device=Idle())
    with Queue(ip, device=(board := Idle())), pytest.raises(LaunchError, match="Idle is in use by another queue"):
        Queue(ip, device=board)


weight, given, summed = Register(i32), Pipe(i32), Pipe(i32)


@kernel(autorun=True)
def weigh():
    while True:
        result = i32(0)
        for _ in range(given.read()):
            result += weight.value
        summed.write(result)


@kernel
def ask(n: i32) -> i32:
    given.write(n)
    return summed.read()


def test_a_kernel_that_works_with_an_autorun_one_is_checked_until_that_is_steered():
    ip = ipgen.build(weigh, ask)
    with Queue(ip, device=Idle(), check=True) as q:
        q.submit(ask, 140_000)  # so many reads of a register look like polling
    with Queue(ip, device=Idle(), check=True) as q:
        q.set(weight, 1)
        with pytest.warns(DeviceWarning, match="join it to 'weigh', which is not checked since the host set"):
            q.submit(ask, 1).wait()


total = Register(f32)


@kernel
def cancel(x: f32):
    total.value = np.exp(x)
    total.value -= np.exp(x)


def test_a_register_of_an_inexact_kernel_is_judged_by_the_largest_value_that_it_has_had():
    ip, board = ipgen.build(cancel), Idle()
    board.words[ip._interface.live[0].offset] = int(f32(1e-6).view(np.uint32))
    with Queue(ip, device=board, check=True) as q:
        q.submit(cancel, 1).wait()
        assert q.get(total) == f32(1e-6)
    with pytest.raises(ipgen.Mismatch, match="total is 1e-06 in hardware"), Queue(ip, device=board, check=True) as q:
        q.submit(cancel, -20).wait()
        q.get(total)


inbox, inner, outbox, tried = Pipe(i32), Pipe(i32), Pipe(i32, packets=True), Pipe(i32)
flag = Register(u8)


@kernel(autorun=True)
def relay():
    while True:
        inner.write(inbox.read())
        outbox.write(0, first=True, last=True)


@kernel
def receive() -> i32:
    return inner.read()


@kernel
def offer() -> bool:
    return tried.try_write(1)


@kernel
def accept():
    tried.read()


def raise_flag():
    flag.value = 1


@kernel
def race() -> u8:
    return concurrently(raise_flag, lambda: flag.value)[1]


def test_streams_are_refused_and_kernels_that_depend_on_timing_are_not_checked():
    with Queue(ipgen.build(relay, receive, offer, accept, race), device=Idle(), check=True) as q:
        for action in (lambda: q.write(inbox, [1]), lambda: q.read(outbox, 1), lambda: q.read_packet(outbox)):
            with pytest.raises(LaunchError, match=r"on Idle the stream port '\w+box' is joined to other logic"):
                action()
        for launched, why in {
            receive: "pipes join it to 'relay', which is not checked since it uses the stream port 'inbox'",
            offer: "what it gets from trying the pipe 'tried' depends on timing",
            race: "its stages share the Register 'flag'",
        }.items():
            with pytest.warns(DeviceWarning, match=f"a launch of '{launched.__name__}' is not checked: {why}"):
                q.submit(launched).wait()
