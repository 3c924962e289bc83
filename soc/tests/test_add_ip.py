"""What `add_ip` gives firmware, and what it refuses. Nothing here is simulated."""

import json
import subprocess
import sys
from typing import Annotated

import pytest
from litex.soc.integration.soc import SoCRegion

import ipgen
from ipgen import Array, CompileError, CompileWarning, Memory, Pipe, i32, kernel, u16, u32
from ipgen.litex import add_ip
from soc.simulated import SimulatedSoC

pixels = Pipe(u16, packets=True)


@kernel
def clear(a: Array[i32]):
    a[:] = 0


@kernel
def control(n: u16):
    pixels.write(n, first=True, last=True)


@pytest.fixture(scope="module")
def ip():
    return ipgen.build(clear)


@pytest.fixture
def manifest(ip, tmp_path):
    ip.write(tmp_path)
    return tmp_path / "clear.json"


def bare(**options):
    return SimulatedSoC(**{"cpu": False, "dram": None, "integrated_main_ram_size": 0x1000} | options)


def contents(soc):
    ports = len(soc.sdram.crossbar.masters) if hasattr(soc, "sdram") else 0
    return [*soc._submodules, *soc.bus.regions, *soc.bus.masters, *soc.irq.locs, ports]


def refuses(soc, ip, message, **options):
    before = contents(soc)
    with pytest.raises(CompileError, match=message) as refusal:
        add_ip(soc, ip, **options)
    assert "\nhelp: " in str(refusal.value)
    assert contents(soc) == before


def test_firmware_gets_an_uncached_region_and_an_interrupt(ip, tmp_path):
    soc = bare(cpu=True)
    soc.platform.output_dir = tmp_path
    soc.mem_map = soc.mem_map | {"placed_control": 0x9000_0000}
    soc.irq.add("placed", 9)
    for name in ("clear", "placed", "third"):
        add_ip(soc, ip, name=name)
    soc.finalize()
    regions = [soc.bus.regions[f"{name}_control"] for name in ("clear", "placed", "third")]
    assert [(region.origin, region.size, region.cached) for region in regions] == [
        (origin, 0x1000, False) for origin in (0x8000_0000, 0x9000_0000, 0x8000_1000)
    ]
    assert [soc.constants[f"{name}_INTERRUPT"] for name in ("CLEAR", "PLACED", "THIRD")] == [2, 9, 3]
    assert (tmp_path / "ip/clear/clear.h").exists()
    assert [path for path, *_ in soc.platform.sources].count(str(tmp_path / "ip/clear/clear.v")) == 1


def test_each_memory_gets_a_dram_port_with_room_for_a_burst():
    @kernel
    def copy(a: Array[i32], b: Annotated[Array[i32], Memory(3, max_burst=128)]):
        b[:] = a

    soc = SimulatedSoC(cpu=False)
    core = add_ip(soc, ipgen.build(copy))
    assert len(soc.sdram.crossbar.masters) == 3 and not soc.bus.masters
    assert [port.front_end.bursts.write.w_buffer.depth for port in (core.gmem0, core.gmem3)] == [32, 128]


def test_a_port_narrower_than_the_controller_is_refused(ip):
    soc = SimulatedSoC(cpu=False, dram="MT41K64M16", clock_mhz=100)
    refuses(soc, ip, r"(?s)has 64 bits.*hangs.*data_width=128.*memory=\"bus\"")
    add_ip(soc, ip, memory="bus")
    assert list(soc.bus.masters) == ["clear_gmem0"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"address_width": 24}, "reaches 0x0 to 0xffffff, and the SoC's RAM is at 0x40000000"),
        ({"board": "zynq7000"}, "reaches 0x0 to 0x3fffffff"),
        ({"board": "pcie_card", "bus": "avalon"}, "waitrequest_allowance"),
    ],
)
def test_a_port_for_another_system_is_refused(options, message):
    refuses(bare(), ipgen.build(clear, **options), message)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"memory": "dram"}, "has no DRAM"),
        ({"memory": "sram"}, "unknown"),
        ({"name": "a b"}, "not an identifier"),
        ({"name": "ctrl"}, "already has something named 'ctrl'"),
        ({"name": "MAIN_RAM"}, "already has something named"),
    ],
)
def test_bad_options_are_refused(ip, options, message):
    refuses(bare(), ip, message, **options)


def test_a_soc_that_cannot_take_the_registers_is_refused(ip):
    refuses(bare(bus_data_width=64), ip, "bus has 64 bits")
    refuses(bare(cpu=True, irq_n_irqs=2), ip, "interrupts are taken")
    soc = bare()
    soc.bus.add_region("other", SoCRegion(0x9000_0000, 0x100, cached=False))
    soc.mem_map = soc.mem_map | {"clear_control": 0x9000_0000}
    refuses(soc, ip, "no place for the 0x1000 bytes")
    soc.finalize()
    refuses(soc, ip, "built already")


def test_names_that_would_clash_are_refused(ip):
    soc = bare()
    add_ip(soc, ip)
    refuses(soc, ip, "already has something named 'clear'")
    refuses(soc, ipgen.build(clear, data_width=32), "another Verilog module named 'clear'", name="other")
    refuses(soc, ipgen.build(clear, control, name="both"), "BOTH_CONTROL_BASE")


def test_two_modules_of_the_users_with_one_name_are_refused(tmp_path):
    def ip_with(name, logic):
        file = tmp_path / f"{name}.v"
        file.write_text(f"module mix(input clk, enable, input [31:0] x, output [31:0] result); {logic} endmodule")

        @ipgen.extern(file, latency=0)
        def mix(x: u32) -> u32:
            return x

        @kernel
        def call(x: u32) -> u32:
            return mix(x)

        return ipgen.build(call, name=name)

    soc = bare()
    add_ip(soc, ip_with("one", "assign result = x;"))
    refuses(soc, ip_with("two", "assign result = ~~x;"), "(?s)module named 'mix'.*rename")


def test_a_faster_soc_gives_a_warning(ip):
    with pytest.warns(CompileWarning, match="clock_mhz=125"):
        add_ip(bare(clock_mhz=125), ip)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:100], "is not an IP's manifest"),
        (lambda text: "[]", "is not an IP's manifest"),
        (lambda text: text.replace('"memories"', '"memory"'), "lacks 'memories'"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "has format 2"),
        (lambda text: text.replace('"top": "clear"', '"top": "a(); b"'), "is no Verilog name"),
        (lambda text: text.replace('"clear.v"', '"gone.v"'), "cannot read .*gone.v"),
    ],
)
def test_a_damaged_manifest_is_refused(manifest, damage, message):
    manifest.write_text(damage(manifest.read_text()))
    refuses(bare(), manifest, message)


def test_what_is_no_ip_or_no_soc_is_refused(ip, tmp_path):
    refuses(bare(), clear, "'clear' is not an IP")
    refuses(bare(), tmp_path, "cannot read")
    with pytest.raises(CompileError, match="is not a LiteX SoC"):
        add_ip(ip, bare())


def test_a_packet_stream_of_the_first_release_has_no_empty(tmp_path):
    ipgen.build(control, bus="avalon").write(tmp_path)
    content = json.loads((tmp_path / "control.json").read_text())
    content["ports"].remove({"name": "pixels_empty", "direction": "out", "width": 1})
    (tmp_path / "control.json").write_text(json.dumps(content))
    core = add_ip(bare(), str(tmp_path / "control.json"))
    assert core.streams["pixels"].description.payload_layout == [("data", 16)]
    assert core.pins == {}


def test_without_litex_the_error_names_the_extra():
    program = "import sys; sys.modules['litedram'] = None; import ipgen.litex"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "pip install 'ipgen-hls[litex]'" in result.stderr
