"""Large kernels cost in proportion to their size. Work is counted, not timed."""

import tracemalloc

import pytest

import ipgen
from ipgen.analysis.integer_sets import IntegerSets
from ipgen.frontend import compile_kernel
from ipgen.frontend.loops import rolled, unrolling
from ipgen.frontend.loops.iterations import iterate_once
from tests.compiler.snippets import kernel_of
from tests.frontend.support import load


def nest(depth, bound):
    heads = "".join(f"{'  ' * (level + 1)}for i{level} in range({bound}):\n" for level in range(depth))
    body = f"{'  ' * (depth + 1)}total += int(a[i0])\n"
    return f"@kernel\ndef k(a: Array[i32], n: i32) -> i64:\n  total = 0\n{heads}{body}  return total\n"


@pytest.mark.parametrize("bound", ["n", "3"])
def test_a_deep_nest_is_traced_a_polynomial_number_of_times(tmp_path, monkeypatch, bound):
    traces = []
    for module in (rolled, unrolling):
        monkeypatch.setattr(module, "iterate_once", lambda *arguments: traces.append(iterate_once(*arguments)))
    counts = []
    for depth in (7, 14):
        (folder := tmp_path / str(depth)).mkdir()
        traces.clear()
        compile_kernel(load(folder, nest(depth, bound))["k"])
        counts.append(len(traces))
    assert counts[1] < 12 * counts[0]


def test_constant_intermediates_are_not_kept(tmp_path):
    source = """
        TABLE = np.ones((500, 500))
        @kernel
        def k(a: Array[f64]):
            m = TABLE
            for i in unroll(range(64)):
                m = m + 1
                a[i] = m[i, 3]
    """
    k = load(tmp_path, source)["k"]
    tracemalloc.start()
    try:
        compile_kernel(k)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 500 * 500 * 8


@pytest.mark.parametrize(
    ("limit", "body", "words"),
    [
        ("MAX_CONSTANT_BYTES", "a[0] = [TABLE + i for i in range(9)][3][0]", "holds more than"),
        ("MAX_CONSTANT_WORK", "a[0] = sum((TABLE + i)[0] for i in range(9))", "works through more than"),
        ("MAX_TABLE_ENTRIES", "a[0] = sum((TABLE + i)[a[i] & 0xFFFF] for i in range(99))", "tables have more than"),
    ],
)
def test_too_many_constants_are_refused(tmp_path, monkeypatch, limit, body, words):
    monkeypatch.setattr(f"ipgen.frontend.tracing.ledger.{limit}", 1 << 21)
    k = load(tmp_path, f"TABLE = np.arange(1 << 16)\n@kernel\ndef k(a: Array[i64]):\n  {body}\n")["k"]
    with pytest.raises(ipgen.CompileError, match=rf"kernels.py:8: .*{words}"):
        compile_kernel(k)


def test_verilog_grows_with_the_arms_of_a_chain(tmp_path):
    sizes = []
    for arms in (1, 30, 240):
        chain = "".join(f"    elif x == {arm}:\n      out[i] = x + {7 * arm}\n" for arm in range(arms))
        head = "@kernel\ndef k(a: Array[i32], out: Array[i32]):\n  for i, x in enumerate(a):\n    if x < 0: pass\n"
        source = head + chain
        (folder := tmp_path / str(arms)).mkdir()
        sizes.append(len(ipgen.build(load(folder, source)["k"])._verilog))
    assert sizes[2] - sizes[0] < 1.25 * 8 * (sizes[1] - sizes[0])


def test_the_joined_checks_of_a_debug_build_are_not_all_given_to_isl(tmp_path, monkeypatch):
    sizes, simplified = [], IntegerSets.simplified

    def counted(sets, points, context):
        sizes.append(len(sets.unknowns(points)))
        return simplified(sets, points, context)

    monkeypatch.setattr(IntegerSets, "simplified", counted)
    body = "for i in range(n):\n total = sum(a[i * step + 2 * j] for j in range(12))\n out[i] = total"
    ipgen.build(kernel_of(tmp_path, "(a: Array[i32], out: Array[i32], n: i32, step: i32)", body), debug=True)
    assert 1 < max(sizes) <= 10
