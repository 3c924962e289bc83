"""Operators are shared as the goal and the limits say, and the results stay exact under any stalls."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import ipgen
from ipgen import Pipe, f32, i32, kernel
from ipgen.ir.nodes import Kind
from ipgen.lang.kernel import OPERATOR_KINDS
from ipgen.numerics.elementary import Routine
from ipgen.schedule.check import InvalidSchedule, check_schedule
from ipgen.schedule.sharing.classes import NAMES
from tests.frontend.support import load
from tests.fuzz.order import interpret_plan

HORNER = "x = a[i]\n  out[i] = ((x * p + q) * x + p) * x * q + x"
BIQUAD = (
    "s = t = f32(0)\nfor i in range(n):\n  v = p * a[i] + s\n  s = q * a[i] + f32(0.5) * v + t\n"
    "  t = f32(0.25) * a[i] - q * v\n  out[i] = v"
)
PASSES = "for i in range(n): out[i] = a[i] / p + q\nfor i in range(n): a[i] = q / (out[n - 1 - i] + p)"
GATHERED = "for i in range(n):\n  j = int(a[i] * p * f32(0.01)) & 15\n  out[i] = a[j] * q"
CHAINS = "t = [a[k] * p for k in range(12)]\nout[0] = sum(v * q for v in t) * t[1] - t[2] - t[3] - t[4] - t[5]"
BRANCHES = {
    "expression": "for i in range(n): out[i] = a[i] / p if a[i] > 1 else q / a[i]",
    "stores": "for i in range(n):\n  if i & 1: out[i] = a[i] / p\n  else: out[i] = q / a[i]",
    "ladder": "for i in range(n):\n  x = a[i]\n  if i % 4 == 0: y = x / p\n  elif i % 4 == 1: y = q / x\n"
    "  else: y = (x + 1) / q\n  out[i] = y",
    "continue": "for i in range(n):\n  x = a[i]\n  if x > 1:\n    out[i] = x / p\n    continue\n  out[i] = q / x",
    "arrays": "for i in range(n):\n  x = a[i]\n  if x > 1: a[i] = x / p\n  else: out[i] = q / x",
}


def built(folder, body, limits=None, array="Array[f32]", **options):
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    head = f"@kernel(max_operators={limits})\ndef k(a: {array}, out: {array}, n: i32, p: f32, q: f32):\n"
    k = load(folder, head + lines)["k"]
    ip = ipgen.build(k, **{"part": "xc7z020"} | options)
    got, want = launch(), launch()
    interpret_plan(ip._plans[0], got)
    k(*want)
    assert [x.tobytes() for x in got] == [x.tobytes() for x in want]
    return ip


def launch():
    return np.random.default_rng(5).uniform(0.5, 2, 24).astype(f32), np.zeros(24, f32), i32(24), f32(0.7), f32(0.3)


def operators(ip):
    return dict(Counter(operator.kind for operator in ip.report.operators))


def rates(ip):
    return [loop.ii for loop in ip.report.loops]


@pytest.mark.parametrize(("ii", "adders", "multipliers"), [(1, 3, 4), (2, 2, 2), (3, 1, 2), (4, 1, 1), (9, 1, 1)])
def test_a_slower_loop_needs_that_many_times_fewer_operators(tmp_path, ii, adders, multipliers):
    ip = built(tmp_path, f"for i in pipeline(range(n), ii={ii}):\n  {HORNER}")
    assert (rates(ip), operators(ip)) == ([ii], {"fadd": adders, "fmul": multipliers})


def test_a_recurrence_leaves_room_to_share_at_its_own_rate(tmp_path):
    shared, plain = built(tmp_path, BIQUAD), built(tmp_path, BIQUAD, optimize="speed")
    assert operators(shared) == {"fadd": 1, "fmul": 1}
    assert rates(shared) == rates(plain)
    assert plain.report.loops[0].depth <= shared.report.loops[0].depth


@pytest.mark.parametrize(("part", "clock_mhz"), [("lfe5u-85f", 100), ("lfe5u-85f", 180), ("xczu7ev", 333)])
def test_sharing_never_slows_a_loop(tmp_path, monkeypatch, part, clock_mhz):
    shared = built(tmp_path, BIQUAD, part=part, clock_mhz=clock_mhz)
    monkeypatch.setattr("ipgen.schedule.sharing.allocation.is_costly", lambda *_: False)
    plain = built(tmp_path, BIQUAD, part=part, clock_mhz=clock_mhz)
    assert rates(shared) == rates(plain)
    assert len(shared.report.operators) < len(plain.report.operators) == 9


def test_loops_that_never_run_together_share(tmp_path):
    ip = built(tmp_path, PASSES)
    assert (rates(ip), operators(ip)) == ([1, 1], {"fadd": 1, "fdiv": 1})


@pytest.mark.parametrize("body", BRANCHES.values(), ids=BRANCHES)
def test_exclusive_branches_share_at_full_rate(tmp_path, body):
    ip = built(tmp_path, body)
    assert (rates(ip), operators(ip)["fdiv"]) == ([1], 1)


@pytest.mark.parametrize(
    "body",
    [
        "y = a[i] / p\n  out[i] = y if y > 1 else q / a[i]",  # the condition needs one of the two
        "x = a[i]\n  y = x / p if i & 1 else p\n  out[i] = q / x + y if i & 2 else y",  # both may be needed
        "y = a[i] / p\n  out[i] = y if i & 1 else q / y",
    ],
)
def test_operations_that_are_needed_together_stay_apart(tmp_path, body):
    assert operators(built(tmp_path, f"for i in range(n):\n  {body}"))["fdiv"] == 2


@pytest.mark.parametrize("body", [f"for i in range(n):\n  {HORNER}", BIQUAD, PASSES, GATHERED, CHAINS])
def test_the_goal_of_area_builds_one_operator_of_each_kind(tmp_path, body):
    kinds = Counter((each.kind, each.bits) for each in built(tmp_path, body, optimize="area").report.operators)
    assert set(kinds.values()) == {1}


@pytest.mark.parametrize(("loop", "multipliers"), [("pipeline(range(n), ii=2)", 2), ("unroll(range(n), 2)", 8)])
def test_a_hint_holds_against_the_goal_of_area(tmp_path, loop, multipliers):
    ip = built(tmp_path, f"for i in {loop}:\n  {HORNER}", optimize="area")
    assert operators(ip)["fmul"] == multipliers


def test_a_limit_sets_the_rate_and_the_report_says_so(tmp_path):
    ip = built(tmp_path, f"for i in range(n):\n  {HORNER}", {"fmul": 2})
    [loop] = ip.report.loops
    assert (loop.ii, operators(ip)) == (2, {"fmul": 2, "fadd": 2})
    assert "only 2 operators for 4 float multiply operations" in loop.cause


def test_a_limit_that_an_ii_cannot_keep_is_refused(tmp_path):
    with pytest.raises(ipgen.CompileError, match=r"cannot reach ii=2: there is only 1 operator(.|\n)*ask for ii=4"):
        built(tmp_path, f"for i in pipeline(range(n), ii=2):\n  {HORNER}", {"fmul": 1})


def test_a_limit_covers_the_process_that_runs_ahead(tmp_path):
    body = "for y in range(4):\n  for x in range((n + y) * n >> 7 & 7): out[x] = a[x + 8] * f32((x + n) * (n ^ x))"
    assert operators(built(tmp_path, body))["mul"] > 1
    assert operators(built(tmp_path, body, {"mul": 1}))["mul"] == 1


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"fmull": 1}, "'fmull' is not a kind of operator"),
        ({"mul": 0}, "from 1 up, not 0"),
        ({"mul": 1.5}, "from 1 up, not 1.5"),
        ({"mul": True}, "from 1 up, not True"),
        (3, "must be a dict"),
    ],
)
def test_a_bad_limit_is_refused_at_its_line(tmp_path, limits, message):
    with pytest.raises(ipgen.CompileError, match=rf"\.py:\d+.*{message}"):
        built(tmp_path, "pass", limits)


def test_every_kind_can_be_limited():
    assert {*NAMES.values(), *Routine} == set(OPERATOR_KINDS)


@pytest.mark.parametrize(("ii", "iterative"), [(1, False), (4, False), (32, True)])
@pytest.mark.parametrize("value", ["a[i] / p", "np.sqrt(a[i])", "f32(i32(1000 + i) // n)", "f32(i32(-77 - i) % n)"])
def test_a_divider_is_iterative_where_the_rate_allows(tmp_path, value, ii, iterative):
    ip = built(tmp_path, f"for i in pipeline(range(n), ii={ii}): out[i] = {value}")
    assert [each.iterative for each in ip.report.operators if each.kind != "convert"] == [iterative]


@pytest.mark.parametrize(
    ("body", "goal"),
    [
        (f"for i in pipeline(range(n), ii=2):\n  {HORNER}", "balanced"),
        (BIQUAD, "balanced"),
        (PASSES, "balanced"),
        (BRANCHES["arrays"], "balanced"),
        (GATHERED, "area"),
        (CHAINS, "area"),
        ("for i in range(n): out[i] = np.sqrt(a[i] / p) / f32(i32(-77 - i) % n + i32(1000 + i) // n)", "area"),
    ],
)
def test_the_verilog_agrees_under_stalls(tmp_path, body, goal):
    ip = built(tmp_path, body, optimize=goal, data_width=32, max_burst=2, latency=1)
    assert ipgen.cosim(ip, *launch(), stall=0.8, latency=9).cycles > 0  # it checks the results itself


def test_results_that_wait_are_kept_in_ram(tmp_path):
    assert "shared_fmul_0_for_shared_f" in built(tmp_path, CHAINS, optimize="area")._verilog


def test_a_loop_that_shares_gives_each_result_before_its_next_input_comes():
    samples, results = Pipe(f32, 2), Pipe(f32, 2)

    def curve(x):
        return ((x * f32(0.7) + f32(2)) * x + f32(3)) * x

    @kernel(autorun=True, max_operators={"fmul": 1})
    def respond():
        while True:
            results.write(curve(samples.read()))

    ip = ipgen.build(respond, part="xc7z020")
    assert (rates(ip), operators(ip)) == ([3], {"fadd": 1, "fmul": 1})
    with ipgen.Queue(ip, stall=0.5) as queue:
        for count in (1, 1, 7, 2):
            values = np.arange(count, dtype=f32) + f32(count)
            queue.write(samples, values)
            assert queue.read(results, count).tolist() == curve(values).tolist()


def test_the_checker_refutes_a_wrong_binding(tmp_path):
    plan = built(tmp_path, f"for i in pipeline(range(n), ii=2):\n  {HORNER}")._plans[0]
    [schedule] = (schedule for schedule in plan.schedules.values() if schedule.graph.loop)
    binding, [window] = schedule.binding, schedule.windows
    one_of = {op.kind: instance for op, (instance, _) in binding.items()}
    faults = {
        "same cycle": {"binding": {op: each._replace(instance=one_of[op.kind]) for op, each in binding.items()}},
        "something else": {"binding": {op: each._replace(instance=one_of[Kind.FADD]) for op, each in binding.items()}},
        "drift apart": {"windows": (window._replace(last=window.last - 1),)},
        "out of step": {"windows": (window._replace(freezing=frozenset(), gated=False),)},
    }
    check_schedule(schedule, plan.scheduler.target.budget_ps)
    for message, fault in faults.items():
        with pytest.raises(InvalidSchedule, match=message):
            check_schedule(replace(schedule, **fault), plan.scheduler.target.budget_ps)


@pytest.mark.parametrize("ii", [1, 2])
def test_products_are_made_when_a_long_sum_gets_to_them(tmp_path, ii):
    body = f"for i in pipeline(range(n), ii={ii}): out[i] = sum(a[i] * f32(k + 3) for k in range(12))"
    [loop] = built(tmp_path, body).report.loops
    products = [step.stage for step in loop.steps if step.operation == "float multiply"]
    assert max(products) > loop.depth - 12


def test_lanes_that_are_unrolled_in_full_hold_against_the_goal_of_area(tmp_path):
    body = "for i in range(6):\n  for k in {}: out[4 * i + k] = a[4 * i + k] * p"
    hinted = built(tmp_path, body.format("unroll(range(4))"), optimize="area")
    assert (rates(hinted), operators(hinted)) == ([1], {"fmul": 4})
    plain = built(tmp_path, body.format("range(4)"), optimize="area")
    assert (rates(plain), operators(plain)) == ([4], {"fmul": 1})


@pytest.mark.parametrize(("part", "clock_mhz"), [("lfe5u-85f", 100), ("xc7z020", 150), ("xczu7ev", 333)])
def test_the_inner_loops_of_a_nest_share(tmp_path, part, clock_mhz):
    body = "for _ in range(n >> 3):\n" + "".join(f"  {line}\n" for line in PASSES.splitlines())
    fenced = built(tmp_path, body, array="Annotated[Array[f32], Cache(0)]", part=part, clock_mhz=clock_mhz)
    assert operators(fenced) == {"fadd": 1, "fdiv": 1}


@pytest.mark.parametrize(
    ("lines", "dividers"),
    [
        ("out[i] = f32(x // n + 3 * (x % n))", {"div"}),
        ("r = x % n\n  out[i] = f32(x // n if r else r - 1)", {"div"}),
        ("d, r = divmod(x, i32(i) - 5)\n  out[i] = f32(d ^ r)", {"div"}),
        ("out[i] = f32(x // n + x % (n + 1))", {"div", "mod"}),
    ],
)
def test_a_remainder_beside_its_quotient_needs_no_divider(tmp_path, lines, dividers):
    ip = built(tmp_path, f"for i in range(n):\n  x = i32(a[i] * 999) - 900\n  {lines}")
    assert operators(ip).keys() & {"div", "mod"} == dividers
