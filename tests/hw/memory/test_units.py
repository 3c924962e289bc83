"""Random units on random ports, against what `ir.units` promises."""

import random

import pytest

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


def run_random(seed, makers, **options):
    rng = random.Random(seed)
    made = [maker(rng) for maker in makers]
    stall, pause = rng.choice([0, 0.3, 0.7]), rng.choice([0, 0.3, 0.7])
    bench = Bench(
        random_port(rng), [u for u, _ in made], seed=seed, stall=stall, pause=pause, serial=rng.random() < 0.15
    )
    print(bench.port, *bench.pointer, sep="\n")
    bench.run(*(user for _, users in made for user in users), limit=100_000, **options)
    return bench


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("maker", [random_reader, random_gatherer, random_writer])
def test_one_unit(maker, seed):
    assert run_random(seed, [maker]).errors == 0


@pytest.mark.parametrize("seed", range(12))
def test_units_that_share_a_port(seed):
    makers = [random_reader, random_writer, random_gatherer, random_writer, random_reader, random_writer]
    run_random(seed, makers[: 2 + seed % 5])


@pytest.mark.parametrize("seed", range(6))
def test_a_reset_in_mid_run_leaves_nothing_behind(seed):
    run_random(seed, [random_reader, random_writer], reset_at=37 + 11 * seed)
