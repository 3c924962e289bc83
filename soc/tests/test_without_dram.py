"""A SoC with an AXI-Lite bus and on-chip RAM: bus masters, manifests, streams, wires and the user's own Verilog."""

import math
from pathlib import Path

import numpy as np
import pytest
from litex.soc.interconnect.csr import CSRStatus, CSRStorage
from migen import If

import ipgen
from ipgen import Array, Memory, Pipe, Register, kernel, u8, u16, u32, u64
from ipgen.litex import add_ip
from soc.simulated import SimulatedSoC
from soc.tests.churning import check_churn, churn_in
from soc.tests.host import running

pytestmark = [pytest.mark.xdist_group("without_dram"), pytest.mark.filterwarnings("ignore:overflow")]

sent, relayed = (Pipe(u16, lanes=3, packets=True, user=bool, dest=u8, id=u8, error=u8, name=name) for name in "ab")
bias = Register(u16)


@kernel
def send(data: Array[u16], route: u32):
    for start in range(0, len(data), 3):
        count = min(len(data) - start, 3)
        beat = (data[start], data[start + 1], data[start + 2])
        sent.write(beat, count=count, last=start + 3 >= len(data), user=start == 3, dest=u8(route), id=9, error=start)


@kernel(autorun=True)
def relay():
    while True:
        data, count, first, last, user, dest, source, error = sent.read()
        data[0] += u16(first) * 1000
        relayed.write(data, count=count, first=first, last=last, user=user, dest=dest, id=source, error=error)


@kernel
def receive(log: Array[u16]) -> u32:
    at = u32(0)
    while True:
        data, count, first, last, user, dest, source, error = relayed.read()
        for value in (data[0], data[1], data[2], u16(count), u16(first), u16(user), u16(dest), u16(source), u16(error)):
            log[at] = value
            at += 1
        if last:
            return at


@ipgen.extern(Path(__file__).with_name("gray.v"), latency=1)
def gray(x: u32) -> u32:
    return x ^ x >> 1


@kernel
def encode(x: u32, y: u32) -> u64:
    return u64(gray(x)) << 32 | gray(y)


@kernel
def gcd(a: u16, b: u16) -> u16:
    while b:
        a, b = b, a % b
    return a + bias.value


def add_gcd(soc):
    pins = add_ip(soc, ipgen.build(gcd, control="wires")).pins
    soc.operands, soc.divisor = CSRStorage(32, name="operands"), CSRStatus(16, name="divisor")
    soc.comb += [pins["arg_a"].eq(soc.operands.storage[:16]), pins["arg_b"].eq(soc.operands.storage[16:])]
    soc.comb += pins["bias"].eq(100)
    soc.sync += If(soc.operands.re, pins["ap_start"].eq(1))
    soc.sync += If(pins["ap_done"], pins["ap_start"].eq(0), soc.divisor.status.eq(pins["ap_return"]))


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("without dram")
    soc = SimulatedSoC(cpu=False, bridge=True, dram=None, integrated_main_ram_size=0x4000, bus_standard="axi-lite")
    ipgen.build(churn_in(Memory(0))).write(folder / "written")
    add_ip(soc, folder / "written/churn.json")

    sender, receiver = (add_ip(soc, ipgen.build(end, data_width=32)) for end in (send, receive))
    middle = add_ip(soc, ipgen.build(relay, bus="avalon", control="wires"))
    soc.comb += [sender.streams["a"].connect(middle.streams["a"]), middle.streams["b"].connect(receiver.streams["b"])]

    encoder = ipgen.build(encode)
    add_ip(soc, encoder)
    add_ip(soc, encoder, name="second_encode")
    add_ip(soc, ipgen.build(encode, name="avalon_encode", bus="avalon"))
    add_gcd(soc)
    with running(soc, folder) as host:
        yield host


def test_a_written_ip_is_a_master_of_the_bus(host):
    check_churn(host, "churn", seed=1)


@pytest.mark.parametrize("length", [1, 3, 8, 10])
def test_a_packet_goes_from_axi_to_avalon_and_back(host, length):
    data, log = np.arange(1, 13, dtype=u16), host.ram + 1024
    host.store(host.ram, data)
    host.call("receive", log=(log, 0))
    host.call("send", data=(host.ram, length), route=200 + length)
    host.wait("send")
    host.wait("receive")
    expected = []
    for start in range(0, length, 3):
        lanes = [*data[start : min(start + 3, length)].tolist(), 0, 0][:3]
        lanes[0] += 1000 * (start == 0)
        expected += [*lanes, min(length - start, 3), start == 0, start == 3, 200 + length, 9, start]
    assert host.result("receive") == len(expected)
    assert host.load(log, 80).view(u16)[: len(expected)].tolist() == expected


def test_ips_share_their_verilog_and_not_their_state(host):
    arguments = {"encode": (5, 0xDEADBEEF), "second_encode": (77, 1), "avalon_encode": (0x80000001, 1234)}
    for name, (x, y) in arguments.items():
        host.call(name, x=x, y=y)
        host.wait(name)
    for name, (x, y) in arguments.items():
        assert host.result(name) == (x ^ x >> 1) << 32 | y ^ y >> 1


def test_wires_are_the_users_to_connect(host):
    host.regs.main_operands.write(1071 << 16 | 462)
    assert host.until(host.regs.main_divisor.read) == math.gcd(1071, 462) + 100
