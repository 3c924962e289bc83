"""Rows that are read once and kept, and statements that share one pass over an array."""

import numpy as np
import pytest

import ipgen
from ipgen.ir.nodes import Kind, operations
from tests.compiler.snippets import checked, kernel_of
from tests.frontend.support import numbers

SIGNATURE = "(m: Array[i32], v: Array[i32], p: Array[i32], q: Array[i32])"
ROWS = "for i in range(len(p)):\n s = i32(0)\n for j in range(m.shape[1]): s += {}\n p[i] = s"


def launch(rows, columns):
    shapes = (rows * columns, columns, rows, rows)
    m, *vectors = (numbers(np.int32, size, -99, 99, seed=seed) for seed, size in enumerate(shapes))
    return m.reshape(rows, columns), *vectors


def ops(ip, kind):
    return [op for op in operations(ip._plans[0].function.body) if op.kind is kind]


def kept(ip):
    return {op.attr.name for op in ops(ip, Kind.SET)} & {"m_line", "v_line"}


def build(folder, body, **options):
    kernel = kernel_of(folder, SIGNATURE, f"assert m.ndim == 2 and v.ndim == 1\n{body}")
    return checked(kernel, launch(3, 5), launch(4, 1), launch(1, 2), **{"data_width": 32} | options)


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        ("p[:] = m @ v", {"v_line"}),
        ("m += v", {"v_line"}),
        ("p[:] = (m * v[::-1]).max(axis=1)", {"v_line"}),
        (ROWS.format("m[i, j] * v[j]"), {"v_line"}),
        (ROWS.format("m[i, j] ^ m[0, j]"), {"m_line"}),
        (ROWS.format("m[i, j] * v[j]") + "\n v[0] = s", set()),
        (ROWS.format("m[i, j] * v[j]").replace("m.shape[1]", "min(i + 1, len(v))"), set()),
    ],
)
def test_a_row_that_each_iteration_reads_is_kept(tmp_path, body, lines):
    assert kept(build(tmp_path, body)) == lines


@pytest.mark.parametrize("options", [{"data_width": 64}, {"optimize": "area"}])
def test_no_row_is_kept_if_the_port_has_room_or_area_counts(tmp_path, options):
    assert not kept(build(tmp_path, "p[:] = m @ v", **options))


def test_a_kept_row_leaves_the_port_to_the_matrix_and_a_longer_one_is_read_again(tmp_path):
    ip = build(tmp_path, "p[:] = m @ v")
    assert ipgen.cosim(ip, *launch(20, 50)).cycles < 1.3 * 20 * 50
    checked(
        kernel_of(tmp_path, SIGNATURE, "assert m.ndim == 2\np[:] = m @ v"),
        launch(2, 2048),
        launch(2, 2049),
        data_width=32,
    )


@pytest.mark.parametrize(
    ("body", "passes"),
    [
        ("p[:] = m.min(axis=1)\nq[:] = m.max(axis=1)", 1),
        ("p[:] = m.max(axis=1) // 3 - m.min(axis=1)", 1),
        ("for _ in range(len(v)):\n p[:] = m.min(axis=1)\n q[:] = m.max(axis=1)", 1),
        ("p[:] = m.sum(axis=1)\nq[:] = (m * p[:, None]).max(axis=1)", 2),
        ("p[:] = m.sum(axis=1)\nq[:] = m.max(axis=1) + p[::-1]", 2),
        ("p[:] = m[:, 1:].sum(axis=1)\nq[:] = m.max(axis=1)", 2),
    ],
)
def test_reductions_of_one_array_share_a_pass_if_they_are_independent(tmp_path, body, passes):
    assert len({op.attr for op in ops(build(tmp_path, body), Kind.NEXT) if op.array.name == "m"}) == passes


def test_no_row_is_kept_at_the_cost_of_another_loop_s_threads(tmp_path):
    body = ROWS.format("m[i, j] * v[j]\n while s > 0: s = q[s]")
    ip = ipgen.build(kernel_of(tmp_path, SIGNATURE, body), data_width=32)
    assert {each.kind for each in ip.report.interleaves} == {"threads"}


def test_a_nest_keeps_its_strips_beside_one_that_can_have_none(tmp_path):
    chained = ROWS.format("(m[i, j] ^ t) * v[j]").replace("p[i] = s", "q[i] = t = s")
    body = f"t = i32(0)\n{chained}\n{ROWS.format('m[j, i] * v[j]')}"
    ip = checked(kernel_of(tmp_path, SIGNATURE, body), launch(3, 3))
    assert [each.kind for each in ip.report.interleaves] == ["strips"]


def test_a_float_sum_does_not_hide_that_the_next_nest_waits_for_itself(tmp_path):
    chase = ROWS.format("v[s] ^ m[i, j]").replace("len(p)", "len(m)")
    kernel = kernel_of(tmp_path, SIGNATURE, f"assert m.ndim == 2\nq[:] = m.sum(axis=1, dtype=f32)\n{chase}")
    ip = ipgen.build(kernel, optimize="speed", data_width=32)
    assert "threads" in {each.kind for each in ip.report.interleaves}


def test_a_contraction_keeps_its_array_of_lanes_beside_a_nest_that_can_have_none(tmp_path):
    nest = "for i in range(n):\n for j in range(n):\n  s = i32(0)\n  for k in range(n): s += {}\n  {}[i, j] = s\n"
    body = nest.format("m[i, k] ^ m[k, j]", "p") + nest.format("v[m[i, k] + j]", "q")
    kernel = kernel_of(tmp_path, SIGNATURE.replace(")", ", n: i32)"), body)
    ip = ipgen.build(kernel, optimize="speed", data_width=32)
    assert any(len(each.array) == 2 for each in ip.report.widenings)


def test_lengths_that_only_some_launches_make_equal_are_kept_apart(tmp_path):
    body = "p[:] = 0\nfor i in range(len(p)): p[i] = m[i]\nfor i in range(len(q)): q[i] = m[i]\nif len(v): p += q"
    kernel = kernel_of(tmp_path, SIGNATURE, body)
    checked(kernel, [numbers(np.int32, size, -9, 9) for size in (8, 0, 3, 7)])


def test_a_variance_takes_the_sum_that_the_mean_has_made(tmp_path):
    def standardised(mean):
        body = f"x[:] = (x - {mean}) / x.std()"
        return ipgen.build(kernel_of(tmp_path, "(x: Array[f32], c: f32)", body), optimize="speed", data_width=32)

    reads = [len(ops(standardised(mean), Kind.NEXT)) for mean in ("x.mean()", "c")]
    adds = [len(ops(standardised(mean), Kind.FADD)) for mean in ("x.mean()", "c")]
    assert (reads[0], adds[0]) == (reads[1], adds[1])


@pytest.mark.parametrize("value", ["np.diff(m, axis=0)", "(m * 3)[1:] - m[:-1]"])
def test_slices_of_an_expression_are_a_stencil_too(tmp_path, value):
    body = f"assert m.ndim == 2\nout[:] = {value}"
    m = launch(4, 5)[0]
    ip = checked(kernel_of(tmp_path, "(m: Array[i32], out: Array[i32])", body), (m, m[1:].copy()), data_width=32)
    assert kept(ip) == {"m_line"}
