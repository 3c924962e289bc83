"""Sized types, small floats and complex numbers through both drivers, against the Verilated IP on both buses."""

import runpy
from fractions import Fraction

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.drivers.number_kernels import Sample
from tests.drivers.system import BASES, Pynq, run_firmware

pytestmark = [pytest.mark.xdist_group("live drivers"), pytest.mark.parametrize("name", BASES)]


@pytest.fixture
def module(live_system, name):
    return runpy.run_path(str(live_system / f"{name}_driver.py"))


@pytest.fixture
def pynq(live_system, name):
    pynq = Pynq(live_system, name)
    pynq.library.system_reset()
    return pynq


@pytest.fixture
def driver(module, pynq, name):
    return module[f"{name.capitalize()}Driver"](pynq)


def test_firmware(live_system, name):
    assert run_firmware(live_system, name, "number_firmware.c") == [
        "widths 12 8 100",
        "initial -1.5",
        "amplify -4.375 -0.875 -4.625",
        f"widen -5 fa0c0b0a090807060504030211 {(-3 << 63) % 2**72:018x} -1.75",
        "turn 1 -2 -1.5 0.25",
        "mirror bf81c049 bc01 c040",
    ]


def test_python_gives_and_gets_values_and_raw_arrays(driver, module, pynq):
    assert (driver.get_level(), driver.get_weights().tolist(), driver.get_weights(at=1)) == (-1.5, [64, -128], -0.5)
    driver.set_level(-0.24)  # rounded down to -0.25
    driver.set_weights(np.array([3, 4]))
    driver.set_weights(Sample(-1.75), at=1)
    assert driver.get_weights().tolist() == [3, -448]
    kind = module["TYPES"]["amplify.x"]
    x = pynq.allocate(kind.encode([-2.5, 1]), kind.storage, 0)
    assert driver.amplify(x, 1, -0.125) == -4.625
    assert kind.decode(x).tolist() == [-4.375, -0.875]


def test_python_keeps_every_bit_of_a_wide_number(driver):
    assert driver.get_totals().tolist() == [-(2**90), 5]
    driver.set_totals([2**98 + 1, -(2**99)])
    driver.set_fine(Fraction(-1) - Fraction(1, 2**65))
    assert driver.get_totals(at=1) == -(2**99)
    assert driver.widen(-4, -(2**99) + 2) == (-5, -(2**98) + 3, Fraction(-1, 2) - Fraction(1, 2**66), -0.5)


@pytest.mark.parametrize("held_as", [bfloat16, np.uint16])
def test_python_passes_small_floats_and_complex_numbers(driver, pynq, held_as):
    assert (driver.get_turn(), driver.get_halves().tolist()) == (1 - 2j, [0.5, -3])
    driver.set_halves([0, 1 + 3 / 256])  # a tie
    a = pynq.allocate(np.array([0, 7], bfloat16).view(held_as), held_as, 0)
    assert driver.mirror(a, 0.1, -2.7, 1.5 + 0.25j) == (np.float16(-0.1), 1 + 4 / 256)
    assert a.view(bfloat16).tolist() == [-7, float(bfloat16(-2.7))]
    assert driver.turned() == -1.5 + 0.25j


def test_python_refuses_what_a_type_cannot_hold(driver, pynq):
    for message, mistake in {
        "level runs from -8.0 to 7.984375, and cannot hold 8": lambda: driver.set_level(8),
        "cannot hold the raw value 2048": lambda: driver.set_weights(np.array([0, 2048])),
        "may be a raw value or not": lambda: driver.set_level(np.int16(3)),
        "nan has no raw value": lambda: driver.set_level(np.nan),
        "not a real number": lambda: driver.set_level("1"),
        "small runs from -4 to 3": lambda: driver.widen(4, 0),
        "integer": lambda: driver.widen(1.5, 0),
        "big is one number": lambda: driver.widen(0, [1, 2]),
        "x must hold int16": lambda: driver.amplify(pynq.allocate([0.5], np.float16, 0), 0, 0),
        "a must hold uint16": lambda: driver.mirror(pynq.allocate([0.5], np.float16, 0), 0, 0, 0),
    }.items():
        with pytest.raises((TypeError, ValueError), match=message):
            mistake()
    assert (driver.get_level(), driver.get_weights().tolist()) == (-1.5, [64, -128])
