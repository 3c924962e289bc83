"""What the hardware takes for granted, and a type's name does not tell: byte order, alignment and shapes."""

import json
import runpy
from types import SimpleNamespace
from typing import Annotated

import numpy as np
import pytest

import ipgen
from ipgen import Array, Register, Shape, i32, kernel
from ipgen.emit.files import interface_files
from tests.drivers.pynq_buffer import allocate
from tests.packaging.test_packaging import run

BIG = np.dtype(">u2")
HEADER = np.dtype([("port", ">u2"), (("A title", "kind"), "u1"), ("pair", ">i2", (2,))])
limit = Register(BIG, 0x0102)


@kernel
def swap(header: HEADER, words: Array[BIG]) -> HEADER:
    words[0] = limit.value
    return header


def driver_of(function, folder):
    """The Python driver, and the words that it writes. The kernel is always done."""
    files, words = interface_files(ipgen.build(function, name="dut")._interface), {}
    for name, text in files.items():
        (folder / name).write_text(text)
    ip = SimpleNamespace(read=lambda offset: words.get(offset, 0) if offset else 0b10, write=words.__setitem__)
    return runpy.run_path(str(folder / "dut_driver.py"))["DutDriver"](ip), words


def buffer(shape, dtype, address):
    return allocate(np.zeros(shape, dtype), dtype, address, np.zeros(1024, np.uint8))


def test_python_and_the_manifest_keep_the_byte_order(tmp_path):
    driver, words = driver_of(swap, tmp_path)
    words |= {0x10: 0xFF_07_3412, 0x14: 0x05_00FE}
    result = driver.swap((0x0A0B, 12, [0x0102, 0x0304]), buffer(1, BIG, 0))
    assert (result["port"], result["kind"], result["pair"].tolist()) == (0x1234, 7, [-2, 5])
    assert (words[0x1C], words[0x20]) == (0x01_0C_0B0A, 0x04_0302)
    driver.set_limit(0x0304)
    assert (words[0x1000], driver.get_limit()) == (0x0403, 0x0304)
    with pytest.raises(TypeError, match="words must hold >u2"):
        driver.swap(result, buffer(1, np.uint16, 0))
    [own] = json.loads((tmp_path / "dut.json").read_text())["kernels"]
    assert (own["result"]["formats"], own["arguments"][1]["dtype"]) == ([">u2", "uint8", "(2,)>i2"], ">u2")
    assert "<spirit:value>0x201<" in (tmp_path / "component.xml").read_text()


def test_c_gives_big_endian_numbers_as_bytes_and_each_field_once(tmp_path):
    driver_of(swap, tmp_path)
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #define IPGEN_WRITE32(address, value) printf("%x %x\\n", (unsigned)(address), (unsigned)(value))
        #include "dut.h"
        int main(void) {
            dut_set_header(0, (dut_header_t){.port = {0x0A, 0x0B}, .kind = 12, .pair = {{1, 2}, {3, 4}}});
            dut_set_limit(0, (dut_limit_t){.bytes = {3, 4}});
        }""")
    run("cc", "-std=c99", "-Wall", "-Werror", "main.c", "-o", "main", cwd=tmp_path)
    assert run(tmp_path / "main").stdout.splitlines() == ["1c 10c0b0a", "20 40302", "1000 403"]


ALIGNED = np.dtype([("flag", "u1"), ("count", "u4")], align=True)


@kernel
def shaped(rows: Annotated[Array[i32], Shape(None, 3)], scale: Array[i32], out: Array[i32], tally: Array[ALIGNED]):
    out[:] = rows[:, 0] * scale
    tally[0]["count"] += 1


def test_python_refuses_arrays_that_the_hardware_would_misread(tmp_path):
    driver, words = driver_of(shaped, tmp_path)
    good = {"rows": buffer((2, 3), i32, 0), "scale": buffer(2, i32, 64), "out": buffer(2, i32, 128)}
    good["tally"] = buffer(1, ALIGNED, 196)
    for message, mistake in {
        r"rows must have the shape \(None, 3\), not \(2, 4\)": {"rows": buffer((2, 4), i32, 0)},
        "scale.*length 1": {"scale": buffer(1, i32, 64)},
        "out.*length 3": {"out": buffer(3, i32, 128)},
        "tally must be .* aligned": {"tally": buffer(1, ALIGNED, 194)},
    }.items():
        with pytest.raises(ValueError, match=message):
            driver.shaped(**good | mistake)
    assert not words
    driver.shaped(**good)
    assert words[0] == 1
    [own] = json.loads((tmp_path / "dut.json").read_text())["kernels"]
    assert [each.get("shape") for each in own["arguments"]] == [[None, 3], None, None, None]
