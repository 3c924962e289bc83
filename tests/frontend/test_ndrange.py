"""Lowered ND-range kernels against the "cpu" device, which defines the order of the work-items."""

import textwrap

import numpy as np
import pytest

import ipgen
from ipgen.errors import CompileError
from ipgen.ir.interpreter import interpret
from ipgen.ir.nodes import Loop, walk
from ipgen.ir.verifier import verify
from ipgen.passes.loops.ndrange import lower_ndrange
from ipgen.passes.loops.ndrange.order import may_split_anywhere
from ipgen.passes.scalar.cleanup import clean_up
from ipgen.passes.scalar.simplify import simplify
from tests.frontend.support import compiled, load, numbers

# Kernels whose segments may run one after another, whether or not a barrier lies between them.
SPLIT = {
    "reduction": """
        part[me] = a[at]
        item.barrier()
        step = 4
        while step:
            if me < step and me + step < size:
                part[me] += part[me + step]
            item.barrier()
            step //= 2
        b[at] = part[0]
    """,
    "barrier at the top of the loop": """
        part[me] = a[at]
        step = size // 2
        while step > 0:
            item.barrier()
            if me < step:
                part[me] += part[me + step]
            step //= 2
        if me == 0:
            b[item.group_id(0)] = part[0]
    """,
    "private values and arrays": """
        mine, total, other = np.zeros(20, i32), a[at] // 3, 1
        mine[me] = at
        for k in range(n):
            part[me] = total + k
            item.barrier()
            total, other = other + part[size - 1 - me], total
            mine[k] += total
            item.barrier()
        b[at] = total + other + mine[me] + mine[1]
    """,
    "bound from memory": """
        x = me
        for k in range(a[item.group_id(0)] & 3):
            part[me] = x
            item.barrier()
            x += part[(me + 1) % size]
            item.barrier()
        b[at] = x
    """,
    "nested loops and an early exit": """
        x = a[at]
        for i in range(n):
            for j in range(i + 1):
                part[me] = x
                item.barrier()
                x = x + part[0] & 255
                item.barrier()
            if i == a[0] & 3:
                break
        b[at] = x
    """,
}
# Kernels in which an item sees what earlier items did on the far side of a loop's end or of a skipped barrier.
ORDERED = {
    "skipped barrier": """
        b[0] = b[0] * 3 + at
        if n & 1:
            item.barrier()
        b[0] = b[0] * 5 + a[at]
    """,
    "a barrier in every other iteration": """
        x = part[me] = 0
        item.barrier()
        for k in range(n):
            if k & 1 == 0:
                item.barrier()
                part[me] = k + 1
            x = x * 3 + part[size - 1 - me] & 255
        item.barrier()
        b[at] = x
    """,
    "round a while": """
        x, k = a[at], 0
        b[0] += 1
        while k < n:
            b[0] = b[0] * 3 + x
            old = b[1]
            item.barrier()
            for j in range(k):
                x += b[0]
                item.barrier()
                b[1] += x + j
            b[0] ^= old
            k += 1
            if k == 3:
                break
        b[2 + at] = b[0] + x + k
    """,
    "round a loop": """
        x, mine = a[at], np.zeros(20, i32)
        b[0] += 1
        for k in range(n):
            b[0] = b[0] * 3 + x
            mine[k] = b[0]
            for j in range(k):
                if j != 1:
                    item.barrier()
                x += b[1]
                b[1] = x * 7 + j
            item.barrier()
            b[0] ^= k + me
        b[2 + at] = b[0] + x + mine[1]
    """,
}


def clean(function):
    clean_up(function := simplify(function))
    return function


def kernel_of(tmp_path, body, header="me, size, at = item.local_id(0), item.local_size(0), item.global_id(0)"):
    body = textwrap.indent(f"{header}\n{textwrap.dedent(body)}", "    ")
    return load(
        tmp_path, f"@kernel(max_group_size=8)\ndef k(item: Item, a: Array[i32], b: Array[i32], n: i32):\n{body}"
    )["k"]


def compare(kernel, shape, global_size, local_size, counts):
    ip = ipgen.build(kernel)
    function = ip._interface.kernels[0].function
    grid, lowered = function.grid, lower_ndrange(clean(function))
    verify(lowered)
    sizes = (*global_size, *local_size, *(whole // part for whole, part in zip(global_size, local_size, strict=True)))
    inputs = dict(zip((*grid.global_size, *grid.local_size, *grid.num_groups), sizes, strict=True))
    for n in counts:
        a, b = numbers(np.int32, shape, 0, 99, n), np.zeros(shape, np.int32)
        want = (a.copy(), b.copy(), np.int32(n))
        ipgen.cosim(ip, *want, global_size=global_size, local_size=local_size, device="cpu")
        for version in (lowered, ip._plans[0].function):
            got = (a.copy(), b.copy(), np.int32(n))
            interpret(version, got, inputs)
            np.testing.assert_array_equal(got[:2], want[:2])
    return lowered


@pytest.mark.parametrize("name", SPLIT | ORDERED)
def test_barriers(name, tmp_path):
    kernel = kernel_of(tmp_path, "part = local(8, i32)" + textwrap.dedent((SPLIT | ORDERED)[name]))
    assert may_split_anywhere(clean(compiled(kernel))) == (name in SPLIT)
    compare(kernel, 20, (18,), (6,), range(5))


@pytest.mark.parametrize(
    ("body", "depth"),
    [
        ("b[y, x] += a[x, y]", 2),
        ("b[0, x + y & 3] = b[0, x + y & 3] * 3 + a[y, x]", 4),
        ("b[y, x] = item.local_id(1) + 10 * item.group_id(0) + 100 * item.num_groups(1) + a[0, 0]", 4),
        ("t = local((2, 3), i32)\nt[y % 2, x % 3] = v = a[y, x]\nitem.barrier()\nb[y, x] = t[1, 0] - v", 4),
    ],
)
def test_two_dimensions(body, depth, tmp_path):
    kernel = kernel_of(tmp_path, body, "y, x = item.global_id(0), item.global_id(1)")
    block, found = compare(kernel, (6, 6), (4, 6), (2, 3), [0]).body, 0
    while loops := [node for node in walk(block) if isinstance(node, Loop)]:
        block, found = loops[0].body, found + 1
    assert found == depth


def test_items_keep_their_order_where_a_counter_moves_their_elements(tmp_path):
    body = "v = 7 * y + x\nfor _ in range(n):\n    b[y, x] = v\n    y += 1\n    x -= 1"
    kernel = kernel_of(tmp_path, body, "y, x = item.global_id(0), item.global_id(1) + 4")
    compare(kernel, (8, 8), (4, 4), (2, 2), [3])


@pytest.mark.parametrize(("condition", "splits"), [("n > 0", False), ("True", True)])
def test_each_item_gets_its_answer_before_the_next_one_asks(condition, splits, tmp_path):
    source = f"""
        asked, answered = Pipe(i32), Pipe(i32)
        @kernel
        def k(item: Item, b: Array[i32], n: i32):
            asked.write(item.global_id(0))
            if {condition}:
                item.barrier()
            b[item.global_id(0)] = answered.read()
    """
    assert may_split_anywhere(clean(compiled(load(tmp_path, source)["k"]))) == splits


@pytest.mark.parametrize(("shape", "index", "splits"), [("8", "y + 2 * x", False), ("(4, 2)", "y, x", True)])
def test_items_own_their_elements_only_if_each_id_keeps_to_its_axis(shape, index, splits, tmp_path):
    body = f"""
        t = local({shape}, i32)
        t[{index}] = 0
        item.barrier()
        b[y, x] = t[{index}]
        if n > 0:
            item.barrier()
        t[{index}] = 1
    """
    kernel = kernel_of(tmp_path, body, "y, x = item.local_id(0), item.local_id(1)")
    compare(kernel, (4, 2), (4, 2), (4, 2), [0, 1])
    assert may_split_anywhere(clean(compiled(kernel))) == splits


@pytest.mark.parametrize(
    "body",
    [
        "if me < 3:\n    item.barrier()  #",
        "if at >= n:\n    return\nitem.barrier()  #",
        "for k in range(me):\n    item.barrier()  #",
        "for k in range(n):\n    item.barrier()  #\n    if a[at] == k:\n        break",
        "w = np.zeros(20, i32)\nw[me] = 1\nif w[n]:\n    item.barrier()  #",
        "k = 0\nwhile k < me:\n    k += 1\nif k:\n    item.barrier()  #",
        "for k in range(n):\n    w = local(4, i32)  #",
        "a[0] = address_of(a, 0)  #",
        "a[0] = item.global_id(3)  #",
    ],
)
def test_refused_at_its_line(body, tmp_path):
    with pytest.raises(CompileError) as caught:
        ipgen.build(kernel_of(tmp_path, body))
    assert caught.value.span.text.endswith("#")


def test_local_layout(tmp_path):
    source = """
        PAIR = np.dtype([("flag", i8), ("counts", i32, (2,))], align=True)
        @kernel
        def k(item: Item, out: Array[i64], scratch: Annotated[Array[i16], Local(5)]):
            out[0] = address_of(scratch, 2)
            one, pairs, grid = local(1, i8), local(3, PAIR), local((2, 3), f64)
            out[1] = address_of(pairs, 1)
            out[2] = address_of(pairs["counts"], (2, 1))
            out[3] = address_of(grid[1], item.local_id(0) + 2)
    """
    function, out = compiled(load(tmp_path, source)["k"]), np.zeros(4, np.int64)
    grid = function.grid
    interpret(
        lower_ndrange(function), [out, np.zeros(5, np.int16)], dict.fromkeys(grid.local_size + grid.num_groups, 1)
    )
    assert (grid.local_bytes, out.tolist()) == (88, [100, 16, 36, 80])
