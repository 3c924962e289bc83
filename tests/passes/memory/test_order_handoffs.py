"""`order_handoffs` takes all the kernels of an IP, so its cases are Python."""

from collections import defaultdict

import pytest

from ipgen import Array, Pipe, concurrently, i32, kernel
from ipgen.frontend import compile_kernel
from ipgen.ir.nodes import operations
from ipgen.ir.ops import GUARDED
from ipgen.passes.memory.handoffs import order_handoffs

ready = Pipe(i32)
relayed = Pipe(i32)


@kernel
def produce(a: Array[i32]):
    for i in range(len(a)):
        a[i] = i
        ready.write(i)


@kernel
def consume(a: Array[i32]) -> i32:
    return a[ready.read()]


@kernel
def relay():
    relayed.write(ready.read())


@kernel
def consume_relayed(a: Array[i32]) -> i32:
    return a[relayed.read()]


@kernel
def overwrite(a: Array[i32]):
    a[ready.read()] = 0


def ordered(*kernels, port=int):
    return order_handoffs([compile_kernel(k) for k in kernels], defaultdict(port), hosted=())


def effects(function):
    return " ".join(op.kind.name.lower() for op in operations(function.body) if op.kind in GUARDED)


@pytest.mark.parametrize("kernels", [(produce, consume), (produce, relay, consume_relayed)], ids=["direct", "relayed"])
def test_a_write_is_released_and_a_read_acquired(kernels):
    producer, *_, consumer = ordered(*kernels)
    assert effects(producer) == "store fence send"
    assert effects(consumer) == "receive fence load"


def test_arrays_behind_different_ports_need_no_fence():
    assert [effects(function) for function in ordered(produce, consume, port=object)] == ["store send", "receive load"]


def test_a_later_write_is_ordered_by_the_schedule():
    producer, consumer = ordered(produce, overwrite)
    assert producer.hands_over and consumer.hands_over
    assert effects(consumer) == "receive store"


def clear(a):
    a[0] = 0


@kernel
def produce_in_two_calls(a: Array[i32], b: Array[i32]):
    concurrently(lambda: clear(a), lambda: b[0])
    concurrently(lambda: b[1], lambda: ready.write(0))


@kernel
def relay_in_two_calls(b: Array[i32]):
    concurrently(lambda: ready.read(), lambda: b[0])
    concurrently(lambda: b[1], lambda: relayed.write(0))


@pytest.mark.parametrize("kernels", [(produce_in_two_calls, consume), (produce, relay_in_two_calls, consume_relayed)])
def test_a_stage_hands_over_what_those_of_an_earlier_call_did(kernels):
    assert effects(ordered(*kernels)[-1]) == "receive fence load"


@kernel
def produce_once(a: Array[i32]):
    a[0] = 1
    ready.write(0)


def test_the_host_is_ordered_through_a_relay_too():
    assert effects(ordered(produce_once, relay)[0]) == "store fence send"
    assert effects(ordered(relay, consume_relayed)[1]) == "receive fence load"
