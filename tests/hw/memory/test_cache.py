"""A cache with tiny tables and a short log, against a plain array. The memory lands a write only as it answers."""

import random
from collections import deque

import pytest

from ipgen.ir.units import Cache, CachePort, Writer
from tests.hw.memory.bench import Bench, port, writing

CELLS = 300  # more than the log has buckets, so that chains form


def accessing(rng, cache, ports, writer, steps):
    """Requests run ahead of one user that takes the replies and makes the writes, in program order."""
    size = cache.size
    busy = [rng.randrange(CELLS) for _ in range(4)]
    program, cell = [], 0
    for _ in range(steps):
        cell = rng.choice([rng.choice(busy), (cell + 1) % CELLS, rng.randrange(CELLS), cell ^ 129 if cell < 256 else 0])
        program.append((rng.choice([*ports, writer, writer]), cell * size))

    def user(bench):
        units, pointer = bench.system.units, bench.pointer[cache]
        bench.may_read(pointer, CELLS * size)
        bench.writable.update(range(pointer, pointer + CELLS * size))
        for _ in range(2):
            # What was cached before must not hide this.
            everything = bench.at(pointer, CELLS * size)
            bench.memory[everything] = bench.expected[everything] = bench.rng.randbytes(CELLS * size)
            ahead = deque(enumerate(program))
            asked = dict.fromkeys(ports, 0)
            for step, (unit, offset) in enumerate(program):
                while ahead and ahead[0][0] < step + cache.overtaking:
                    later, at = ahead[0][1]
                    if later is not writer:
                        if asked[later] and not later.pipelined:
                            break
                        yield from bench.send(units[later].requests, (at, cache.offset_bits))
                        asked[later] += 1
                    ahead.popleft()
                where = bench.at(pointer + offset, size)
                if unit is writer:
                    bench.expected[where] = data = bench.rng.randbytes(size)
                    fields = (offset, cache.offset_bits), (int.from_bytes(data, "little"), 8 * size), (1, 1)
                    yield from bench.send(units[writer].writes, *fields)
                    yield  # a reply has the writes of two cycles before
                else:
                    reply = yield from bench.receive(units[unit].replies)
                    assert reply.to_bytes(size, "little") == bench.expected[where]
                    asked[unit] -= 1
            yield from bench.drain(units[cache])
            assert bench.memory == bench.expected and not bench.reads
            yield

    return user


@pytest.mark.parametrize("seed", range(6))
def test_every_reply_has_every_earlier_write(seed):
    rng = random.Random(seed)
    size = rng.choice([1, 4, 4, 8])
    common = {"array": None, "alignment": size, "offset_bits": 14, "size": size}
    cache = Cache(**common, entries=rng.choice([2, 8, 64]), overtaking=12, log_entries=32)
    ports = [CachePort(**common, cache=cache, pipelined=pipelined, patience=4) for pipelined in (True, False)]
    writer = Writer(**common, grain=size, pipelined=True, cache=cache)
    memory = port(
        ("axi4", "avalon")[seed % 2],
        data_width=rng.choice([32, 64, 256]),
        latency=rng.choice([3, 30]),
        write_ack=seed % 2 == 1,
    )
    bench = Bench(memory, [cache, *ports, writer], seed=seed, stall=rng.choice([0, 0.5]), pause=rng.choice([0, 0.3]))
    bench.pointer = dict.fromkeys(bench.pointer, bench.pointer[cache])
    bench.run(accessing(rng, cache, ports, writer, 100), reset_at=150 if seed % 3 == 0 else None)


@pytest.mark.parametrize("max_burst", [1, 4])
def test_more_writes_to_one_word_than_the_log_holds(max_burst):
    common = {"array": None, "alignment": 1, "offset_bits": 8, "size": 1}
    cache = Cache(**common, entries=2, overtaking=4, log_entries=16)
    writer = Writer(**common, grain=1, pipelined=True, cache=cache)
    bench = Bench(port(max_burst=max_burst), [writer, cache])
    bench.run(*writing(writer, [(0, 1)] * 40), limit=1000)
