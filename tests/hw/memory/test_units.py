"""Random units on random ports, against what `ir.units` promises."""

import random
from dataclasses import replace

import pytest

from ipgen.interface.tuning import Tuning
from ipgen.ir.units import Gatherer, Reader, Writer
from tests.hw.memory.bench import Bench, gathering, port, reading, writing


def random_port(rng):
    bus = rng.choice(["axi4", "avalon"])
    return port(
        bus,
        data_width=rng.choice([32, 32, 64, 64, 128, 512, 1024]),
        max_burst=rng.choice([1, 2, 4, 16, 16, 256]),
        latency=rng.choice([1, 1, 3, 20]),
        address_width=rng.choice([34, 64]),
        allowance=rng.choice([0, 0, 1, 5]) if bus == "avalon" else 0,
    )


def random_size(rng, alignment):
    return alignment * rng.choice([1, 1, 1, 2, 3, 4, 5, 8, 16, 19])


def random_reader(rng):
    alignment = rng.choice([1, 2, 4, 8])
    span = random_size(rng, alignment)
    stride = rng.choice([span, random_size(rng, alignment)])
    taken = rng.choice([None, None, rng.randrange(6)])
    unit = Reader(
        array=None,
        alignment=alignment,
        offset_bits=rng.choice([11, 38]),
        length_bits=rng.choice([14, 35]),
        stride=rng.choice([stride, -stride]),
        span=span,
        queued=rng.random() < 0.5,
        abandoned=taken is not None,
    )
    runs = []
    for items in rng.sample([1, 1, 1, 2, 2, 3, 5, 9, 17, 60], 8):
        overhang = rng.choice([0, rng.randrange(0, min(span, stride), alignment)])
        runs.append((rng.randrange(0, 1024, alignment), (items - 1) * stride + span - overhang))
    return unit, reading(unit, runs, taken=taken)


def random_gatherer(rng):
    alignment = rng.choice([1, 2, 4, 8])
    size = rng.choice([random_size(rng, alignment), rng.randint(1, 12)])
    pending, pipelined = rng.choice([1, 1, 2, 5]), rng.random() < 0.6
    unit = Gatherer(array=None, alignment=alignment, offset_bits=10, size=size, pending=pending, pipelined=pipelined)
    return unit, gathering(unit, [rng.randrange(0, 1024, alignment) for _ in range(30)])


def random_coalescer(rng):
    size, descending = rng.choice([1, 2, 4]), rng.random() < 0.5
    options = {"pending": rng.choice([1, 5]), "pipelined": rng.random() < 0.8, "patience": rng.choice([2, 32])}
    unit = Gatherer(array=None, alignment=size, offset_bits=10, size=size, descending=descending, **options)
    offsets = [512]
    for _ in range(80):
        step = rng.choice([1] * 8 + [0, 0, 2, -1, rng.randrange(256)]) * size
        offsets.append((offsets[-1] + (-step if descending else step)) % 1024)
    return unit, gathering(unit, offsets)


def random_writer(rng):
    alignment = rng.choice([1, 2, 4, 8])
    size = rng.choice([random_size(rng, alignment)] * 3 + [rng.randint(1, 12)])
    unit = Writer(
        array=None,
        alignment=alignment,
        offset_bits=rng.choice([15, 34, 64]),
        size=size,
        grain=rng.choice([size] + [grain for grain in range(1, size + 1) if size % grain == 0]),
        descending=rng.random() < 0.4,
        pipelined=rng.random() < 0.8,
        sequential=size % alignment == 0 and rng.random() < 0.4,
    )
    every, batches = (1 << size // unit.grain) - 1, []
    step = -size if unit.descending else size
    for count in (1, 3, 50 if unit.pipelined else 12):
        offset, batch = rng.randrange(12_000, 13_000, alignment), []
        for _ in range(count):
            batch.append((offset, rng.choice([every, every, rng.randint(1, every), 1, every // 2 + 1])))
            offset += step if unit.sequential else rng.choice([step] * 6 + [0, -step, rng.randint(-70, 70)])
            offset -= offset % alignment
        batches.append(batch)
    return unit, writing(unit, *batches, impatient=rng.random() < 0.2)


def run_random(seed, makers, make_port=random_port, **options):
    rng = random.Random(seed)
    made = [maker(rng) for maker in makers]
    stall, pause = rng.choice([0, 0.3, 0.7]), rng.choice([0, 0.3, 0.7])
    shape, serial = make_port(rng), rng.random() < 0.15
    units = [unit for unit, _ in made]
    bench = Bench(shape, units, seed=seed, stall=stall, pause=pause, serial=serial, fast_clock=seed % 2 == 1)
    print(bench.port, *bench.pointer, sep="\n")
    bench.run(*(user for _, users in made for user in users), limit=100_000, **options)
    return bench


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("maker", [random_reader, random_gatherer, random_writer])
def test_one_unit(maker, seed):
    assert run_random(seed, [maker]).errors == 0


@pytest.mark.parametrize("seed", range(8))
def test_a_gatherer_that_joins_requests(seed):
    run_random(seed, [random_coalescer, random_writer][: 1 + seed % 2])


@pytest.mark.parametrize("seed", range(12))
def test_units_that_share_a_port(seed):
    makers = [random_reader, random_writer, random_gatherer, random_writer, random_reader, random_writer]
    run_random(seed, makers[: 2 + seed % 5])


def random_shell_port(rng):
    rules = {"contiguous_writes": rng.random() < 0.9, "write_ack": rng.random() < 0.6}
    return replace(random_port(rng), bus="avalon", **rules)


@pytest.mark.parametrize("seed", range(40))
def test_writers_keep_the_rules_of_a_shell(seed):
    makers = [random_writer] if seed % 5 else [random_writer, random_reader, random_writer]
    run_random(seed, makers, random_shell_port)


def random_tuned_port(rng):
    shape = rng.choice([random_port, random_port, random_shell_port])(rng)
    group = rng.choice([min(shape.max_burst, 16), 32, 128])
    return replace(shape, tuning=Tuning(group, rng.choice([1, 3, 64]), rng.random() < 0.7, rng.choice([None, 4])))


@pytest.mark.parametrize("seed", range(4, 12))
def test_units_on_a_port_that_groups_bursts_and_takes_turns(seed):
    makers = [random_reader, random_writer, random_gatherer, random_writer, random_coalescer]
    run_random(seed, makers[seed % 2 :][: 2 + seed % 3], random_tuned_port, reset_at=40 if seed % 4 == 3 else None)


@pytest.mark.parametrize("seed", range(6))
def test_a_reset_in_mid_run_leaves_nothing_behind(seed):
    run_random(seed, [random_reader, random_writer], reset_at=37 + 11 * seed)


@pytest.mark.parametrize("maker", [random_reader, random_gatherer, random_writer])
def test_faulty_responses_are_reported_and_the_transfers_still_end(maker):
    unit, users = maker(random.Random(0))
    bench = Bench(port(), [unit], faulty=True)
    bench.run(*users)
    assert bench.errors == sum(bench.read_bursts) + len(bench.write_bursts) > 0


@pytest.mark.parametrize("descending", [False, True])
def test_disabled_lanes_may_lie_before_the_array(descending):
    unit = Writer(array=None, alignment=4, offset_bits=64, size=16, grain=4, descending=descending, pipelined=True)
    writes = [(-8, 0b1100), (8, 0b1111)][:: -1 if descending else 1]
    bench = Bench(port(data_width=64), [unit])
    bench.run(*writing(unit, writes))
    assert len(bench.writable) == 24


@pytest.mark.parametrize("skew", [0, 4, 12])
def test_runs_may_begin_and_end_anywhere_in_a_block(skew):
    unit = Reader(array=None, alignment=4, offset_bits=8, length_bits=6, stride=4, span=4)
    bench = Bench(port(max_burst=4, latency=1), [unit])
    bench.pointer[unit] += skew - bench.pointer[unit] % 16
    runs = [(offset, length) for offset in (0, 4, 28) for length in (4, 12, 16, 20, 32, 44, 60)]
    bench.run(*reading(unit, runs))
    blocks = [{(skew + offset + at) // 16 for at in range(length)} for offset, length in runs]
    assert len(bench.read_bursts) == sum(map(len, blocks))
    assert sum(bench.read_bursts) == sum(length // 4 for _, length in runs)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("max_burst", [4, 16])
def test_a_sequential_writer_loses_nothing_while_the_bus_stands_still(max_burst, descending):
    options = {"pipelined": True, "sequential": True, "descending": descending}
    unit = Writer(array=None, alignment=4, offset_bits=12, size=4, grain=4, **options)
    writes = [(4 * k, 1) for k in range(6 * max_burst)][:: -1 if descending else 1]
    bench = Bench(port(max_burst=max_burst), [unit], stall=0.9)
    bench.run(*writing(unit, writes))
    assert sum(bench.write_bursts) == len(writes)


@pytest.mark.parametrize("fast_clock", [False, True])
def test_avalons_channel_returns_to_the_readers_after_the_last_write(fast_clock):
    common = {"array": None, "alignment": 4, "offset_bits": 8}
    source, sink = Reader(**common, length_bits=8, stride=4, span=4), Writer(**common, size=4, grain=4, pipelined=True)
    [read], [write] = reading(source, [(0, 16)]), writing(sink, [(4 * k, 1) for k in range(4)])
    bench = Bench(port("avalon"), [source, sink], fast_clock=fast_clock)
    bench.pointer[sink] &= -64

    def write_then_read(bench):
        yield from write(bench)
        yield from read(bench)

    bench.run(write_then_read, limit=200)
    assert bench.write_bursts == [4]


@pytest.mark.parametrize("bits", [0, 1, 3])
def test_offsets_may_be_tiny(bits):
    common = {"array": None, "alignment": 4, "offset_bits": bits}
    reader = Reader(**common, length_bits=3, stride=-4, span=4)
    gatherer, writer = Gatherer(**common, size=8), Writer(**common, size=4, grain=4, pipelined=True)
    users = reading(reader, [(0, 4)]) + gathering(gatherer, [0, 0]) + writing(writer, [(0, 1), (0, 1)])
    bench = Bench(port(data_width=128), [reader, gatherer, writer])
    bench.run(*users)
    assert bench.write_bursts == [1]


@pytest.mark.parametrize("bus", ["axi4", "avalon"])
def test_a_reader_that_nobody_reads_does_not_hold_up_the_others(bus):
    stuck = Reader(
        array=None, alignment=4, offset_bits=8, length_bits=16, stride=4, span=4, queued=True, abandoned=True
    )
    unit, users = random_writer(random.Random(1))
    bench = Bench(port(bus), [stuck, unit], serial=True)

    def open_then_abandon(bench):
        bench.may_read(bench.pointer[stuck], 4000)
        yield from bench.send(bench.system.units[stuck].runs, (0, 8), (4000, 16))
        yield from users[0](bench)
        yield from bench.drain(bench.system.units[stuck])

    bench.run(open_then_abandon)
    assert 0 < sum(bench.read_bursts) < 1000
