import collections
import re

import pytest

from ipgen.frontend.scalars import fixed
from ipgen.ir import ops
from ipgen.ir.nodes import Kind
from ipgen.runtime import history
from tests.fuzz import __main__ as command
from tests.fuzz.generator import HANDOFF_EVERY, HANDOFF_SEED, generate
from tests.fuzz.harness import Outcome, check
from tests.fuzz.reducer import reduce
from tests.fuzz.trial import Trial

SAMPLE = """
from ipgen import Array, i32, kernel
from tests.fuzz.inputs import Random

@kernel
def fuzzed(a: Array[i32], b: Array[i32], unused: Array[i32]):
    for i in range(len(a)):
        unused[i] = a[i] + 1
        a[i] = a[i] ^ b[{index}]

LAUNCHES = [dict(a=Random(i32, (8,)), b=Random(i32, (8,)), unused=Random(i32, (8,)))]
"""

SUM = """
from ipgen import i64, kernel, u8

@kernel
def fuzzed(x: i64, n: u8) -> i64:
    total = 0
    {loop}:
        total += int(x)
    return i64(total >> 8)

LAUNCHES = [dict(x=i64(2**62), n=u8(9))]
"""

HALVED = """
from ipgen import Fixed, Pipe, Register, kernel

Q = Fixed(70, 4, rounding="nearest")
outlet0, gain = Pipe(Q), Register(Q)

@kernel
def fuzzed(x: Q) -> Q:
    {ending}

LAUNCHES = [dict(x=Q(-3 / 16))]
"""

STREAMED = """
from ipgen import Pipe, i32, kernel

inlet0, link, outlet0 = Pipe(i32, packets=True), Pipe(i32, 1), Pipe(i32, packets=True)

@kernel
def fuzzed():
    for _ in range(5):
        x, first, _ = inlet0.read()
        link.write(x + first)

@kernel
def consumer():
    for i in range(5):
        outlet0.write(link.read() ^ 85, last=i == 4)

LAUNCHES = [dict(streams=1), dict(streams=2)]
"""


@pytest.fixture
def check_source(tmp_path):
    def run(source, seed=0, last_stage="plan"):
        path = tmp_path / f"kernel_{len(list(tmp_path.iterdir()))}.py"
        path.write_text(source)
        return check(path, seed, last_stage)

    return run


@pytest.mark.parametrize(("seeds", "last_stage"), [(range(60), "plan"), (range(100, 106), "rtl")], ids=["ir", "rtl"])
def test_random_kernels_agree_with_python(check_source, seeds, last_stage):
    outcomes = {seed: check_source(generate(seed), seed, last_stage) for seed in seeds}
    assert {seed: outcome for seed, outcome in outcomes.items() if outcome.verdict == "failed"} == {}
    assert collections.Counter(outcome.verdict for outcome in outcomes.values())["agreed"] >= 0.75 * len(seeds)


def test_array_programs_agree_with_numpy(check_source):
    verdicts = collections.Counter(
        check_source(generate(seed, "arrays"), seed, "frontend").verdict for seed in range(25)
    )
    assert not verdicts["failed"]
    assert verdicts["agreed"] >= 20


def first_seed(family, *patterns):
    """The first of the family's kernels that has them all."""
    return next(seed for seed in range(200) if all(re.search(each, generate(seed, family)) for each in patterns))


@pytest.mark.parametrize(
    ("family", "patterns"),
    [
        ("lasting", [r"= State\(", r"= Register\(", r"print\(", "POKED"]),
        ("forks", [r"= Pipe\(.*shape=", r"concurrently\("]),
        ("retrofits", [r"blend\(tally"]),
        ("retrofits", ["debug=True", "assert "]),
        ("live", [r"concurrently\(", r"register\d.* \+= "]),
    ],
    ids=["state", "blocks", "extern", "debug", "live"],
)
def test_what_lasts_or_runs_side_by_side_agrees_in_rtl(check_source, family, patterns):
    seed = first_seed(family, *patterns)
    assert check_source(generate(seed, family), seed, "rtl") == Outcome("agreed")


@pytest.mark.parametrize("family", ["sized", "floats", "complex"])
def test_every_kind_of_number_agrees_with_python(check_source, family):
    verdicts = [check_source(generate(seed, family), seed, "frontend").verdict for seed in range(20)]
    assert "failed" not in verdicts and verdicts.count("agreed") >= 15


@pytest.mark.parametrize(
    "ending", ["return x >> 1", "outlet0.write(x >> 1); return 0", "gain.value = x >> 1; return 0"]
)
def test_a_sized_number_that_is_rounded_wrongly_is_found(check_source, monkeypatch, ending):
    source, rescaled = HALVED.format(ending=ending), fixed.rescaled
    assert check_source(source).verdict == "agreed"
    monkeypatch.setattr(fixed, "rescaled", lambda t, raw, drop, _: rescaled(t, raw, drop, "floor"))
    assert check_source(source).cause == "a different result"


def test_a_replay_that_misplaces_the_hosts_writes_is_found(check_source, monkeypatch):
    """So the host's writes do meet running kernels."""
    monkeypatch.setattr(history, "_latest", lambda writes, _: writes[-1] if writes else None)
    assert any(check_source(generate(seed, "live"), seed, "rtl").cause == "a different result" for seed in range(8))


def test_a_seed_always_gives_the_same_kernel():
    assert generate(5) == generate(5) != generate(6)


@pytest.mark.parametrize(("index", "verdict"), [("-1 - (a[i] & 3)", "invalid"), ("+(i - 1)", "agreed")])
def test_a_negative_index_counts_only_where_it_is_marked(check_source, index, verdict):
    assert check_source(SAMPLE.format(index=index)).verdict == verdict


@pytest.mark.parametrize(("loop", "verdict"), [("for _ in range(n)", "agreed"), ("while n := n - 1", "invalid")])
def test_a_sum_past_64_bits_counts_only_in_a_loop_with_a_bound(check_source, loop, verdict):
    assert check_source(SUM.format(loop=loop)).verdict == verdict


def test_a_planted_fault_is_found_and_shrunk(check_source, monkeypatch):
    source = SAMPLE.format(index="i")
    assert check_source(source).verdict == "agreed"
    monkeypatch.setitem(ops._VALUES, Kind.XOR, lambda _, a, b: a | b)
    outcome = check_source(source)
    assert (outcome.verdict, outcome.stage, outcome.cause) == ("failed", "frontend", "a different result")
    reduced = reduce(source, lambda candidate: check_source(candidate, 0, "frontend").cause == outcome.cause, 60)
    assert "^" in reduced
    assert "unused" not in reduced


def test_what_leaves_by_a_stream_port_is_compared(check_source, monkeypatch):
    assert check_source(STREAMED, last_stage="rtl").verdict == "agreed"
    monkeypatch.setitem(ops._VALUES, Kind.XOR, lambda _, a, b: a | b)
    assert check_source(STREAMED).detail.startswith("outlet0 is")


def test_a_handoff_without_its_fences_is_found(check_source, monkeypatch):
    seeds = range(HANDOFF_SEED, 20 * HANDOFF_EVERY, HANDOFF_EVERY)
    with monkeypatch.context() as patch:
        patch.setattr("ipgen.ip.order_handoffs", lambda functions, *_: functions)
        assert any(check_source(generate(seed), seed).cause == "out of program order" for seed in seeds)
        patch.setattr(Trial, "plan", lambda _: None)
        seed = next(seed for seed in seeds if check_source(generate(seed), seed, "rtl").cause == "a different result")
    assert check_source(generate(seed), seed, "rtl").verdict == "agreed"


def test_an_interrupted_run_goes_on_from_its_journal(tmp_path, monkeypatch, capsys):
    journal, generated = tmp_path / "journal", []
    arguments = ["--seeds", "0:4", "--until", "frontend", "--journal", str(journal)]

    def interrupted_once(seed, _family):
        generated.append(seed)
        if generated == [0, 1, 2]:
            raise KeyboardInterrupt
        return SAMPLE.format(index="i")

    monkeypatch.setattr(command, "generate", interrupted_once)
    assert command.main(arguments) == 130
    assert "2 of 4 kernels" in capsys.readouterr().out
    journal.write_text(journal.read_text() + '\n{"seed": 2, "unt')
    assert command.main(arguments) == 0
    assert generated == [0, 1, 2, 2, 3]
    assert capsys.readouterr().out.endswith("4 agreed\n")
