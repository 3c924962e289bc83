"""Random kernels that make, share and change objects and lists, in branches, loops, helpers and generators."""

import random

import numpy as np
import pytest

from ipgen.errors import CompileError
from tests.frontend.support import check, compiled, load, numbers

HEADER = """
class Cell:
    def __init__(self, n, size):
        self.n, self.items = n, [n] * size

    def add(self, x):
        self.n = (self.n + x) & 0xFF
        return self

def walk(cell, a):
    for v in a:
        cell.add(1)
        if v & 1:
            yield int(v)
        elif v > 240:
            return
    yield cell.n

def choose(p, q, a):
    for v in a:
        q.add(3)
        if v > 200:
            return p
        if v < 30:
            return Cell(int(v), len(p.items))
    return q
"""


def kernel_source(seed):
    rng = random.Random(seed)
    size = rng.choice((2, 2, 3, 17))

    def cell():
        return rng.choice("pqr")

    def value():
        return rng.choice(("x", "7", f"{cell()}.n", f"{cell()}.items[x % {size}]", f"{cell()}.items[0]"))

    def block(depth, in_loop):
        lines = []
        for _ in range(rng.randint(1, 3)):
            test = rng.choice((f"x & {rng.choice((1, 2, 4))}", f"{value()} > 99", f"{cell()} is {cell()}"))
            simple = [
                f"{cell()} = {cell()}",
                "p, q = q, p",
                f"{cell()}.add({value()})",
                f"{cell()}.n = {value()} ^ x",
                f"{cell()}.items[x % {size}] = {value()}",
                f"{cell()}.items = {cell()}.items",
                f"{cell()} = Cell({value()}, {size})",
                f"{cell()} = choose({cell()}, {cell()}, a[:3])",
                f"out[x & 7] += {value()}",
                f"if {test}: {rng.choice(('break', 'continue', 'return')) if in_loop else 'x ^= 5'}",
            ]
            heads = (f"if {test}:", "for x in map(int, a):", f"for x in walk({cell()}, a):")
            if depth < 2 and (rng.random() < 0.4 or not depth):
                head = rng.choice(heads)
                lines += [head, *(f"    {line}" for line in block(depth + 1, in_loop or head != heads[0]))]
            else:
                lines.append(rng.choice(simple))
        return lines

    body = [f"p, q, r, x = Cell(1, {size}), Cell(2, {size}), Cell(3, {size}), len(a) & 0xFF", *block(0, False)]
    body.append("out[8:] = p.n, q.n, r.n, p.items[0], q.items[1], r.items[-1], p is q, q.items is r.items")
    return HEADER + "@kernel\ndef k(a: Array[u8], out: Array[i64]):\n" + "".join(f"    {line}\n" for line in body)


def check_seed(folder, seed):
    kernel = load(folder, kernel_source(seed))["k"]
    check(kernel, *((numbers(np.uint8, n, seed=seed + n), np.zeros(16, np.int64)) for n in (0, 1, 4, 7)))


def test_as_python_or_refused_for_too_many_objects(tmp_path):
    refusals = []
    for seed in range(10):
        (folder := tmp_path / str(seed)).mkdir()
        try:
            check_seed(folder, seed)
        except CompileError as error:
            refusals.append(str(error))
    assert len(refusals) <= 2 and all("in use at once" in refusal for refusal in refusals)


def test_a_closure_does_not_take_another_variable_for_that_of_its_comprehension(tmp_path):
    source = "@kernel\ndef k(a: Array[i32]):\n    i = 7\n    for _ in (0, 1): a[0] += [{} for i in range(3)][1]{}"
    for item, use in (("lambda i=i: i", "()"), ("(lambda: i)()", ""), ("sum(i for _ in range(2))", "")):
        check(load(tmp_path, source.format(item, use))["k"], (np.zeros(1, np.int32),))
    with pytest.raises(CompileError, match="comprehension that has ended"):
        compiled(load(tmp_path, source.format("lambda: i", "()"))["k"])
