"""`ipgen sim` and `ipgen explore` on sized types, small floats and complex numbers."""

import json
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

from ipgen import Fixed, Int, LaunchError, UInt
from ipgen.cli import main
from ipgen.cli.inputs import Inputs
from ipgen.lang.numbers.dtypes import as_dtype

SOURCE = """\
import numpy as np
from ml_dtypes import bfloat16
from ipgen import Array, Fixed, Int, Pipe, Register, UInt, kernel

Q = Fixed(12, 8, overflow="saturate")
Wide = Int(100)
taps, sums, last = Register(Q, shape=2), Register(Wide, shape=2), Register(Q)
inlet, outlet = Pipe(Wide), Pipe(Wide)


@kernel
def scale(x: Array[Q], by: Q) -> Q:
    for i in range(len(x)):
        x[i] *= by
    return x[0]


@kernel
def rest(b: Array[bfloat16], n: UInt(2), h: bfloat16, z: complex) -> tuple[Q, bfloat16, complex]:
    for _ in range(n):
        outlet.write(inlet.read() + sums[0])
    b[0], last.value = h, taps[1]
    return taps[0], b[1], -z
"""
Q = Fixed(12, 8)


@pytest.fixture
def ipgen(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("kinds.py").write_text(SOURCE)

    def run(command):
        status, printed = main(command.split()), capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    return run


def test_sim_takes_and_shows_values_and_saves_raw_arrays(ipgen):
    np.save("x.npy", [0.5, -7, 3, 1.25])
    np.save("b.npy", np.array([0, -2.5], bfloat16))
    given = f"x=x.npy by=2.75 b=b.npy h=0.3 z=1-2j taps=0.25,-1.5 sums={2**90} inlet=3:-5..-5 outlet=3"
    shown = ipgen("sim kinds.py -o out -a " + " -a ".join(given.split()))
    for words in ("1.375", "(0.25, -2.5, (-1+2j))", "[0.25 -1.5]", str(2**90), "PASS"):
        assert words in shown
    assert "kinds.py:14: 2 values saturated in Fixed(12, 8, overflow='saturate'), where 14 signed bits" in shown
    assert np.load("out/scale.x.npy").tolist() == [352, -2048, 2047, 880]
    assert np.load("out/register.last.npy") == -384
    assert np.load("out/rest.b.npy").view(bfloat16)[0] == bfloat16(0.3)
    assert np.load("out/outlet.npy").tolist() == Int(100).encode([2**90 - 5] * 3).tolist()


def inputs(*assignments):
    return Inputs(assignments, ["x"], size=300, seed=0)


def test_random_inputs_lie_within_their_types():
    def ends(kind, *given):
        values = [kind._loaded(element) for element in inputs(*given).array("x", as_dtype(kind), 1)]
        return min(values), max(values)

    assert ends(Fixed(4, 2)) == (-2, 1.75) and ends(Fixed(4, 2), "x=-0.5..1") == (-0.5, 1)
    assert ends(UInt(3)) == (0, 7) and ends(Int(80), f"x={2**70}..{2**70 + 3}") == (2**70, 2**70 + 3)
    low, high = ends(Fixed(90, 88))
    assert -2 <= float(low) < -1.5 and 1.5 < float(high) <= 2
    assert [inputs().scalar("x", as_dtype(kind)) for kind in (Int(5), Int(80))] == [15, 300]
    z = inputs("x=2..3").array("x", np.dtype(np.complex64), 1)
    assert 2 <= z.real.min() < z.real.max() <= 3 and 2 <= z.imag.min() < z.imag.max() <= 3
    for kind in (np.float16, bfloat16):
        assert -1 <= (values := inputs().array("x", np.dtype(kind), 1)).min() < 0 < values.max() <= 1


def test_a_value_keeps_more_bits_than_a_double_has():
    assert inputs("x=0.1").scalar("x", as_dtype(Fixed(80, 78))).bits == 2**78 // 10


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        (Q, "8", r"'8' is not a value of type Fixed\(12, 8\), which runs from -8.0 to 7.99609375"),
        (Q, "nan", "not a value of type"),
        (Q, "1e999999999", "not a value of type"),
        (UInt(3), "1.5", r"not a value of type UInt\(3\)"),
        (Q, "raw.npy", "cannot take x from raw.npy: the raw value 5000 is outside"),
        (np.complex64, "1+", "not a value of type complex64"),
    ],
)
def test_a_bad_value_is_named(kind, text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("raw.npy", [5000])
    with pytest.raises(LaunchError, match=message):
        inputs(f"x={text}").scalar("x", as_dtype(kind))


def test_explore_sweeps_a_type(ipgen):
    ipgen("explore kinds.py:scale -D Q=Fixed(6,4),Fixed(24,20) -o out --optimize balanced --size 8 --jobs 1")
    narrow, wide = json.loads(Path("out/explore.json").read_text())["points"]
    assert narrow["problem"] is wide["problem"] is None and narrow["dsps"] < wide["dsps"]
