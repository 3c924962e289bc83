"""After a deadlock or a stall, the depth that is advised does cure it."""

import re

import numpy as np
import pytest

import ipgen
from ipgen import Array, Pipe, SimulationError, concurrently, cosim, f32, i32, kernel

DATA = np.arange(1, 401, dtype=f32)


def normaliser(depth):
    """A fork and a join. One branch needs a whole row before it gives anything."""
    source, samples, copies, totals = Pipe(f32, 2), Pipe(f32, depth), Pipe(f32, 2), Pipe(f32, 2)

    def load(a):
        for x in a:
            source.write(x)

    def fork(n):
        for _ in range(n):
            samples.write(x := source.read())
            copies.write(x)

    def measure(n):
        for _ in range(n // 50):
            most = f32(0)
            for _ in range(50):
                most = max(most, copies.read())
            totals.write(most)

    def join(out):
        for start in range(0, len(out), 50):
            most = totals.read()
            for k in range(50):
                out[start + k] = samples.read() - most

    @kernel
    def normalise(a: Array[f32], out: Array[f32]):
        concurrently(lambda: load(a), lambda: fork(len(a)), lambda: measure(len(a)), lambda: join(out))

    return ipgen.build(normalise)


@pytest.mark.parametrize("device", ["cpu", "rtl"])
def test_a_deadlock_gives_the_least_depth_that_cures_it(device):
    with pytest.raises(SimulationError, match=r"help: these inputs get through if you give 'samples' depth=50$"):
        cosim(normaliser(4), DATA, DATA.copy(), device=device)
    cosim(normaliser(50), DATA, DATA.copy(), device=device)
    with pytest.raises(SimulationError, match="deadlock"):
        cosim(normaliser(49), DATA, DATA.copy(), device="cpu")


def test_an_unchecked_simulation_says_how_to_learn_it():
    with pytest.raises(SimulationError, match="check=True"):
        cosim(normaliser(4), DATA, DATA.copy(), check=False)


def test_no_depth_is_advised_where_none_would_do():
    first, second = Pipe(i32, 2), Pipe(i32, 2)

    def produce():
        for k in range(10):
            first.write(k)

    @kernel
    def stuck():
        concurrently(produce, lambda: (second.read(), first.read(), second.write(1)))

    with pytest.warns(ipgen.CompileWarning), pytest.raises(SimulationError, match="no depth was found"):
        cosim(ipgen.build(stuck), device="cpu")


def bypassed(depth):
    """One branch has a long pipeline."""
    direct, slow_in, slow_out = Pipe(f32, depth), Pipe(f32, 4), Pipe(f32, 4)

    def fork(a):
        for x in a:
            direct.write(x)
            slow_in.write(x)

    def root(n):
        for _ in range(n):
            slow_out.write(np.sqrt(slow_in.read()))

    def join(out):
        for i in range(len(out)):
            out[i] = slow_out.read() + direct.read()

    @kernel
    def both(a: Array[f32], out: Array[f32]):
        concurrently(lambda: fork(a), lambda: root(len(a)), lambda: join(out))

    return ipgen.build(both)


def bursty(depth):
    """The writer sends 40 at once and then computes for as long, and the reader takes one in every other cycle."""
    direct = Pipe(i32, depth)

    def produce(a):
        seed = i32(1)
        for _ in range(len(a) // 40):
            for k in range(80):
                seed = seed + k ^ 5
                if k < 40:
                    direct.write(seed)

    def consume(out):
        for i in ipgen.pipeline(range(len(out)), ii=2):
            out[i] = direct.read()

    @kernel
    def both(a: Array[f32], out: Array[f32]):
        concurrently(lambda: produce(a), lambda: consume(out))

    return ipgen.build(both)


@pytest.mark.parametrize("design", [bypassed, bursty])
def test_the_depth_that_is_advised_after_a_stall_cures_it(design):
    def run(depth):
        ip = design(depth)
        cycles = cosim(ip, DATA, DATA.copy(), latency=8).cycles
        return cycles, [fill.advice for fill in ip._activity.pipes if fill.advice]

    slow, [advice] = run(2)
    depth = int(re.fullmatch(r".* 'direct' .* depth=(\d+)", advice)[1])
    fast, more = run(depth)
    ideal, _ = run(512)
    assert slow > 1.3 * ideal and fast < 1.05 * ideal and depth <= 64 and not more
