"""State and registers on both devices, both buses and wires."""

import re

import numpy as np
import pytest

import ipgen
from ipgen import Array, LaunchError, Pipe, Queue, Register, State, f32, i16, i32, kernel, u8, u32, u64

RULE = np.dtype([("key", u32), ("scale", np.float64), ("on", bool)])
SYSTEMS = [("cpu", "axi4", "registers"), ("rtl", "axi4", "registers"), ("rtl", "avalon", "registers")]
SYSTEMS += [("rtl", "avalon", "wires")]
everywhere = pytest.mark.parametrize("device, bus, control", SYSTEMS)


def queue(*kernels, device="rtl", bus="axi4", control="registers", **options):
    ip = ipgen.build(*kernels, bus=bus, control=control)
    return Queue(ip, device=device, check=device == "rtl", **options)


@everywhere
def test_registers_of_every_form_start_as_declared_and_keep_what_is_set(device, bus, control):
    flag, wide, rule = Register(bool, True), Register(u64, 2**63 + 5), Register(RULE, (1, 0.5, True))
    short, long = Register(i16, [[1, -2, 3]] * 2, (2, 3)), Register(RULE, [(k, k / 4, k & 1) for k in range(37)], 37)

    @kernel
    def look(k: u8) -> tuple[bool, u64, np.float64, i16, np.float64]:
        return flag.value, wide.value, rule.value["scale"], short[k & 1, 1], long[k]["scale"] + long[36]["key"]

    with queue(look, device=device, bus=bus, control=control) as q:
        assert q.submit(look, 5).result() == (True, 2**63 + 5, 0.5, -2, 37.25)
        for register in (flag, wide, rule, short, long):
            assert np.array_equal(q.get(register), register.initial)
        q.set(flag, False)
        q.set(wide, 2**64 - 1)
        q.set(wide, 2**64 - 1)
        q.set(rule, (9, -2.5, False))
        q.set(short, [7, 8], at=np.s_[:, 1])
        q.set(long, (100, 0.125, False), at=[5, -1])
        assert q.submit(look, 5).result() == (False, 2**64 - 1, -2.5, 8, 100.125)
        assert q.get(short, at=1).tolist() == [1, 8, 3] and q.get(long, at=36).item() == (100, 0.125, False)


@pytest.mark.parametrize("device, bus, control", SYSTEMS[1:])
@pytest.mark.parametrize("bins, stall", [(8, 0), (256, 0), (256, 0.3)])
def test_the_host_clears_counters_that_a_kernel_updates_in_every_cycle(device, bus, control, bins, stall):
    inlet, outlet = Pipe(u8), Pipe(u32)
    counts, weight = Register(u32, shape=bins), Register(u8, 1)

    @kernel(autorun=True)
    def count():
        while True:
            k = inlet.read() % bins if bins < 256 else inlet.read()
            counts[k] += weight.value
            outlet.write(k)

    keys = np.repeat(np.random.default_rng(0).integers(0, 3, 400), 3).astype(u8)
    with queue(count, bus=bus, control=control, stall=stall) as q:
        q.get(counts, at=0)
        start = q.cycles
        q.write(inlet, keys)
        for turn in range(12):
            q.read(outlet, 50)
            q.set(weight, turn + 1)
            q.set(counts, 1_000_000 * (turn + 1), at=turn % 3)
        q.read(outlet, 600)
        assert stall or q.cycles - start < len(keys) + 40
        assert (q.get(counts, at=np.s_[:3]) // 1_000_000).tolist() == [10, 11, 12]


@everywhere
def test_a_register_stops_a_launch_and_another_kernel_watches_its_progress(device, bus, control):
    stop, progress = Register(bool), Register(u64, 2**32 - 40)

    @kernel
    def spin() -> u64:
        while not stop.value:
            progress.value += 1
        return progress.value

    @kernel
    def watch(seen: Array[u64]):
        for i in range(len(seen)):
            seen[i] = progress.value

    with queue(spin, watch, device=device, bus=bus, control=control, in_order=False) as q:
        spinning, seen = q.submit(spin), q.malloc_host(100, u64)
        readings = [int(q.get(progress)) for _ in range(60)]
        q.submit(watch, seen).wait()
        q.set(stop, True)
        readings += [*seen.tolist(), spinning.result()]
    assert readings == sorted(readings) and readings[0] < readings[-1] < 2**32 + 10**6


@pytest.mark.parametrize("device", ["cpu", "rtl"])
def test_a_register_is_read_in_program_order_with_the_pipes(device):
    inlet, outlet, gain = Pipe(i32), Pipe(i32), Register(i32, 1)

    @kernel(autorun=True)
    def scale():
        while True:
            before = gain.value
            x = inlet.read()
            outlet.write(x + 10 * before + 100 * gain.value)

    with queue(scale, device=device) as q:
        q.write(inlet, [0])
        assert q.read(outlet, 1).tolist() == [110]
        q.set(gain, 2)
        q.write(inlet, [0, 0])
        assert q.read(outlet, 2).tolist() == [210, 220]


def test_a_register_that_chose_to_read_a_pipe_cannot_take_that_back():
    left, right, outlet, stereo = Pipe(i32), Pipe(i32), Pipe(i32), Register(bool, True)

    @kernel(autorun=True)
    def mix():
        while True:
            x = left.read() if stereo.value else i32(0)
            outlet.write(x + right.read())

    with Queue(ipgen.build(mix, clock_mhz=50), check=True) as q:
        q.write(left, [10, 20])
        q.write(right, [1])
        assert q.read(outlet, 1).tolist() == [11]
        q.set(stereo, False)  # the kernel has taken the 20, and waits for its partner
        q.write(right, [2, 3])
        assert q.read(outlet, 2).tolist() == [22, 3]


def test_a_write_is_seen_while_the_pipe_read_after_it_waits():
    inlet, outlet, latest = Pipe(i32), Pipe(i32), Register(i32)

    @kernel(autorun=True)
    def follow():
        x = i32(0)
        while True:
            latest.value = x
            x = inlet.read()

    @kernel
    def lead(n: i32):
        for k in range(n):
            inlet.write(i32(k + 1))
            while latest.value != k + 1:
                pass
        outlet.write(latest.value)

    with queue(follow, lead) as q:
        q.submit(lead, 3)
        assert q.read(outlet, 1).tolist() == [3]


def test_a_counter_that_wraps_round_by_a_second_write_keeps_the_pace():
    inlet, outlet, phase = Pipe(u8), Pipe(u8), Register(u8)

    @kernel(autorun=True)
    def number():
        while True:
            x = inlet.read()
            phase.value += 1
            if phase.value == 5:
                phase.value = 0
            outlet.write(x + phase.value)

    with queue(number) as q:
        q.write(inlet, np.zeros(300, u8))
        assert q.read(outlet, 300).tolist() == [1, 2, 3, 4, 0] * 60 and q.cycles < 330


def test_a_checked_run_follows_a_counter_that_is_ahead_of_a_full_pipe():
    inlet, link, outlet, seen = Pipe(f32), Pipe(f32, 1), Pipe(f32), Register(u32)

    @kernel(autorun=True)
    def cube():
        while True:
            x = inlet.read()
            seen.value += 1
            link.write(x * x * x)

    @kernel(autorun=True)
    def tag():
        while True:
            outlet.write(link.read() + f32(seen.value))

    with queue(cube, tag) as q:
        q.write(inlet, np.zeros(40, f32))
        assert q.read(outlet, 40)[0] > 3  # more than Python alone could have counted by then


def test_a_checked_run_compares_what_the_host_reads():
    total = Register(u32)

    @kernel
    def add(x: u32):
        total.value += x

    ip = ipgen.build(add)
    ip._hardware = re.sub(r"(total_\w+) \+ x\b|x \+ (total_\w+)", r"\1\2 - x", ip._verilog), ip._probes
    with (
        pytest.raises(ipgen.Mismatch, match="total is 4294967291 in hardware but 5 in Python"),
        Queue(ip, check=True) as q,
    ):
        q.submit(add, 5).wait()
        q.get(total)


@pytest.mark.parametrize("bus", ["axi4", "avalon"])
def test_a_register_moves_no_other(bus):
    gain = Register(i32)

    def make(live):
        @kernel
        def scale(a: Array[i32], k: i32) -> i32:
            return a[len(a) - 1] * k * (gain.value if live else 1)

        return [(each.name, each.offset) for each in ipgen.build(scale, bus=bus)._interface.kernels[0].registers]

    assert make(True) == make(False)


def test_two_kernels_cannot_share_a_state_or_both_write_a_register():
    def pair(shared):
        def make():
            @kernel
            def bump():
                shared.value += 1

            return bump

        return make(), make()

    for kind, complaint in [
        (State, "State 'shared' is used by two"),
        (Register, "Register 'shared' is written by two"),
    ]:
        kernels = pair(kind(i32))
        with pytest.raises(ipgen.CompileError, match=complaint) as refusal:
            ipgen.build(*kernels)
        assert refusal.value.span.text.strip() == "shared.value += 1"


def test_the_hosts_mistakes_are_named():
    level, table, kept, out = Register(u8), Register(f32, shape=4), State(u8), Register(u8)

    @kernel
    def use():
        out.value = level.value + kept.value + u8(table[0])

    with queue(use, device="cpu", control="wires") as q:
        for mistake, complaint in [
            (lambda: q.set(level, 256), "does not suit the register 'level'"),
            (lambda: q.set(level, 1.5), "exactly"),
            (lambda: q.set(table, [1, 2]), "broadcast"),
            (lambda: q.get(table, at=4), "at=4"),
            (lambda: q.get(kept), "make it a Register"),
            (lambda: q.get(Register(u8)), "no kernel"),
            (lambda: q.set(out, 1), "only an output"),
            (lambda: q.counters(use), "debug=True"),
        ]:
            with pytest.raises(LaunchError, match=complaint):
                mistake()


def test_a_kernel_that_polls_in_vain_is_a_deadlock(monkeypatch):
    monkeypatch.setattr("ipgen.runtime.cpu.device.MAX_FRUITLESS_POLLS", 100)
    go = Register(bool)

    @kernel
    def wait():
        while not go.value:
            pass

    with pytest.raises(ipgen.SimulationError, match="keeps reading a Register"), queue(wait, device="cpu") as q:
        q.submit(wait)


@pytest.mark.parametrize("device, bus, control", SYSTEMS)
def test_records_go_in_and_come_out(device, bus, control):
    last = State(RULE, (3, 1.5, False))

    @kernel
    def swap(flag: bool, rule: RULE, k: i16) -> RULE:
        old = last.value.copy()
        last.value = (rule["key"] + k, rule["scale"], flag and rule["on"])
        return old

    with queue(swap, device=device, bus=bus, control=control) as q:
        results = [q.submit(swap, True, (7, -0.25, True), k).result().item() for k in (1, 2, 3)]
    assert results == [(3, 1.5, False), (8, -0.25, True), (9, -0.25, True)]


def test_python_and_the_hardware_count_the_same_reads_however_a_table_is_used(capsys):
    table, grid = Register(u8, [1, 2, 3, 4], 4), Register(u8, shape=(2, 4))
    inlet, outlet = Pipe(u8), Pipe(u8, lanes=4, packets=True)

    @kernel(autorun=True)
    def use():
        while True:
            x, both = inlet.read(), np.zeros((2, 4), u8)
            blank = np.zeros_like(table)
            both[:] = table
            grid[x & 1] = table[::-1]
            for entry, _ in zip(table, (1, 2), strict=False):
                blank[0] += entry
            found = any(entry == x for entry in table) + (x in table) + max(table) + both[1, 2] + grid[0, 1]
            outlet.write(table, count=1 + (x & 3), last=True)
            outlet.write([found, blank[0]], last=True)
            if x == 255:
                print(table, f"{table=} {table[1:]}")

    with queue(use, stall=0.2) as q:
        q.write(inlet, np.arange(95, 255, dtype=u8))
        for turn in range(16):
            q.set(table, 100 + 9 * turn, at=turn % 4)
            for _ in range(20):
                q.read_packet(outlet)
        q.write(inlet, [255, 0])
        assert [q.read_packet(outlet).tolist() for _ in range(4)][::2] == [[208, 217, 226, 235], [208]]
    assert capsys.readouterr().out == "[208 217 226 235] table=array([208, 217, 226, 235], dtype=uint8) [217 226 235]\n"


def test_work_items_read_and_write_registers_in_order():
    ticket, gain = Register(u32), Register(u32, 3)

    @kernel
    def number(item: ipgen.Item, out: Array[u32]):
        mine = ticket.value
        ticket.value += 1
        item.barrier()
        out[item.global_id(0)] = mine * gain.value + ticket.value

    with queue(number) as q:
        out = q.malloc_host(64, u32)
        q.submit(number, out, global_size=64, local_size=8)
        q.set(gain, 5)
    assert out[-1] == 63 * 5 + 64
