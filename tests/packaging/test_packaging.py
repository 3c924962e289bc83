"""Every packaging file describes exactly the ports that the Verilog has."""

import functools
import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Annotated
from xml.etree import ElementTree

import numpy as np
import pytest

import ipgen
from ipgen import Array, Memory, Pipe, i32, kernel, u8
from ipgen.emit.files import interface_files
from ipgen.emit.phrases import omissions
from tests.ip.samples import double, frame, vadd
from tests.packaging.verilog_ports import verilog_ports

HOSTILE = 'x"]]>\\ [exit 1] $env(HOME) */ """ <b>&\n{{ é'
RECORD = np.dtype([(HOSTILE, u8), ("count", i32)], align=True)
nasty = Pipe(u8, name=HOSTILE)


@kernel
def größe(module: Array[RECORD], self: i32, N: u8, n: u8, lambda_: i32, base: u8, timeout: u8, double: u8) -> i32:
    nasty.write(N + n)
    return module[0]["count"] + self + lambda_


@kernel
def bridge(a: Annotated[Array[i32], Memory(0, bus="axi4")], b: Annotated[Array[i32], Memory(1, bus="avalon")]):
    b[0] = a[0]


@kernel
def move(a: Array[i32], b: Annotated[Array[i32], Memory(1)]):
    b[0] = a[0]


wide_in, wide_out = (Pipe(i32, lanes=3, packets=True, user=bool, dest=u8, id=u8, error=u8) for _ in range(2))


@kernel(autorun=True)
def reroute():
    while True:
        data, count, first, last, user, dest, id, error = wide_in.read()
        wide_out.write(data, count=count, first=first, last=last, user=user, dest=id, id=dest, error=error)


DESIGNS = {
    "lanes": ([reroute], {}),
    "two_ports": ([move], {}),
    "plain": ([vadd], {}),
    "on_board": ([vadd], {"board": "pcie_card"}),
    "streams": ([frame, double], {}),
    "wires": ([frame, double], {"control": "wires"}),
    "free_running": ([double], {"control": "wires"}),
    "mixed": ([bridge], {}),
    "hostile": ([größe], {}),
}
each_design = pytest.mark.parametrize("design", DESIGNS)
each_bus = pytest.mark.parametrize("bus", ["axi4", "avalon"])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The folder of a design, and its Verilog's ports."""

    @functools.cache
    def built(design, bus):
        kernels, options = DESIGNS[design]
        folder = tmp_path_factory.mktemp(f"{design}_{bus}")
        ipgen.build(*kernels, name=design, bus=bus, **options).write(folder)
        return folder, verilog_ports(folder / f"{design}.v", design)

    return built


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def platform_designer(folder, design):
    """The calls that the design's _hw.tcl makes, by command."""
    calls = defaultdict(list)
    for line in run("tclsh", Path(__file__).with_name("record.tcl"), folder / f"{design}_hw.tcl").stdout.splitlines():
        command, *words = line.split("\t")
        calls[command].append(words)
    return calls


@each_design
def test_platform_designer_sees_every_port(built, design):
    folder, ports = built(design, "avalon")
    calls = platform_designer(folder, design)
    listed = [
        (name, (direction.removesuffix("put"), int(width)))
        for _, name, _, direction, width in calls["add_interface_port"]
    ]
    assert sorted(listed) == sorted(ports.items())
    interfaces = [name for name, _, _ in calls["add_interface"]]
    assert sorted(interfaces) == sorted({words[0] for words in calls["add_interface_port"]})
    assert {value for _, key, value in calls["set_interface_property"] if key.startswith("associated")} <= {*interfaces}
    assert [words[3] for words in calls["add_fileset_file"]] == [f"{design}.v"] * 2
    assert [words[1:] for words in calls["set_fileset_property"]] == [["TOP_LEVEL", design]] * 2


def test_platform_designer_learns_how_each_bus_behaves(built):
    def properties(design):
        calls = platform_designer(built(design, "avalon")[0], design)
        types = {(name, "type"): f"{type} {direction}" for name, type, direction in calls["add_interface"]}
        return types | {(name, key): value for name, key, value in calls["set_interface_property"]}

    host, ddr = "avm_mem_gmem0_0_port_0_0_rw", "avm_mem_gmem1_1_port_0_0_rw"
    assert (
        properties("on_board").items()
        >= {
            ("csr_ring_root_avs", "addressUnits"): "WORDS",
            (host, "addressUnits"): "SYMBOLS",
            (host, "waitrequestAllowance"): "7",
            (ddr, "waitrequestAllowance"): "6",
            (f"{ddr}_writeack", "type"): "conduit end",
        }.items()
    )
    assert (
        properties("streams").items()
        >= {
            ("samples", "type"): "avalon_streaming sink",
            ("samples", "symbolsPerBeat"): "2",
            ("samples", "firstSymbolInHighOrderBits"): "false",
            ("pixels", "type"): "avalon_streaming source",
            ("pixels", "dataBitsPerSymbol"): "8",
            ("pixels", "symbolsPerBeat"): "2",
            ("pixels", "firstSymbolInHighOrderBits"): "false",
        }.items()
    )
    assert properties("mixed")["m_axi_gmem0", "type"] == "axi4 start"


def ip_xact(folder):
    root = ElementTree.parse(folder / "component.xml").getroot()
    assert root.tag == "{http://www.spiritconsortium.org/XMLSchema/SPIRIT/1685-2009}component"
    for element in root.iter():
        element.tag = element.tag.partition("}")[2]
    return root


def texts(element, path):
    return [found.text for found in element.iterfind(path)]


@each_design
def test_vivado_sees_every_port(built, design):
    folder, ports = built(design, "axi4")
    root = ip_xact(folder)
    listed = [
        (port.findtext("name"), (port.findtext("wire/direction"), int(port.findtext("wire/vector/left", "0")) + 1))
        for port in root.iterfind("model/ports/port")
    ]
    assert sorted(listed) == sorted(ports.items())

    on_a_bus = [name for name in ports if not name.startswith(("ap_", "arg_")) or name in ("ap_clk", "ap_rst_n")]
    assert sorted(texts(root, ".//physicalPort/name")) == sorted(on_a_bus)
    buses = [bus for bus in root.iterfind(".//busInterface") if len(bus.find("portMaps")) > 1]
    for bus in buses:
        pins = [f"{bus.findtext('name')}_{role}".lower() for role in texts(bus, ".//logicalPort/name")]
        assert pins == [name.lower() for name in texts(bus, ".//physicalPort/name")]
    assert root.findtext(".//parameter[name='ASSOCIATED_BUSIF']/value").split(":") == [
        b.findtext("name") for b in buses
    ]
    for kind in ("addressSpace", "memoryMap"):
        assert [value for ref in root.iter(f"{kind}Ref") for value in ref.attrib.values()] == texts(
            root, f".//{kind}/name"
        )
    assert texts(root, ".//fileSetRef/localName") == texts(root, ".//fileSet/name")
    assert set(texts(root, ".//file/name")) == {f"{design}.v"}


def test_vivado_learns_the_registers_and_the_reach_of_each_port(built):
    root = ip_xact(built("plain", "axi4")[0])
    assert {
        register.findtext("name"): int(register.findtext("addressOffset")) for register in root.iter("register")
    } == {
        **{"CTRL": 0, "GIER": 4, "IP_IER": 8, "IP_ISR": 12},
        **{"a_1": 16, "a_2": 20, "b_1": 28, "b_2": 32, "c_1": 40, "c_2": 44, "c_shape0": 52},
    }
    assert texts(root, ".//addressSpace/range") == ["16777216T", "16G"]
    assert root.findtext(".//field[name='AUTO_RESTART']/bitOffset") == "7"


@pytest.mark.parametrize(
    ("design", "protocol"),
    [
        ("two_ports", "ap_ctrl_hs"),
        ("streams", "ap_ctrl_hs"),
        ("hostile", "ap_ctrl_hs"),
        ("free_running", "ap_ctrl_none"),
    ],
)
def test_vitis_sees_every_bus_and_argument(built, design, protocol):
    folder, ports = built(design, "axi4")
    described = ElementTree.parse(folder / "kernel.xml").find("kernel")
    assert described.get("hwControlProtocol") == protocol
    assert described.get("vlnv") == ":".join(element.text for element in ip_xact(folder)[:4])
    modes = {"_WDATA": {"in": "slave", "out": "master"}, "_TDATA": {"in": "read_only", "out": "write_only"}}
    assert {port.get("name"): (port.get("mode"), int(port.get("dataWidth"))) for port in described.iter("port")} == {
        name[:-6]: (modes[name[-6:]][direction], width)
        for name, (direction, width) in ports.items()
        if name[-6:] in modes
    }
    manifest = json.loads((folder / f"{design}.json").read_text())
    assert [
        (int(arg.get("offset"), 16), int(arg.get("hostSize"), 16) * 8, arg.get("port"))
        for arg in described.iter("arg")
        if arg.get("addressQualifier") != "4"
    ] == [
        (r["offset"], r["bits"], f"m_axi_gmem{r['buffer_location']}" if r["role"] == "pointer" else "s_axi_control")
        for r in manifest["kernels"][0]["registers"]
        if r["role"] != "return"
    ]


def idle_kernel():
    @kernel
    def idle():
        pass

    return idle


@pytest.mark.parametrize(
    ("kernels", "options", "reason"),
    [
        ([move], {"board": "zynq7000"}, None),
        ([move], {"board": "zynq_ultrascale"}, None),
        ([move], {"address_width": 32}, None),
        ([idle_kernel() for _ in range(16)], {}, None),
        ([idle_kernel() for _ in range(17)], {}, "16 control address bits"),
        ([move], {"address_width": 31}, "m_axi_gmem0 has 31"),
        ([vadd], {}, "m_axi_gmem1 has 34"),
        ([move], {"control": "wires"}, "wires"),
        ([bridge], {}, "is Avalon-MM"),
    ],
)
def test_vitis_gets_only_an_ip_that_keeps_its_rules(kernels, options, reason):
    interface = ipgen.build(*kernels, **options)._interface
    files = interface_files(interface)
    assert ("kernel.xml" in files) == ("sdx_kernel" in files["component.xml"]) == (reason is None)
    assert [reason in sentence for sentence in omissions(interface)] == ([True] if reason else [])


def test_the_report_says_why_there_is_no_kernel_xml(built):
    folder, _ = built("plain", "axi4")
    assert "There is no kernel.xml: Vitis needs 64 address bits" in (folder / "report.html").read_text("utf-8")


@each_bus
@each_design
def test_the_instantiation_template_connects_every_port(built, design, bus, tmp_path):
    folder, ports = built(design, bus)
    template = (folder / f"{design}.veo").read_text()
    assert all(f".{name}({name})" in template for name in ports)
    (tmp_path / "user.v").write_text(f"`default_nettype none\nmodule user;\n{template}endmodule\n")
    result = run("iverilog", "-g2005", "-Wportbind", "-tnull", tmp_path / "user.v", folder / f"{design}.v")
    assert result.stderr == ""  # Icarus warns of a wrong width


@each_bus
def test_fusesoc_loads_and_lints_the_core(built, bus, tmp_path):
    folder, _ = built("plain", bus)
    (tmp_path / "fusesoc.conf").write_text(f"[main]\ncache_root = {tmp_path}\n")
    fusesoc = (sys.executable, "-m", "fusesoc.main", "--config", "fusesoc.conf", "--cores-root", folder)
    result = run(*fusesoc, "run", "--target", "lint", "ipgen:ip:plain", cwd=tmp_path)
    assert "verilator -f" in result.stdout


@each_bus
def test_hostile_names_stay_text_in_the_drivers_and_the_manifest(built, bus):
    folder, _ = built("hostile", bus)
    for language, standard in (("c", "c99"), ("c++", "c++11")):
        run(
            "cc",
            "-x",
            language,
            f"-std={standard}",
            "-pedantic",
            "-Wall",
            "-Werror",
            "-fsyntax-only",
            folder / "hostile.h",
        )
    driver = {}
    exec((folder / "hostile_driver.py").read_text("ascii"), driver)
    assert driver["_KERNELS"][0].arguments[0].dtype == RECORD
    manifest = json.loads((folder / "hostile.json").read_text())
    assert (manifest["kernels"][0]["name"], manifest["streams"][0]["name"]) == ("größe", HOSTILE)
    assert np.dtype(manifest["kernels"][0]["arguments"][0]["dtype"]) == RECORD
