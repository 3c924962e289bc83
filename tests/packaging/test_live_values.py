"""State, registers, records, checks and the user's own Verilog in the manifest, the drivers and the packaging."""

import functools
import json
import runpy
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

import ipgen
from ipgen import Pipe, Register, State, f32, i16, i32, kernel, u8, u16, u64
from ipgen.emit.files import interface_files
from ipgen.emit.phrases import omissions
from tests.packaging.test_packaging import HOSTILE, ip_xact, platform_designer, run, texts
from tests.packaging.verilog_ports import verilog_ports

FIELDS = [HOSTILE, "int", "class", "größe", "grosse", "Grosse", "errno", "uint8_t", "INT8_MAX", "value"]
AWKWARD = np.dtype([(field, u8) for field in FIELDS])
# These clash with an argument, with each other, with a stream, with a debug word and with keywords.
NAMES = ["x", "X", "x_2", "inbox", "set_x_cycles", "struct", "lambda", "débit", HOSTILE]
MODULE = """module {}(input clk, input enable, input [15:0] x, output {} [15:0] result);
  {} @(posedge clk) if (enable) result <= ~x;
endmodule
"""
each_bus = pytest.mark.parametrize("bus", ["axi4", "avalon"])


def kernels(folder):
    (folder / "my [old] file.v").write_text(MODULE.format("invert", "reg", "always"))
    (folder / "live.sv").write_text(MODULE.format("flip", "logic", "always_ff"))

    @ipgen.extern(folder / "my [old] file.v", latency=1)
    def invert(x: u16) -> u16:
        return ~x

    @ipgen.extern(folder / "live.sv", latency=1)
    def flip(x: u16) -> u16:
        return ~x

    named = tuple(Register(u16, 7, name=name) for name in NAMES)
    taps, limit, seen = Register(i16, [1, -2, 3], shape=3), Register(f32, np.inf), Register(u64, 1 << 32 | 5)
    last, inbox = State(i32, -1, shape=4), Pipe(u16)

    @kernel
    def set_x(x: u8, record: AWKWARD) -> tuple[u16, AWKWARD]:
        assert x != 9, HOSTILE
        total = invert(flip(inbox.read()))
        for register in named:
            total += register.value
        last[x & 3] += taps[x] + (limit.value > 0)
        seen.value += u64(last[0])
        return total, record

    return [set_x]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def built(bus, control="registers"):
        folder = tmp_path_factory.mktemp("live")
        sources = kernels(tmp_path_factory.mktemp("sources"))
        ipgen.build(*sources, name="live", bus=bus, control=control, debug=True).write(folder)
        return folder

    return built


def manifest_of(folder):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads((folder / "live.json").read_text(), parse_constant=refuse)


def test_the_manifest_has_registers_state_checks_and_results(built):
    manifest = manifest_of(built("axi4"))
    live, [own] = {value["name"]: value for value in manifest["live"]}, manifest["kernels"]
    assert set(live) == {*NAMES, "taps", "limit", "seen"}
    assert live["taps"].items() >= {"dtype": "int16", "shape": [3], "stride": 4, "initial": [1, -2, 3]}.items()
    assert (live["limit"]["initial"], live["limit"]["writer"], live["seen"]["writer"]) == ("inf", None, "set_x")
    assert manifest["states"] == [{"name": "last", "kernel": "set_x", "dtype": "int32", "shape": [4], "initial": -1}]
    assert own["returns_tuple"] and np.dtype(own["result"])[1] == AWKWARD
    assert {check["file"] for check in own["debug"]["checks"]} == {"test_live_values.py"}
    words = [own["debug"][role] for role in ("fault", "cycles", "memory_stalls", "pipe_stalls")]
    offsets = [each["offset"] for each in (*live.values(), *words)]
    assert len(set(offsets)) == 16 and min(offsets) >= 0x1000 and max(offsets) < manifest["control"]["bytes"]


@each_bus
def test_every_format_lists_the_users_verilog_and_none_has_a_path(built, bus, tmp_path_factory):
    folder = built(bus)
    files = manifest_of(folder)["files"]
    assert files[0] == "live.v" and sorted(files[1:]) == ["live_2.sv", "my_old_file.v"]
    assert ", ".join(files) in (folder / "live.veo").read_text()
    if bus == "axi4":
        assert texts(ip_xact(folder), ".//file/name") == files * 2
        assert ip_xact(folder).findtext(".//file[name='live_2.sv']/fileType") == "systemVerilogSource"
    else:
        listed = platform_designer(folder, "live")["add_fileset_file"]
        assert [words[3] for words in listed] == files * 2
        assert ["live_2.sv", "SYSTEM_VERILOG", "PATH", "live_2.sv"] in listed
    for file in folder.iterdir():
        assert str(tmp_path_factory.getbasetemp()) not in file.read_text("utf-8")
        assert __file__ not in file.read_text("utf-8")


def test_fusesoc_lints_the_users_verilog_with_the_core(built, tmp_path):
    (tmp_path / "fusesoc.conf").write_text(f"[main]\ncache_root = {tmp_path}\n")
    fusesoc = (sys.executable, "-m", "fusesoc.main", "--config", "fusesoc.conf", "--cores-root", built("axi4"))
    assert "verilator -f" in run(*fusesoc, "run", "--target", "lint", "ipgen:ip:live", cwd=tmp_path).stdout


def test_vivado_and_vitis_learn_the_live_values_and_the_record(built):
    folder = built("axi4")
    live = {value["name"]: value["offset"] for value in manifest_of(folder)["live"]}
    listed = list(ip_xact(folder).iter("register"))
    assert len({register.findtext("name").lower() for register in listed}) == len(listed)
    at = {int(register.findtext("addressOffset")): register for register in listed}
    assert [at[live["seen"] + word].findtext("reset/value") for word in (0, 4)] == ["0x5", "0x1"]
    assert (at[live["taps"]].findtext("dim"), at[live["taps"]].findtext("size")) == ("3", "32")
    record = ElementTree.parse(folder / "kernel.xml").find(".//arg[@name='record']")
    assert (record.get("size"), record.get("hostSize")) == ("0xC", "0xA")
    assert f" {record.get('type')};" in (folder / "live.h").read_text()


def test_on_wires_each_live_value_is_a_conduit_of_its_own(built):
    folder = built("avalon", "wires")
    ports, calls = verilog_ports(folder / "live.v", "live"), platform_designer(folder, "live")
    assert sorted(words[1] for words in calls["add_interface_port"]) == sorted(ports)
    interfaces = [name.lower() for name, _, _ in calls["add_interface"]]
    assert len(set(interfaces)) == len(interfaces)
    live = {value["name"]: value["ports"] for value in manifest_of(folder)["live"]}
    assert (ports[live["seen"]["value"]], ports[live["taps"]["writedata"]]) == (("out", 64), ("in", 16))


@each_bus
def test_awkward_names_compile_in_c_and_cpp(built, bus, tmp_path):
    (tmp_path / "user.c").write_text('#include <errno.h>\n#include <stdio.h>\n#include "live.h"\n')
    for language, standard in (("c", "c99"), ("c++", "c++11")):
        flags = [f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
        run("cc", "-x", language, *flags, f"-I{built(bus)}", tmp_path / "user.c")


def test_each_awkward_name_has_python_methods_of_its_own(built):
    folder, words = built("axi4"), {}
    ip = SimpleNamespace(read=lambda offset: words.get(offset, 0), write=words.__setitem__)
    driver = runpy.run_path(str(folder / "live_driver.py"))["LiveDriver"](ip)
    for setter in (name for name in dir(driver) if name.startswith("set_") and name != "set_x"):  # that is the kernel
        getattr(driver, setter)(1)
    assert all(words[value["offset"]] for value in manifest_of(folder)["live"])


gain, huge, levels = Register(i16, 3), Register(i32, shape=1 << 14), Pipe(i16)


@kernel(autorun=True)
def source():
    while True:
        levels.write(gain.value)


@kernel
def pick(k: u16) -> i32:
    return huge[k]


@each_bus
def test_an_ip_with_nothing_to_launch_has_drivers_for_its_registers(bus, tmp_path):
    for name, text in interface_files(ipgen.build(source, bus=bus)._interface).items():
        (tmp_path / name).write_text(text)
    (tmp_path / "user.c").write_text('#include "source.h"\nvoid turn(uintptr_t base) { source_set_gain(base, 4); }\n')
    run("cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", tmp_path / "user.c")
    words = {}
    runpy.run_path(str(tmp_path / "source_driver.py"))["SourceDriver"](
        SimpleNamespace(write=words.__setitem__)
    ).set_gain(4)
    assert words == {0x1000: 4}


@pytest.mark.parametrize(
    ("user", "options", "reason"), [(source, {"control": "wires"}, "gain is on wires"), (pick, {}, "need 17")]
)
def test_vitis_gets_no_ip_whose_registers_it_cannot_reach(user, options, reason):
    [sentence] = omissions(ipgen.build(user, **options)._interface)
    assert reason in sentence
