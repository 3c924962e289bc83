"""Every kind of memory port, on one DDR3 controller of 128 bits."""

from functools import reduce
from operator import or_

import numpy as np
import pytest
from litex.soc.interconnect.csr import CSRStatus
from migen import If

import ipgen
from ipgen import Memory, u8
from ipgen.litex import add_ip
from soc.simulated import SimulatedSoC
from soc.tests.churning import check_churn, churn_in
from soc.tests.host import BUS_ERROR, running

pytestmark = [pytest.mark.xdist_group("dram"), pytest.mark.filterwarnings("ignore:overflow")]

# The target's memory, the options of `build`, and the option of `add_ip`.
IPS = {
    "axi": (Memory(1), {"data_width": 128}, None),
    "wide_axi": (Memory(0), {"data_width": 256, "address_width": 32, "max_burst": 128}, None),
    "avalon": (Memory(0), {"bus": "avalon", "data_width": 128}, None),
    "acknowledged": (Memory(1, write_ack=True, data_width=256), {"bus": "avalon", "data_width": 128}, "dram"),
    "narrow_on_bus": (Memory(0), {"bus": "avalon", "data_width": 32, "address_width": 32}, "bus"),
}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    soc = SimulatedSoC(cpu=False, bridge=True, dram="MT41K64M16", l2_size=0, clock_mhz=100)
    interrupts = [
        add_ip(soc, ipgen.build(churn_in(target), name=name, **options), memory=memory).interrupt
        for name, (target, options, memory) in IPS.items()
    ]
    soc.interrupts = CSRStatus(len(IPS), name="interrupts")
    soc.comb += [soc.interrupts.status[k].eq(line) for k, line in enumerate(interrupts)]
    soc.late_writes = CSRStatus(32, name="late_writes")
    writes = reduce(or_, [~phase.cs_n & phase.ras_n & ~phase.cas_n & ~phase.we_n for phase in soc.sdrphy.dfi.phases])
    soc.sync += If(writes & (soc.interrupts.status != 0), soc.late_writes.status.eq(soc.late_writes.status + 1))
    with running(soc, tmp_path_factory.mktemp("dram")) as host:
        yield host


@pytest.mark.parametrize("name", IPS)
def test_reads_follow_writes_and_neighbouring_bytes_stay(host, name):
    check_churn(host, name, seed=len(name))


@pytest.mark.parametrize("name", IPS)
def test_the_interrupt_follows_the_last_write_to_the_dram(host, name):
    before = host.regs.main_late_writes.read()
    host.call(name, source=(host.ram, 2048), target=(host.ram + 2048, 2048))
    assert host.until(host.regs.main_interrupts.read) == 1 << list(IPS).index(name)
    host.wait(name)
    assert (host.regs.main_interrupts.read(), host.regs.main_late_writes.read()) == (0, before)


def test_all_run_at_once(host):
    memory = np.random.default_rng(0).integers(0, 256, 6000, u8)
    host.store(host.ram, memory)
    for k, name in enumerate(IPS, 1):  # neighbours share a word
        host.call(name, source=(host.ram, 999), target=(host.ram + 999 * k, 999))
    for k, name in enumerate(IPS, 1):
        host.wait(name)
        churn_in(Memory(0))(memory[:999], memory[999 * k :][:999])
    np.testing.assert_array_equal(host.load(host.ram, 6000), memory)


@pytest.mark.parametrize("name", ["axi", "wide_axi", "avalon"])
@pytest.mark.parametrize("offset", [-0x4000_0000, 0x800_0000], ids=["below", "above"])
def test_a_write_outside_the_dram_changes_nothing(host, name, offset):
    memory = np.arange(512).astype(u8)
    host.store(host.ram, memory)
    host.call(name, source=(host.ram + 256, 100), target=(host.ram + offset, 100))
    assert bool(host.wait(name) & BUS_ERROR) == ("axi" in name)
    np.testing.assert_array_equal(host.load(host.ram, 512), memory)
    host.call(name, source=(host.ram + 256, 100), target=(host.ram, 100))
    assert not host.wait(name) & BUS_ERROR


def test_a_read_beyond_32_bits_is_a_bus_error(host):
    host.call("axi", source=(host.ram + 2**32, 100), target=(host.ram, 100))
    assert host.wait("axi") & BUS_ERROR
