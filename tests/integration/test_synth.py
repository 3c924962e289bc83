"""What Yosys infers from the Verilog, and the results that `ipgen synth` keeps."""

import dataclasses

import pytest
from amaranth import Module, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.memory import Memory

import ipgen
from benchmarks import kernels
from ipgen import synth
from ipgen.emit.verilog.convert import convert, ports_of
from ipgen.emit.verilog.elaborate import Port
from ipgen.targets import find_part


class Primitives(wiring.Component):
    """A block RAM, a multiplier and a register with enable and reset, each of which should need next to no LUTs."""

    x: wiring.In(signed(16))
    addresses: wiring.In(18)
    enables: wiring.In(3)
    product: wiring.Out(signed(32))

    def elaborate(self, platform):
        m = Module()
        m.submodules.ram = ram = Memory(shape=signed(16), depth=500, init=[], attrs={"no_rw_check": 1})
        write, read = ram.write_port(), ram.read_port()
        m.d.comb += [write.addr.eq(self.addresses[:9]), write.data.eq(self.x), write.en.eq(self.enables[0])]
        m.d.comb += [read.addr.eq(self.addresses[9:]), read.en.eq(self.enables[1])]
        with m.If(self.enables[2]):
            m.d.sync += self.product.eq(read.data * self.x)
        return m


@pytest.fixture(scope="module")
def verilog():
    design = Primitives()
    return convert(design, "primitives", ports_of(design)).text()


@pytest.fixture(scope="module")
def routed(verilog):
    return synth.synthesize(verilog, "primitives")


def test_ecp5_infers_ram_multiplier_enable_and_reset(routed):
    assert (routed.block_rams, routed.dsps, routed.flip_flops) == (1, 1, 32)
    assert routed.luts <= 4
    assert 50 < routed.mhz < 200
    assert "ram" in routed.critical_path[0]


@pytest.mark.parametrize("family", ["xilinx", "ultrascale", "intel"])
def test_other_families_infer_ram_and_multiplier(verilog, family):
    result = synth.synthesize(verilog, "primitives", family)
    assert (result.block_rams, result.dsps, result.mhz) == (1, 1, None)
    assert result.luts <= 40


def test_an_ecp5_is_routed_at_its_own_size_and_grade(verilog, routed):
    slow = synth.synthesize(verilog, "primitives", part=find_part("lfe5um-25f-6"))
    assert (routed.part, slow.part) == ("Lattice ECP5-85k, speed 8", "Lattice ECP5-um-25k, speed 6")
    assert slow.mhz < 0.9 * routed.mhz


def test_a_wide_lut_ram_of_ultrascale_counts_once():
    assert (
        synth.count_cells({"RAM32M16": 1, "RAM32M": 1, "LUT6": 1, "FDRE": 1}, synth.FAMILIES["ultrascale"].luts) == 13
    )


def test_chained_adders_stay_on_carry_chains():
    m, terms = Module(), [Signal(16) for _ in range(4)]
    total = terms[0]
    for term in terms[1:]:
        previous, total = total, Signal(16, name="total")
        m.d.comb += total.eq(previous + term)
    ports = [*(Port(f"term{k}", True, term) for k, term in enumerate(terms)), Port("sum", False, total)]
    assert synth.synthesize(convert(m, "adders", ports).text(), "adders", route=False).cells == {"CCU2C": 3 * 8}


def test_results_are_kept_for_their_own_verilog_only(tmp_path, verilog, routed):
    assert synth.load(tmp_path, "ip", verilog) == []
    (tmp_path / "ip_synth.json").write_text("[{")
    other_family = dataclasses.replace(routed, family="intel")
    for result in (other_family, routed):
        synth.save(tmp_path, "ip", result)
    assert synth.load(tmp_path, "ip", verilog) == [routed, other_family]
    assert synth.load(tmp_path, "ip", verilog + "\n") == []


def test_a_failure_quotes_the_tool():
    with pytest.raises(ipgen.Error, match=r"(?s)yosys failed.*syntax error"):
        synth.synthesize("module broken(", "broken")


def test_a_whole_ip_stays_small(tmp_path):
    ipgen.build(kernels.times_index, data_width=32).write(tmp_path)
    result = synth.synthesize((tmp_path / "times_index.v").read_text(), "times_index", route=False)
    assert result.luts < 2 * 585  # twice that of benchmarks/by_hand.py
    assert result.block_rams <= 2
    assert result.dsps <= 4
