"""Array expressions in hardware: their speed, the checks of a launch, and functions that are not kernels yet."""

import functools
from typing import Annotated

import numpy as np
import pytest

import ipgen
from ipgen import Array, CompileError, LaunchError, Memory, Pipe, Queue, Register, Shape, State, f32, i32, kernel, u8

A, B, C = (Memory(location) for location in range(3))


def ramp(*shape, dtype=i32):
    return (np.arange(np.prod(shape)) * 7 % 23).astype(dtype).reshape(shape)


@kernel
def mixed(a: Annotated[Array[i32], A], b: Annotated[Array[i32], B], out: Annotated[Array[i32], C]):
    t = a * 3 - b
    t[t < 0] = 0
    out[:] = np.cumsum(t)


@kernel
def shifted(a: Annotated[Array[i32], A], b: Annotated[Array[i32], B], out: Annotated[Array[i32], C]):
    out[1:] += out[:-1] + a[1:] * b[:-1]


@pytest.mark.parametrize("fused", [mixed, shifted])
def test_an_expression_is_one_pass(fused):
    assert ipgen.cosim(ipgen.build(fused), ramp(1000), ramp(1000)[::-1].copy(), ramp(1000)).cycles < 1300


@pytest.mark.parametrize(("length", "message"), [(3, "length 4 meets one of length 3"), (1, "broadcast only if")])
def test_a_launch_checks_that_shapes_agree(length, message):
    with pytest.raises(LaunchError, match=rf"(?s)test_whole_arrays.py:\d+.*{message}"):
        ipgen.cosim(ipgen.build(mixed), ramp(4), ramp(length), ramp(4), check=False)


@kernel
def rows(m: Annotated[Array[i32], Shape(None, 3)], v: Annotated[Array[i32], Shape(3)], out: Array[i32], on: bool):
    if on:
        out[:] = m @ v


def test_a_fixed_axis_has_no_register_and_is_checked():
    ip = ipgen.build(rows)
    assert [each.name for each in ip._interface.kernels[0].registers if each.role == "shape"] == ["out_shape0"]
    ipgen.cosim(ip, ramp(5, 3), ramp(3), ramp(5), True)
    ipgen.cosim(ip, ramp(5, 3), ramp(3), ramp(2), False, device="cpu")
    with pytest.raises(LaunchError, match=r"must have the shape \(None, 3\), not \(5, 4\)"):
        ipgen.cosim(ip, ramp(5, 4), ramp(3), ramp(5), True)


beats, sums = Pipe(u8, lanes=4, name="beats"), Pipe(i32, lanes=4, name="sums")
gains, totals = Register(i32, [1, 2, 3, 4], shape=4), State(i32, shape=4)


@kernel
def lanes(count: i32):
    for _ in range(count):
        totals[:] += beats.read() * gains
        sums.write(totals - totals.min())


def test_beats_state_and_registers_are_arrays_too():
    with Queue(ipgen.build(lanes), check=True) as q:
        q.write(beats, np.arange(8, dtype=u8))
        q.submit(lanes, 2)
        assert q.read(sums, 8).tolist() == [0, 2, 6, 12, 0, 8, 20, 36]


def standardise(x, scale, axis=0, *, centred=True):
    mean = x.mean(axis=axis)
    return (x - mean if centred else x) * scale, mean, x.argmax()


@pytest.mark.parametrize("shapes", ["fixed", "bounded"])
def test_a_function_becomes_a_kernel_as_it_stands(shapes):
    x = ramp(6, 4, dtype=f32)
    made = ipgen.kernel_from(
        functools.partial(standardise, centred=True), x, 0.5, shapes=shapes, memories={"result0": B}
    )
    x = x if shapes == "fixed" else x[:3, :2].copy()
    *wanted, where = standardise(x, 0.25)
    outputs = [np.zeros_like(each) for each in wanted]
    run = ipgen.cosim(ipgen.build(made), x, 0.25, *outputs)
    assert (made.__name__, run.value, sorted(run.traffic)) == ("standardise", where, [0, 1])
    for got, want in zip(outputs, wanted, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-6)


@pytest.mark.parametrize(
    ("examples", "options", "message"),
    [
        ((ramp(2, 2),), {}, r"takes \(x, scale, axis, centred\), but there are 1 examples"),
        ((ramp(2, 2), [1, 2]), {}, "the example for `scale` is a list"),
        ((ramp(2, 2), 1, 5), {}, "on the examples, the function raises AxisError"),
        ((ramp(2, 2), 1), {"shapes": "any"}, "`shapes` is one of"),
        ((ramp(2, 2), 1), {"memories": {"scale": A}}, "names 'scale', which is no array"),
    ],
)
def test_bad_examples_are_named(examples, options, message):
    with pytest.raises(CompileError, match=message):
        ipgen.kernel_from(standardise, *examples, **options)


def test_a_refusal_names_the_line_of_the_function():
    with pytest.raises(CompileError, match=r"(?s)test_whole_arrays.py:\d+: error.*mean = x.mean.*assert x.shape\[1\]"):
        ipgen.build(ipgen.kernel_from(standardise, ramp(2, 2), 1, shapes="free"))


def test_a_result_that_is_an_integer_only_on_the_examples_is_refused():
    def positives(a):
        total = 0
        for x in a:
            total += x if x > 0 else 0
        return total

    ipgen.build(ipgen.kernel_from(lambda a: int(a[0]), ramp(20)))
    with pytest.raises(CompileError, match="start a sum of floats"):
        ipgen.build(ipgen.kernel_from(positives, -ramp(20, dtype=f32)))
