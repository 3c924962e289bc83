"""Sized types, small floats and complex numbers in the manifest, the packaging, the report and the drivers' casts."""

import ctypes
import itertools
import json
import runpy
from typing import get_args
from xml.etree import ElementTree

import numpy as np
import pytest
from ml_dtypes import bfloat16

import ipgen
from ipgen import Array, Fixed, Int, Pipe, Register, State, UInt, kernel
from ipgen.emit.drivers import c_header, python_driver
from ipgen.lang.numbers.fixed_point import Rounding
from tests.packaging.test_packaging import ip_xact, platform_designer, run
from tests.packaging.verilog_ports import verilog_ports

Sample, Wide = Fixed(12, 8, rounding="nearest", overflow="saturate"), Int(100)
SAMPLE = {"bits": 12, "signed": True, "fraction_bits": 8, "rounding": "nearest", "overflow": "saturate"}

samples, totals = Pipe(Sample, name="samples", dest=UInt(3)), Pipe(Wide, name="totals")
level, turn = Register(Sample, -1.5), Register(np.complex64, complex(1, -np.inf))
total, bias = State(Wide, -2), State(bfloat16, 0.5)


@kernel
def mixed(x: Array[Sample], b: Array[bfloat16], big: Wide, z: complex, h: np.float16) -> tuple[UInt(5), np.float16]:
    x[0], dest = samples.read()
    x[1] = level.value
    b[0], bias.value = bias.value, b[1]
    total.value += big
    totals.write(total.value)
    turn.value = z
    return dest, h


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folders = {bus: tmp_path_factory.mktemp(bus) for bus in ("axi4", "avalon")}
    for bus, folder in folders.items():
        ipgen.build(mixed, bus=bus).write(folder)
    return folders


def test_the_manifest_has_each_type_beside_its_storage(folders):
    manifest = json.loads((folders["axi4"] / "mixed.json").read_text())
    [own], wide = manifest["kernels"], {"bits": 100, "signed": True}
    types = [(argument["dtype"], argument.get("sized")) for argument in own["arguments"]]
    assert types == [("int16", SAMPLE), ("bfloat16", None), ("V13", wide), ("complex128", None), ("float16", None)]
    assert own["result_sized"] == [{"bits": 5, "signed": False}, None] and np.dtype(own["result"]).itemsize == 4
    inlet, outlet = manifest["streams"]
    assert (inlet["sized"], inlet["data_width"], outlet["sized"], outlet["data_width"]) == (SAMPLE, 16, wide, 104)
    assert inlet["sidebands"]["dest"]["sized"] == {"bits": 3, "signed": False}
    initial = {each["name"]: each["initial"] for each in manifest["live"] + manifest["states"]}
    assert initial == {"level": -384, "turn": {"real": 1, "imag": "-inf"}, "bias": 0.5, "total": "fe" + "ff" * 12}


def test_vivado_and_vitis_get_whole_bytes_and_the_headers_types(folders):
    folder = folders["axi4"]
    assert ip_xact(folder).findtext(".//register[name='level']/reset/value") == "0xFE80"
    arguments = {each.get("name"): each for each in ElementTree.parse(folder / "kernel.xml").iter("arg")}
    found = {name: (arguments[name].get("type"), int(arguments[name].get("hostSize"), 16)) for name in arguments}
    assert found == {
        **{"x": ("int16_t*", 8), "b": ("uint16_t*", 8), "h": ("uint16_t", 2)},
        **{"big": ("mixed_big_t", 13), "z": ("mixed_z_t", 16), "samples": ("void*", 2), "totals": ("void*", 13)},
    }
    (folder / "user.c").write_text('#include "mixed.h"\nmixed_big_t big;\nmixed_z_t z;\n')
    for language, standard in (("c", "c99"), ("c++", "c++11")):
        flags = [f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
        run("cc", "-x", language, *flags, folder / "user.c")


def test_an_avalon_stream_has_just_its_bits_in_every_file(folders):
    folder = folders["avalon"]
    calls = platform_designer(folder, "mixed")
    properties = {name: value for port, name, value in calls["set_interface_property"] if port == "samples"}
    assert (properties["dataBitsPerSymbol"], properties["symbolsPerBeat"]) == ("12", "1")
    assert verilog_ports(folder / "mixed.v", "mixed")["samples_data"] == ("in", 12)
    assert "[11:0]   samples_data;" in (folder / "mixed.veo").read_text()
    again = ipgen.build(mixed, bus="avalon", board=folder / "board_spec.xml")
    assert [channel.width for channel in again._interface.board.channels] == [12, 100]


def test_the_report_names_the_types(folders):
    page = (folders["avalon"] / "report.html").read_text("utf-8")
    for words in ("12 bits of Fixed(12, 8", "dest (UInt(3))", "address of the Fixed(12, 8", "Int(100) argument"):
        assert words in page
    assert "void104" not in page and "V13" not in page


FORMATS = [(5, 2, True), (4, 1, False), (6, -1, True), (64, 60, True), (64, 3, False)]
TYPES = [
    Fixed(*form, rounding, overflow)
    for form, rounding, overflow in itertools.product(FORMATS, get_args(Rounding), ("wrap", "saturate"))
]
VALUES = [k / 8 for k in range(-70, 71)] + list(range(-70, 71)) + [2.0**61, -(2.0**-61), 3 * 2.0**-61, 1e30, -1e30]


@pytest.fixture(scope="module")
def every_mode():
    registers = tuple(Register(kind, name=f"r{index}") for index, kind in enumerate(TYPES))

    @kernel
    def modes():
        for register in registers:
            register.value = 0

    return ipgen.build(modes)._interface


def test_the_python_driver_casts_as_the_types_do(every_mode, tmp_path):
    (tmp_path / "driver.py").write_text(python_driver(every_mode))
    module = runpy.run_path(str(tmp_path / "driver.py"))
    for index, kind in enumerate(TYPES):
        own, raw = module["TYPES"][f"r{index}"], kind.encode(VALUES)
        assert (own.encode(VALUES).tolist(), own.storage) == (raw.tolist(), kind.storage), kind
        assert own.decode(raw).tolist() == kind.decode(raw).tolist(), kind
    floats = (np.arange(1 << 16, dtype=np.uint32)[:, None] << 16 | [0, 0x7FFF, 0x8000, 0x8001]).astype(np.uint32)
    floats = floats.view(np.float32)[~np.isnan(floats.view(np.float32))]
    assert (module["_BFloat16"]().from_host("b", floats) == floats.astype(bfloat16).view(np.uint16)).all()


def test_the_c_driver_rounds_as_the_types_do_and_saturates(every_mode, tmp_path):
    (tmp_path / "modes.c").write_text("#define static\n#define inline\n" + c_header(every_mode))
    run("cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "modes.c", "-o", "modes.so", cwd=tmp_path)
    library = ctypes.CDLL(str(tmp_path / "modes.so"))
    for index, kind in enumerate(TYPES):
        encode, decode = library[f"modes_r{index}_encode"], library[f"modes_r{index}_decode"]
        raw_type = np.ctypeslib.as_ctypes_type(kind.storage)
        encode.argtypes, encode.restype = [ctypes.c_double], raw_type
        decode.argtypes, decode.restype = [raw_type], ctypes.c_double
        raw = Fixed(kind.bits, kind.fraction_bits, kind.signed, kind.rounding, "saturate").encode(VALUES)
        assert list(map(encode, VALUES)) == raw.tolist(), kind
        assert list(map(decode, raw.tolist())) == kind.decode(raw).tolist(), kind
        assert (encode(np.nan), encode(np.inf)) == (kind.min.bits, kind.max.bits)
