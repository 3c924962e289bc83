"""What the printer writes, the parser reads back: at every step of the compiler, and with nothing lost."""

import runpy

import pytest

import ipgen
from ipgen.frontend import compile_kernel
from ipgen.ir.attributes import Channel
from ipgen.ir.nodes import operations
from ipgen.ir.parser import parse_function
from ipgen.ir.printer import format_function
from ipgen.ir.verifier import verify
from ipgen.passes import optimize
from ipgen.passes.manager import PIPELINE, listening
from ipgen.schedule import plan_kernel
from tests.frontend.support import load
from tests.fuzz.generator import generate
from tests.passes.running import assert_same_behaviour

KERNELS = """
POINT = np.dtype([("x", u8), ("größe", f32), ("at", i16, (2, 3))], align=True)
HOLES = np.dtype({"names": ["a b", "c"], "formats": [u8, [("d", i32)]], "offsets": [6, 1], "itemsize": 9})
SQUARES = np.arange(16, dtype=u8) ** 2
inlet, outlet = Pipe(i32, 4, name='say "if" # é', packets=True), Pipe(POINT)

def helper(x):
    return x * 3 + 1

@kernel
def records(a: Annotated[Array[POINT], Memory(1, kind="host", coherent=False)], b: Array[HOLES], 長さ: u8) -> f64:
    for i in range(min(len(a), len(b))):
        b[i]["a b"] = SQUARES[a[i]["x"] & 15] + helper(長さ)
    return f64(a[-1]["größe"])

@kernel
def pipes(n: u8, flag: bool):
    point = np.zeros(1, POINT)
    for _ in range(n):
        x, first, _ = inlet.read()
        ok, y, _, _ = inlet.try_read()
        point[0]["x"] = u8(x + y) if ok and first != flag else 0
        outlet.write(point[0])

@kernel(max_group_size=8)
def work_groups(item: Item, a: Array[i32], tile: Annotated[Array[i32], Local(max_size=8)]):
    me = item.local_id(0)
    tile[me] = a[item.global_id(0)]
    item.barrier()
    a[item.global_id(0)] = tile[item.local_size(0) - 1 - me]

@kernel
def rows(starts: Array[u8], values: Array[i32], out: Array[i32]):
    for row in range(len(starts) - 1):
        total = i32(0)
        for k in range(starts[row], starts[row + 1]):
            total += values[k]
        out[row] = total

@kernel
def histogram(a: Array[u8], out: Array[u16]):
    lines = [u8(0)] * 4
    counts = np.zeros(256, u16)
    for i in unroll(range(len(a)), 2):
        lines = [*lines[1:], a[i]]
        counts[lines[0]] += 1
    for i in range(len(out)):
        out[i] = counts[i]

@kernel(reassociate=True)
def floats(a: Array[f32]) -> i32:
    total = f32(0)
    for i in range(len(a)):
        total += a[i]
    return i32(total)
"""
NAMES = ["records", "pipes", "work_groups", "rows", "histogram", "floats"]

pytestmark = pytest.mark.filterwarnings("ignore::ipgen.CompileWarning")


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    return load(tmp_path_factory.mktemp("kernels"), KERNELS)


def texts_of(function):
    """The text after each step. Later steps change a function in place, so it is printed at once."""
    texts = []
    with listening(lambda _, function: texts.append(format_function(function))):
        plan_kernel(function)
    return texts


def check_round_trips(texts):
    for text in dict.fromkeys(texts):
        function = parse_function(text)
        verify(function)
        assert format_function(function) == text
        brief = format_function(function, brief=True)
        assert format_function(parse_function(brief), brief=True) == brief


def check_resuming(texts, step):
    """The rest of the pipeline makes of the parsed text just what it made of the original."""
    assert format_function(optimize(parse_function(texts[step]), passes=PIPELINE[step:])) == texts[len(PIPELINE)]


@pytest.mark.parametrize("name", NAMES)
def test_every_step_parses_back_and_compiles_to_the_same(kernels, name):
    texts = texts_of(compile_kernel(kernels[name]))
    check_round_trips(texts)
    for step in range(0, len(PIPELINE), 3):
        check_resuming(texts, step)
    assert texts_of(parse_function(texts[0])) == texts


@pytest.mark.parametrize("seed", range(16))
def test_random_kernels_parse_back_and_compile_to_the_same(tmp_path, seed):
    path = tmp_path / "fuzzed.py"
    path.write_text(generate(seed))
    try:
        texts = texts_of(compile_kernel(runpy.run_path(str(path))["fuzzed"]))
    except ipgen.CompileError:
        pytest.skip("the compiler refuses this kernel")
    check_round_trips(texts)
    check_resuming(texts, seed % len(PIPELINE))


@pytest.mark.parametrize("name", NAMES)
def test_parsed_ir_runs_as_the_original_does(kernels, name):
    function = optimize(compile_kernel(kernels[name]))
    assert_same_behaviour(function, parse_function(format_function(function)))


def test_dtypes_memories_and_pipes_survive(kernels):
    original = compile_kernel(kernels["records"])
    parsed = parse_function(format_function(original))
    assert parsed.from_end == original.from_end != frozenset()
    assert parsed.parameters[0].memory == ipgen.Memory(1, kind="host", coherent=False)
    for ours, theirs in zip(parsed.parameters, original.parameters, strict=True):
        assert (ours.name, ours.span, ours.dtype) == (theirs.name, theirs.span, theirs.dtype)
        assert ours.dtype.alignment == theirs.dtype.alignment
    function = parse_function(format_function(compile_kernel(kernels["pipes"])))
    pipes = {repr(op.channel.pipe) for op in operations(function.body) if isinstance(op.attr, Channel)}
    assert pipes == {repr(kernels["inlet"]), repr(kernels["outlet"])}


@pytest.mark.parametrize("name", ["lines[3]", "größe", "a.1", "7", "carry", 'x" = carry #\\', "e\u0301", "a\nb\u2028"])
def test_any_name_survives(name):
    function = parse_function("kernel k\n  storage t depth=2 width=1\n  loop %i < 2\n    %x = get t[%i]")
    op = function.body[0].body[0]
    function.name = op.name = op.storage.name = name
    parsed = parse_function(format_function(function))
    op = parsed.body[0].body[0]
    assert parsed.name == op.name == op.storage.name == name


def test_the_kernels_here_show_every_part_of_the_text(kernels):
    text = "".join(text for name in NAMES for text in texts_of(compile_kernel(kernels[name])))
    parts = ["ahead", "grid", "local", "table", "gatherer", "distances=", "distance=", "unroll=", "merged=", " from @"]
    assert [part for part in parts if part not in text] == []


def test_a_loop_round_unrolled_lanes_is_printed_and_read_back(tmp_path):
    source = """
    @kernel
    def lanes(a: Array[i32]):
        for i in range(len(a)):
            for k in unroll(range(3)):
                a[i] += k
    """
    function = compile_kernel(load(tmp_path, source)["lanes"])
    assert function.with_lanes
    assert parse_function(format_function(function)).with_lanes == function.with_lanes
