"""`optimize="speed"`: the lanes that each loop gets, what stops it from getting more, and the cycles that result."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

import ipgen
from ipgen.area import shares
from ipgen.emit.phrases import nest_facts
from ipgen.ir.nodes import Kind, operations
from ipgen.passes import Context, optimize
from ipgen.passes.memory.scalar_replace import scalar_replace
from ipgen.passes.scalar.simplify import simplify
from ipgen.passes.widen import area
from ipgen.passes.widen.limits import Limits
from ipgen.passes.widen.nests import widen_nests
from ipgen.targets import DEFAULT_TARGET
from tests.compiler.snippets import checked, kernel_of
from tests.frontend.support import compiled
from tests.passes.running import assert_same_behaviour

WIDE = {"optimize": "speed", "data_width": 256, "part": "xczu7ev"}
SMALL = {"optimize": "speed", "part": "lfe5u-25f"}
PRELUDE = """
from typing import Annotated
from ipgen import Memory, Pipe, pipeline, unroll
inlet = Pipe(i32)
"""


def arrays(**types):
    """A signature in which each array has a port of its own."""
    ports = (f"{name}: Annotated[Array[{kind}], Memory({at})]" for at, (name, kind) in enumerate(types.items()))
    return f"({', '.join(ports)})"


def data(dtype, *shape):
    return np.random.default_rng(shape).integers(0, 9, shape).astype(dtype)


def choices(ip):
    return [(each.lanes, each.limit) for each in ip.report.widenings]


@pytest.mark.parametrize(
    ("kind", "body", "lanes", "limit"),
    [
        ("i32", "for i in range(len(b)): b[i] = a[i] + 1", 8, "the 256-bit port of `a` is full"),
        ("u8", "for i in range(len(b)): b[i] = a[2 * i]", 16, "the 256-bit port of `a` is full"),
        ("i32", "t = i32(0)\nfor x in a: t += x * x\nb[0] = t", 8, "port of `a`"),
        ("f32", "t = a[0]\nfor x in a: t = max(t, x)\nb[0] = t", 8, "port of `a`"),
        ("u8", "assert len(b) <= 40\nfor i in range(len(b) // 10): b[i] = a[i]", 4, "at most 4 iterations"),
        ("f32", "t = f32(0)\nfor x in a: t += x\nb[0] = t", 1, "needs `t` from the one before"),
        ("i32", "t = i32(0)\nfor x in a: t = 3 * t + x\nb[0] = t", 1, "needs `t` from the one before"),
        ("i32", "for i in range(len(b)): b[i] = a[a[i]]", 1, "`a` is read an element at a time"),
        ("i32", "for x in a: b[x] += 1", 1, "`b` goes through a cache"),
        ("i32", "for i in pipeline(range(len(b)), ii=1): b[i] = a[i]", 1, "pipeline() sets its rate"),
    ],
)
def test_a_loop_gets_lanes_until_something_stops_it(tmp_path, kind, body, lanes, limit):
    kernel = kernel_of(tmp_path, arrays(a=kind, b=kind), body, PRELUDE)
    dtype = getattr(ipgen, kind)
    ip = checked(kernel, *[(data(dtype, 80), data(dtype, n)) for n in (37, 9)], **WIDE)
    [(got, why)] = choices(ip)
    assert (got, ip.report.loops[0].unroll) == (lanes, lanes)
    assert limit in why


def test_a_pipe_keeps_its_loop_to_one_lane(tmp_path):
    kernel = kernel_of(tmp_path, arrays(b="i32"), "for i in range(len(b)): b[i] = inlet.read()", PRELUDE)
    assert choices(ipgen.build(kernel, **WIDE)) == [(1, "the pipe `inlet` moves one element a cycle")]


def test_the_user_has_the_last_word(tmp_path):
    body = "for i in unroll(range(len(b)), 2): b[i] = a[i] * a[i]"
    ip = ipgen.build(kernel_of(tmp_path, arrays(a="f32", b="f32"), body, PRELUDE), **WIDE)
    assert (choices(ip), ip.report.loops[0].unroll) == ([], 2)

    @ipgen.kernel(max_operators={"fmul": 5})
    def cubes(a: ipgen.Array[ipgen.f32]):
        for i in range(len(a)):
            a[i] = a[i] * a[i] * a[i]

    ip = ipgen.build(cubes, **WIDE)
    assert choices(ip) == [(2, "`max_operators` allows 5 of fmul")]
    assert (ip.report.loops[0].ii, len(ip.report.operators)) == (1, 4)


def test_other_goals_choose_no_lanes(tmp_path):
    kernel = kernel_of(tmp_path, arrays(a="i32", b="i32"), "for i in range(len(b)): b[i] = a[i]", PRELUDE)
    ip = ipgen.build(kernel, data_width=256)
    assert (choices(ip), ip.report.loops[0].unroll) == ([], 1)


def test_lanes_that_the_schedule_cannot_keep_are_taken_back(tmp_path, monkeypatch):
    monkeypatch.setattr(Limits, "_recurrences", lambda *_: iter(()))
    kernel = kernel_of(tmp_path, arrays(a="f32", b="f32"), "t = f32(0)\nfor x in a: t += x\nb[0] = t", PRELUDE)
    [plain], [loop] = ipgen.build(kernel).report.loops, (ip := ipgen.build(kernel, optimize="speed")).report.loops
    assert (loop.unroll, loop.ii) == (1, plain.ii)
    assert ip.report.widenings[0].limit.startswith("with more, ")


def test_kernels_share_the_part(tmp_path):
    body = "for i in range(len(b)): b[i] = a[i] * b[i]"
    folders = [tmp_path / name for name in "xy"]
    one, other = (kernel_of(folder.mkdir() or folder, arrays(a="i16", b="i16"), body, PRELUDE) for folder in folders)
    options = {"optimize": "speed", "part": "lfe5u-45f", "data_width": 512}
    alone, both = ipgen.build(one, **options), ipgen.build(one, other, **options)
    assert [lanes for lanes, _ in choices(alone)] == [32]
    assert 1 < sum(lanes for lanes, _ in choices(both)) < 64
    assert any("too many of the part's" in limit for _, limit in choices(both))
    assert shares(both.estimate, both._interface.part)["dsps"] <= area.USABLE


def test_the_netlist_overrules_a_rough_area_that_is_too_low(tmp_path, monkeypatch):
    monkeypatch.setattr(area, "USABLE", 1.3)
    kernel = kernel_of(tmp_path, arrays(a="i16"), "for i in range(len(a)): a[i] *= a[i]", PRELUDE)
    with warnings.catch_warnings(action="error"):
        ip = ipgen.build(kernel, data_width=512, **SMALL)
        assert ip.estimate.dsps == 16  # of 28


def test_a_stencil_has_both_lanes_and_line_buffers(tmp_path):
    body = """
for y in range(1, len(b) - 1):
    for x in range(1, b.shape[1] - 1):
        b[y, x] = a[y - 1, x] + a[y + 1, x] + a[y, x - 1] + a[y, x + 1]"""
    kernel = kernel_of(tmp_path, arrays(a="i32", b="i32"), body, PRELUDE)
    ip = checked(kernel, (data(np.int32, 5, 21), data(np.int32, 5, 21)), **WIDE | {"data_width": 128})
    assert [(each.name, each.banks) for each in ip.report.storage] == [("a_line", 4)]
    run = ipgen.cosim(ip, data(np.int32, 16, 128), data(np.int32, 16, 128), latency=20, stall=0)
    assert run.cycles < 16 * 128 / 4 + 100


PRODUCTS = {
    "ijk": "for i in M:\n for j in N:\n  t = i32(0)\n  for k in K: t += i32(a[i, k]) * i32(b[k, j])\n  c[i, j] = t",
    "ikj": "for i in M:\n for j in N: c[i, j] = 0\n for k in K:\n  for j in N: c[i, j] += i32(a[i, k]) * i32(b[k, j])",
    "transposed": "for j in N:\n for i in M:\n  for k in K: c[i, j] += i32(a[k, i]) * i32(b[j, k])",
}


def product(folder, order):
    body = PRODUCTS[order].replace("M", "range(len(c))").replace("N", "range(c.shape[1])").replace("K", "range(n)")
    return kernel_of(folder, arrays(a="i16", b="i16", c="i32")[:-1] + ", n: u8)", body, PRELUDE)


@pytest.mark.parametrize("order", ["ikj", "transposed"])
def test_a_product_in_any_order_gets_an_array_of_lanes(tmp_path, order):
    sizes = [(67, 3, 2), (2, 67, 3), (3, 5, 67), (2, 2, 0)]
    launches = [
        (data(np.int16, 67, 68), data(np.int16, 68, 67), data(np.int32, m, n), np.uint8(k)) for m, n, k in sizes
    ]
    ip = checked(product(tmp_path, order), *launches, **SMALL | {"part": "lfe5u-12f"})
    [nest] = [each for each in ip.report.widenings if each.block]
    assert len(nest.array) == 2 and nest.lanes >= 4 and sorted(nest.staged) == ["a", "b"]
    assert nest.limit.startswith("more would take too many of the part's")


def test_a_product_keeps_its_multipliers_busy(tmp_path):
    ip = ipgen.build(product(tmp_path, "ijk"), **SMALL)
    [nest] = ip.report.widenings
    assert (nest.array, len(ip.report.operators) >= 16) == ((4, 4), True)
    _, word, details = next(nest_facts(replace(ip.report.kernels[0], overlaps=())))
    assert word == "widened" and details.startswith("4 x 4 lanes work on blocks of")
    a, b, c = data(np.int16, 20, 48), data(np.int16, 48, 24), data(np.int32, 20, 24)
    run = ipgen.cosim(ip, a, b, c, np.uint8(48), latency=20, stall=0)
    assert np.array_equal(c, a.astype(np.int32) @ b)
    products, first_tile, result = 20 * 24 * 48 / 16, 32 * 24 / 4, 20 * 24 / 2
    assert run.cycles < products + first_tile + result + 150


def test_float_sums_of_a_matrix_and_a_vector_keep_their_order(tmp_path):
    body = "for i in range(len(y)):\n t = f32(0)\n for k in range(len(x)): t += m[i, k] * x[k]\n y[i] = t"
    kernel = kernel_of(tmp_path, arrays(m="f32", x="f32", y="f32"), body, PRELUDE)
    m, x = (np.random.default_rng(0).normal(size=shape).astype(np.float32) for shape in ((5, 70), 70))
    ip = checked(kernel, (m, x, np.zeros(5, np.float32)), optimize="speed")
    assert choices(ip) == [(2, "the 64-bit port of `m` is full")]


def test_loops_with_different_lanes_share_an_array_of_banks(tmp_path):
    body = """
    t = np.zeros(64, i32)
    for i in unroll(range(64), 8):
        t[i] = a[i]
    for i in unroll(range(64), 2):
        b[i] = t[63 - i]
    """
    kernel = kernel_of(tmp_path, arrays(a="i32", b="i32"), body, PRELUDE)
    ip = checked(kernel, (data(np.int32, 64), data(np.int32, 64)), data_width=256)
    assert sum(op.kind is Kind.GET for op in operations(ip._plans[0].function.body)) == 8  # four banks for each lane


def test_a_column_from_a_row_that_varies_gets_no_lanes(tmp_path):
    body = """
    assert a.shape[0] <= 64 and a.shape[1] <= 6
    column = (a + 1)[:, -1]
    a[...] = 0
    column[:] = column[::-1].copy()
    b[:] = column
    """
    kernel = kernel_of(tmp_path, arrays(a="i32", b="i32"), body, PRELUDE)
    ip = checked(kernel, (data(np.int32, 9, 5), data(np.int32, 9)), **WIDE)
    assert sum(1 for _ in operations(ip._plans[0].function.body)) < 3000


@pytest.mark.parametrize(
    "nest",
    [
        "for k in range(n):\n  for i in range(m):\n   for j in range(m): c[i, j] += a[i, k] ^ b[k, j]",
        "for j in range(n):\n  for i in range(m):\n   for k in range(n): c[i, j] += a[i, k] ^ b[k, j]",
    ],
    ids=["sunk", "blocked"],
)
def test_a_loop_that_moves_out_of_a_skipped_one_is_skipped_too(tmp_path, nest):
    """`m` is known to be positive, so as a trip count -1 would be 2**31 - 1."""
    kernel = kernel_of(tmp_path, "(a: Array[i8], b: Array[i8], c: Array[i8], n: i32, m: i32)", f"if m > 0:\n {nest}")
    before = optimize(compiled(kernel), passes=[simplify, scalar_replace])
    context = Context(target=replace(DEFAULT_TARGET, goal="speed"))
    after = widen_nests(before, context)
    assert context.allowance.chosen
    assert_same_behaviour(before, after, [{"size": 3, "m": -1}, {"size": 3}])
