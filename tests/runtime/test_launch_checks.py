"""A host program's mistakes are refused before anything runs."""

from typing import Annotated

import numpy as np
import pytest

from ipgen import Array, Buffer, Item, LaunchError, Local, LocalAccessor, Pipe, Queue, f32, i32, kernel, local, u8
from tests.runtime.kernels import add_into, build, double, doubled, fetch, fetched, increment, scale

each_device = pytest.mark.parametrize("device", ["cpu", "rtl"])


def read_only(array):
    array.flags.writeable = False
    return array


def freed(q):
    array = q.malloc_host(8, i32)
    q.free(array)
    return array[2:]


@each_device
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda q: np.zeros(8, i32), "is a plain NumPy array"),
        (lambda q: [1, 2], "is list"),
        (lambda q: LocalAccessor(8, i32), "is LocalAccessor"),
        (lambda q: q.malloc_host(8, f32), "must have dtype int32, not float32"),
        (lambda q: q.malloc_host(8, ">i4"), "must have dtype int32, not >i4"),
        (lambda q: q.malloc_device((2, 4), i32), r"must have rank 1, but its shape is \(2, 4\)"),
        (lambda q: q.malloc_device(8, i32)[::2], "is not C-contiguous"),
        (lambda q: Buffer(np.zeros(8, i32)[::-1]), "is not C-contiguous"),
        (lambda q: Buffer(read_only(np.zeros(8, i32))), "is read-only"),
        (lambda q: q.malloc_host(9, u8)[1:].view(i32), "is not aligned to 4 bytes"),
        (lambda q: Queue(build(increment)).malloc_host(8, i32), "is a plain NumPy array, or another queue's"),
        (freed, "was freed"),
    ],
)
def test_a_wrong_array(device, make, message):
    with Queue(build(increment), device=device) as q, pytest.raises(LaunchError, match=f"'a' of 'increment' {message}"):
        q.submit(increment, make(q))


@kernel
def scalars(small: u8, real: f32, flag: bool, extra: i32 = 5) -> f32:
    return real + small + f32(extra) if flag else f32(0)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((256, 0, True), "'small' .* is 256, outside the range of uint8, 0 to 255"),
        ((np.int64(-1), 0, True), "'small' .* is -1, outside"),
        ((1.0, 0, True), "'small' .* must be a scalar of type uint8, not float"),
        ((1, 1e39, True), "'real' .* outside the range of float32"),
        ((1, "2", True), "'real' .* not str"),
        ((1, 2, 2), "'flag' .* outside the range of bool"),
        ((1, 2), r"takes the arguments \(small, real, flag, extra\), but was given 2"),
    ],
)
def test_a_wrong_scalar(args, message):
    with Queue(build(scalars), device="cpu") as q:
        assert q.submit(scalars, 255, 0.5, True).result() == 260.5
        with pytest.raises(LaunchError, match=message):
            q.submit(scalars, *args)


@each_device
def test_written_arguments_may_touch_but_not_overlap(device):
    with Queue(build(add_into), device=device) as q:
        a, host = q.malloc_device(8, i32), np.zeros(8, i32)
        for src, dst in [(a[:5], a[4:]), 2 * [Buffer(host)], (Buffer(host[:5]), Buffer(host[3:]))]:
            with pytest.raises(LaunchError, match="'src' of 'add_into' overlaps argument 'dst'"):
                q.submit(add_into, src, dst)
        q.submit(add_into, a[:4], a[4:])


@pytest.mark.parametrize(
    ("allocate", "message"),
    [
        (lambda q: q.malloc_host(4, i32, buffer_location=0), "location 1, but was given host memory at .*location 0"),
        (lambda q: q.malloc_device(4, i32, buffer_location=7), "location 1, but .* at buffer_location 7"),
        (lambda q: q.malloc_host(4, i32), "location 1, but was given host memory at buffer_location 0"),
        (lambda q: q.malloc_host(4, i32, buffer_location=1), "is in device memory .* allocate it with malloc_device"),
    ],
)
def test_a_wrong_location_matters_only_on_an_fpga_with_several_memories(allocate, message):
    def program(ip, device):
        with Queue(ip, device=device) as q:
            return q.submit(scale, q.malloc_host(4, i32), allocate(q), 1).result()

    assert program(build(scale), "cpu") == program(build(scale, board="cyclone5_soc"), "rtl") == 0
    with pytest.raises(LaunchError, match=f"'dst' of 'scale' .*{message}"):
        program(build(scale), "rtl")


@each_device
def test_exhausted_memory_is_reported_and_freed_memory_is_used_again(device):
    with Queue(build(increment, address_width=12), device=device) as q:
        first, _ = q.malloc_device(512, i32), q.malloc_device(512, i32)
        with pytest.raises(LaunchError, match=r"out of memory: 4 bytes .* buffer_location 0, which has 0 of its 4,096"):
            q.malloc_device(1, i32)
        q.free(first)
        for _ in range(3):  # a Buffer's room is given back once it is out of use
            buffer = Buffer(np.zeros(400, i32))
            q.submit(increment, buffer)
            assert buffer.host().sum() == 400
    with Queue(build(increment), device=device) as q, pytest.raises(LaunchError, match="out of memory"):
        q.malloc_device(1 << 55, u8)


@pytest.mark.parametrize(
    "access",
    [
        np.asarray,
        list,
        lambda a: a[0],
        lambda a: a[[0, 1]],
        lambda a: a.__setitem__(0, 1),
        lambda a: a.data,
        lambda a: np.ones(4) + a,
    ],
)
def test_the_host_reaches_neither_device_nor_local_memory(access):
    with Queue(build(increment), device="cpu") as q:
        for array, message in [(q.malloc_device(4, i32), "device memory"), (LocalAccessor(4, i32), "local memory")]:
            assert (array.shape, array.dtype, len(array)) == ((4,), i32, 4)
            with pytest.raises(LaunchError, match=message):
                access(array)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda q: q.copy(np.zeros(3, i32), q.malloc_device(4, i32)), "same dtype and size"),
        (lambda q: q.copy(np.zeros(4, f32), q.malloc_device(4, i32)), "same dtype and size"),
        (lambda q: q.copy(q.malloc_device(4, i32), read_only(np.zeros(4, i32))), "read-only"),
        (lambda q: q.copy(freed(q), np.zeros(6, i32)), "source of the copy was freed"),
        (lambda q: q.free(freed(q)), "freed already"),
        (lambda q: q.free(q.malloc_host(4, i32)[1:]), "not a slice"),
        (lambda q: q.free(np.zeros(4)), "free takes"),
        (lambda q: q.malloc_host(-1, i32), "a shape is a whole number"),
        (lambda q: q.malloc_host(4, object), "numbers, booleans or records"),
        (lambda q: q.submit(increment, None), "'increment' is not among the kernels of this IP: fetch, double"),
        (lambda q: q.submit(double, 1, after=[3]), "after= takes"),
        (lambda q: q.submit(double, 1, global_size=4), "has no Item parameter"),
        (lambda q: q.write(fetched, [1]), "'fetched' has both its ends in the IP"),
        (lambda q: q.write(doubled, [1]), "the host can only read it"),
        (lambda q: q.read(Pipe(i32), 1), "no kernel of 'fetch' uses"),
        (lambda q: q.read(doubled, -1), "from 0 up"),
    ],
)
def test_other_mistakes(mistake, message):
    with Queue(build(fetch, double)) as q, pytest.raises(LaunchError, match=message):
        mistake(q)


@pytest.mark.parametrize("values", [[1.5], [1 << 40], np.zeros(2, f32), ["one"]])
def test_wrong_values_for_a_stream(values):
    with Queue(build(double)) as q, pytest.raises(LaunchError, match="'fetched'"):
        q.write(fetched, values)


@pytest.mark.parametrize(
    "option", [dict(device="gpu"), dict(stall=1), dict(latency=-1), dict(seed=0.5), dict(simulator="x"), dict(waves=1)]
)
def test_a_wrong_option(option):
    with pytest.raises(LaunchError, match=next(iter(option))):
        Queue(build(increment), **option)


@kernel(max_group_size=12)
def group_shape(item: Item, out: Array[i32], scratch: Annotated[Array[i32], Local(max_size=4)]):
    shape = local(2, i32)
    shape[0], shape[1] = item.local_size(0), item.local_size(1)
    out[0], out[1] = shape[0], shape[1]


def launch_group(scratch=4, **sizes):
    out = Buffer(np.zeros(2, i32))
    with Queue(build(group_shape), device="cpu") as q:
        q.submit(group_shape, out, LocalAccessor(scratch, i32), **sizes)
    return out.host().tolist()


@pytest.mark.parametrize(
    ("global_size", "local_size"), [(24, [12, 1]), (13, [1, 1]), ((8, 9), [4, 3]), ((5, 24, 1), [1, 12]), (0, [0, 0])]
)
def test_the_default_group_is_the_largest_that_divides(global_size, local_size):
    assert launch_group(global_size=global_size) == local_size


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({}, "needs a global_size"),
        (dict(global_size=(2, 2, 2)), "uses 2 of at most 3 dimensions"),
        (dict(global_size=1 << 32), "at most 4,294,967,295 items"),
        (dict(global_size=10, local_size=4), "does not divide"),
        (dict(global_size=10, local_size=0), "does not divide"),
        (dict(global_size=(4, 4), local_size=4), "differ in their number of dimensions"),
        (dict(global_size=(4, 4), local_size=(4, 4)), "over the max_group_size of 'group_shape', 12"),
        (dict(global_size=4, scratch=5), "'scratch' .* has 5 elements, over its max_size of 4"),
    ],
)
def test_wrong_sizes(sizes, message):
    with pytest.raises(LaunchError, match=message):
        launch_group(**sizes)


@pytest.mark.parametrize("several", [np.array([1j, 2 + 3j]), [1j]])
def test_an_array_is_no_complex_scalar(several):
    @kernel
    def second(z: np.complex64, n: i32) -> i32:
        return n

    with Queue(build(second), device="cpu") as q, pytest.raises(LaunchError, match="must be a scalar"):
        q.submit(second, several, 5)
