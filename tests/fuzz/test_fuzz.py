import collections

import pytest

from ipgen.ir import semantics
from ipgen.ir.nodes import Kind
from tests.fuzz.generator import generate
from tests.fuzz.harness import check
from tests.fuzz.reducer import reduce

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


@pytest.fixture
def check_source(tmp_path):
    def run(source, seed=0, last_stage="plan"):
        path = tmp_path / f"kernel_{len(list(tmp_path.iterdir()))}.py"
        path.write_text(source)
        return check(path, seed, last_stage)

    return run


@pytest.mark.parametrize(("seeds", "last_stage"), [(range(60), "plan"), (range(100, 104), "rtl")], ids=["ir", "rtl"])
def test_random_kernels_agree_with_python(check_source, seeds, last_stage):
    outcomes = {seed: check_source(generate(seed), seed, last_stage) for seed in seeds}
    assert {seed: outcome for seed, outcome in outcomes.items() if outcome.verdict == "failed"} == {}
    assert collections.Counter(outcome.verdict for outcome in outcomes.values())["agreed"] >= 0.75 * len(seeds)


def test_a_seed_always_gives_the_same_kernel():
    assert generate(5) == generate(5) != generate(6)


def test_a_launch_with_an_unspecified_result_is_discarded(check_source):
    assert check_source(SAMPLE.format(index="i - 1")).verdict == "invalid"


def test_a_planted_fault_is_found_and_shrunk(check_source, monkeypatch):
    source = SAMPLE.format(index="i")
    assert check_source(source).verdict == "agreed"
    monkeypatch.setitem(semantics._INTEGER, Kind.XOR, lambda a, b: a | b)
    outcome = check_source(source)
    assert (outcome.verdict, outcome.stage, outcome.cause) == ("failed", "frontend", "a different result")
    reduced = reduce(source, lambda candidate: check_source(candidate, 0, "frontend").cause == outcome.cause, 60)
    assert "^" in reduced
    assert "unused" not in reduced
