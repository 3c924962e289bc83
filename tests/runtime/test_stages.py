"""`concurrently`, and pipes of blocks."""

from typing import Annotated

import numpy as np
import pytest

import ipgen
from ipgen import Array, Memory, Pipe, Queue, concurrently, cosim, f32, i32, kernel

In, Out = (Annotated[Array[i32], Memory(buffer_location=location)] for location in (0, 1))
DATA = np.random.default_rng(0).integers(-1000, 1000, (8, 128), i32)


def test_a_stage_hands_rows_of_memory_to_the_next_by_a_token():
    ready = Pipe(i32, 2)

    @kernel
    def twice(a: Array[i32], between: Array[i32], out: Out):
        def first():
            for y in range(len(a)):
                for x in range(a.shape[1]):
                    between[y, x] = a[y, x] + 1
                ready.write(y)

        def second():
            for _ in range(len(a)):
                y = ready.read()
                for x in range(a.shape[1]):
                    out[y, x] = 2 * between[y, a.shape[1] - 1 - x]

        concurrently(second, first)
        between[0, 0] = out[len(a) - 1, 0]

    out = np.zeros_like(DATA)
    cosim(ipgen.build(twice), DATA, np.zeros_like(DATA), out, stall=0.2)
    assert np.array_equal(out, 2 * (DATA + 1)[:, ::-1])


def test_stages_in_a_loop_share_an_array_on_chip_with_the_code_round_them():
    link = Pipe(f32, 4)

    def produce(row, weights):
        for x in range(len(row)):
            link.write(f32(row[x]) * weights[x & 127])

    def consume(count, weights):
        most = f32(0)
        for x in range(count):
            most = max(most, link.read() + weights[127 - (x & 127)])
        return most

    @kernel
    def peaks(a: In) -> f32:
        weights, total = np.ones(128, f32), f32(0)
        for y in range(len(a)):
            _, most = concurrently(lambda: produce(a[y], weights), lambda: consume(a.shape[1], weights))  # noqa: B023
            weights[y] = total = total + most / 1024
        return total

    assert cosim(ipgen.build(peaks), DATA).value == peaks(DATA) > 0


def transposer(produce, consume, depth=None):
    blocks = Pipe(i32, depth, shape=(8, 16))

    @kernel
    def transpose(a: In, out: Out):
        assert a.shape[1] == out.shape[1] == 128
        concurrently(lambda: produce(a, blocks), lambda: consume(out, blocks))

    return transpose


def fresh_array(a, blocks):
    for row in a:
        block = np.zeros((8, 16), i32)
        for k in range(128):
            block[k >> 4, k & 15] = row[k]
        blocks.write(block)


def one_array(a, blocks):
    block = np.empty((8, 16), i32)
    for row in a:
        for y in range(8):
            for x in ipgen.pipeline(range(16)):
                block[y, x] = row[16 * y + x]
        blocks.write(block)


def running_total(a, blocks):
    block = np.zeros((8, 16), i32)
    for row in a:
        for k in range(128):
            block[k >> 4, k & 15] += row[k]
        blocks.write(block)


def by_columns(out, blocks):
    for row in out:
        block = blocks.read()
        for k in range(128):
            row[k] = block[k & 7, k >> 3]


def changing_it(out, blocks):
    for row in out:
        block = blocks.read()
        block[0, 0] = 7
        for k in range(128):
            row[k] = block[k & 7, k >> 3]


def keeping_it(out, blocks):
    before = np.zeros((8, 16), i32)
    for row in out:
        block = blocks.read()
        for k in range(128):
            row[k] = block[k & 7, k >> 3] - before[0, 1]
        before = block


def in_pairs(out, blocks):
    for y in range(0, len(out), 2):
        one, other = blocks.read(), blocks.read()
        for k in range(128):
            out[y, k], out[y + 1, k] = other[k & 7, k >> 3], one[k & 7, k >> 3]


@pytest.mark.parametrize("produce", [fresh_array, one_array])
def test_blocks_pass_through_two_buffers_without_a_copy(produce):
    ip, out = ipgen.build(transposer(produce, by_columns)), np.zeros_like(DATA)
    run = cosim(ip, DATA, out, latency=8)
    assert np.array_equal(out.reshape(8, 16, 8), DATA.reshape(8, 8, 16).transpose(0, 2, 1))
    assert run.cycles < (len(DATA) + 1) * 140 + 60
    assert ip._verilog.count("reg [31:0] buffers0 [0:255]") == 2 and "block [0:" not in ip._verilog


@pytest.mark.parametrize(
    "produce, consume, depth",
    [
        (running_total, by_columns, 0),
        (fresh_array, changing_it, 1),
        (one_array, keeping_it, 0),
        (fresh_array, in_pairs, 3),
    ],
)
def test_a_block_is_passed_by_value(produce, consume, depth):
    transpose, out, want = transposer(produce, consume, depth), np.zeros_like(DATA), np.zeros_like(DATA)
    transpose(DATA, want)
    cosim(ipgen.build(transpose), DATA, out, stall=0.2)
    assert np.array_equal(out, want) and want.any()


def test_a_block_is_complete_when_it_is_sent_though_its_writer_waits_for_the_answer():
    questions, answers = Pipe(i32, shape=2), Pipe(i32)

    @kernel
    def converse(out: Array[i32]):
        def ask():
            x = i32(1)
            for _ in range(len(out)):
                block = np.empty(2, i32)
                block[0], block[1] = x, x ^ 5
                questions.write(block)
                x = answers.read()

        def answer():
            for i in range(len(out)):
                block = questions.read()
                out[i] = total = block[0] + block[1]
                answers.write(total)

        concurrently(ask, answer)

    out = np.zeros(3, i32)
    cosim(ipgen.build(converse), out)
    assert out.tolist() == [5, 5, 5]


@pytest.mark.parametrize("device", ["cpu", "rtl"])
def test_blocks_pass_between_kernels_and_between_launches(device):
    blocks = Pipe(bool, shape=100)

    @kernel
    def send(k: i32):
        block = np.empty(100, bool)
        for at in range(100):
            block[at] = at % k == 0
        blocks.write(block)

    @kernel
    def count() -> i32:
        total = 0
        for flag in blocks.read():
            total += int(flag)
        return total

    with Queue(ipgen.build(send, count), device=device, check=device == "rtl") as q:
        events = [(q.submit(send, k), q.submit(count))[1] for k in (2, 7, 50)]
    assert [event.result() for event in events] == [50, 15, 2]


def test_a_pipe_of_blocks_is_no_stream_port():
    blocks = Pipe(i32, shape=4)

    @kernel
    def send():
        blocks.write(1)

    with pytest.raises(ipgen.CompileError, match="is only written"):
        ipgen.build(send)


def test_outside_a_queue_stages_take_turns_and_a_deadlock_is_an_error():
    there, back = Pipe(i32), Pipe(i32)

    def ask():
        there.write(20)
        return back.read() + 1

    assert concurrently(lambda: back.write(2 * there.read()), ask, lambda: 3) == (None, 41, 3)
    with pytest.raises(ipgen.SimulationError):
        concurrently(there.read, back.read)
    with pytest.raises(ZeroDivisionError):
        concurrently(there.read, lambda: 1 // 0)


@pytest.mark.parametrize("check", [False, True])
def test_a_stage_may_wait_while_another_computes(check):
    answer = Pipe(i32)

    def think(n):
        total = i32(0)
        for i in range(n):
            total ^= i32(i)
        answer.write(total)

    @kernel
    def ask(n: i32) -> i32:
        return concurrently(lambda: think(n), lambda: answer.read())[1]

    assert cosim(ipgen.build(ask), 1001, check=check).value == 1000


def test_an_overlapped_loop_may_wait_while_the_next_computes():
    inlet, outlet = Pipe(i32), Pipe(i32)

    @kernel
    def frames(n: i32):
        for _ in range(n):
            frame = np.empty(512, i32)
            for i in range(512):
                frame[i] = inlet.read()
            total = i32(0)
            for j in range(1024):
                total += frame[j & 511]
            outlet.write(total)

    with Queue(ipgen.build(frames)) as q:
        q.submit(frames, 2)
        for level in (1, 2):
            q.write(inlet, [level] * 512)
            assert q.read(outlet, 1).tolist() == [1024 * level]
