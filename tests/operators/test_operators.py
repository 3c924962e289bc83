import itertools
import random

import pytest

from ipgen.ir.nodes import Kind, Loop
from ipgen.ir.ops import FLOATS, PURE, evaluate, result_range
from ipgen.ir.types import Range
from ipgen.ir.verifier import verify
from ipgen.numerics.formats import Format
from ipgen.operators import definition, iterative_definition
from ipgen.operators.catalog import source
from ipgen.schedule.iterative import fold, paces
from tests.operators.against_numpy import OPERATORS, as_integers, inputs, mismatches

DIVISIONS = [Kind.FLOORDIV, Kind.MOD]
I8, U8, I32, U32, I64, U64 = (Range.of_bits(width, signed) for width in (8, 32, 64) for signed in (True, False))


def run(function, operands):
    values = {parameter.value: x for parameter, x in zip(function.parameters, operands, strict=True)}
    run_block(function.body, values)
    return values.get(function.result, function.result.attr)


def run_block(block, values):
    for node in block:
        if not isinstance(node, Loop):
            operands = [values.get(x, x.attr) for x in node.operands]
            values[node] = node.type.wrap(evaluate(node.kind, operands, node.attr))
            continue
        state = [values.get(carry.init, carry.init.attr) for carry in node.carries]
        for _ in range(node.trips.integer):
            values.update(zip((carry.current for carry in node.carries), state, strict=True))
            run_block(node.body, values)
            state = [values[carry.next] for carry in node.carries]
        values.update(zip((carry.final for carry in node.carries), state, strict=True))


def check_compiled(kind, ranges, attr, cases):
    function = definition(kind, ranges, attr)
    verify(function)
    assert {op.kind for op in function.body} <= PURE - FLOATS - set(DIVISIONS)
    assert function.result.type.within(result_range(kind, ranges, attr))
    for case in cases:
        assert run(function, case) == evaluate(kind, case, attr), case


def samples(limits, count):
    """Both ends, the neighbours of 0, and members of every length."""
    rng = random.Random(0)
    drawn = [rng.randint(limits.lo, limits.hi) >> rng.randrange(limits.width) for _ in range(count)]
    return [x for x in {limits.lo, limits.hi, limits.hi - 1, -1, 0, 1, *drawn} if limits.lo <= x <= limits.hi]


@pytest.mark.parametrize("name", OPERATORS)
def test_float_definition_matches_numpy(name):
    assert mismatches(name, 4000) == []


@pytest.mark.parametrize("name", OPERATORS)
def test_compiled_float_operator_matches_the_ir(name):
    kind, ranges, attr = OPERATORS[name]
    check_compiled(kind, ranges, attr, zip(*map(as_integers, inputs(kind, ranges, attr, 150)), strict=True))


ITERATIVE = {name: each for name, each in OPERATORS.items() if each[0] in (Kind.FDIV, Kind.FSQRT)} | {
    f"{kind.name} {a} {b}": (kind, (a, b), None)
    for kind in DIVISIONS
    for a, b in [(I8, I8), (I64, Range(3, 900)), (Range.of_bits(12), I64), (U64, U64)]
}


@pytest.mark.parametrize("name", ITERATIVE)
def test_iterative_operator_matches_the_ir_at_every_pace(name):
    kind, ranges, attr = ITERATIVE[name]
    columns = map(as_integers, inputs(kind, ranges, attr, 30)) if attr else (samples(each, 30) for each in ranges)
    cases = list(zip(*columns, strict=False))
    rolled = iterative_definition(kind, ranges, attr)
    for pace in paces(rolled):
        verify(function := fold(rolled, pace))
        got = [run(function, case) for case in cases]
        assert got == [evaluate(kind, case, attr) for case in cases], pace


@pytest.mark.parametrize("f", Format)
@pytest.mark.parametrize("operand", [Range(0, 1), I8, Range(-9, -3), Range.of_bits(25), I64 | U64], ids=str)
def test_integer_of_any_range_converts(operand, f):
    check_compiled(Kind.ITOF, (operand,), f, [(x,) for x in samples(operand, 50)])


@pytest.mark.parametrize("kind", DIVISIONS)
def test_division_is_exact_on_all_small_ranges(kind):
    ends = [-17, -8, -3, -1, 0, 1, 2, 6, 16]
    ranges = [Range(lo, hi) for lo, hi in itertools.combinations_with_replacement(ends, 2)]
    for dividend, divisor in itertools.product(ranges, repeat=2):
        divide = source(kind, (dividend, divisor), None)
        for case in itertools.product(range(dividend.lo, dividend.hi + 1), range(divisor.lo, divisor.hi + 1)):
            assert divide(*case) == evaluate(kind, case, None), (dividend, divisor, case)


@pytest.mark.parametrize("kind", DIVISIONS)
@pytest.mark.parametrize(
    "ranges", [(I8, I8), (U32, U32), (I32, U8), (U8, I32), (I64, I64), (U32, Range(100, 900)), (I8, Range(-9, -3))]
)
def test_compiled_division_matches_the_ir(kind, ranges):
    check_compiled(kind, ranges, None, itertools.product(*(samples(limits, 6) for limits in ranges)))


@pytest.mark.parametrize("kind", DIVISIONS)
@pytest.mark.parametrize("dividend", [U8, I32, U64], ids=str)
@pytest.mark.parametrize("divisor", [0, 1, -1, 3, 7, 10, -4, -12, 641, 65521, 2**40 + 1])
def test_division_by_a_constant_is_a_few_operations(kind, dividend, divisor):
    ranges = (dividend, Range(divisor, divisor))
    # A reciprocal that is too short fails first just below the last multiple of the divisor.
    hardest = max(dividend.hi - dividend.hi % (abs(divisor) or 1) - 1, 0)
    check_compiled(kind, ranges, None, [(x, divisor) for x in [hardest, *samples(dividend, 40)]])
    assert len(definition(kind, ranges, None).body) < 30
