"""The bench's parts, cycle by cycle. Every rule of every monitor is tripped by signals that are legal until then."""

import re
import subprocess
from pathlib import Path

import pytest

HDL = Path(__file__).parents[2] / "ipgen/runtime/rtl/hdl"
LIBRARY = [HDL / "common.svh", *sorted(HDL.glob("*.sv"))]
X = "'bx"


def idle(names, **values):
    return dict.fromkeys(["reset", *names.split()], 0) | values


REQUEST = "valid id lock addr len prot cache qos region"
AXI_HOST = " ".join(channel + role for channel in ("aw", "ar") for role in REQUEST.split())
AXI_HOST = idle(f"{AXI_HOST} wvalid wlast wdata wstrb bready rready", awsize=2, arsize=2, awburst=1, arburst=1)
AVALON_HOST = idle("read write address writedata", burstcount=1, byteenable=15)
AVALON = AVALON_HOST | idle("waitrequest readdatavalid readdata")
MODULES = {
    "axi-stream": ("ipgen_channel_monitor", "8, 1", idle("valid ready payload")),
    "avalon-st": ("ipgen_channel_monitor", "8, 0", idle("valid ready payload")),
    "tkeep": ("ipgen_tkeep_monitor", "6, 2", idle("last", valid=1, ready=1, tkeep=0b111111)),
    "empty": ("ipgen_empty_monitor", "6, 2", idle("last empty", valid=1, ready=1)),
    "axi": (
        "ipgen_axi_monitor",
        "32, 64, 16",
        AXI_HOST | idle("bvalid bid bresp rvalid rid rresp rlast rdata", awready=1, wready=1, arready=1),
    ),
    "axi-lite": (
        "ipgen_axi_lite_monitor",
        "12",
        idle(
            "awvalid wvalid bvalid arvalid rvalid awaddr araddr wdata rdata wstrb bresp rresp",
            **dict.fromkeys(["awready", "wready", "bready", "arready", "rready"], 1),
        ),
    ),
    "avalon": ("ipgen_avalon_monitor", "32, 64, 16, 0, 4", AVALON),
    "avalon-allowance": ("ipgen_avalon_monitor", "32, 64, 16, 2, 4", AVALON),
    "avalon-host": ("ipgen_avalon_monitor", "32, 64, 16, 0, 4, 1", AVALON),
    "axi-memory": ("ipgen_axi_memory", "32, 64, 16, 1", AXI_HOST | {"in_use": 0}),
    "avalon-memory": ("ipgen_avalon_memory", "32, 64, 16, 1", AVALON_HOST | {"in_use": 0}),
    "avalon-ack": ("ipgen_avalon_memory", "32, 64, 16, 1, 0, 0, 1", AVALON_HOST | {"in_use": 0}),
    "wires": ("ipgen_caller", "8", idle("ready done bus_error result")),
}

# The module, the message, and for each cycle the signals that are not idle.
RULES = [
    ("axi-stream", "valid is not low in reset", [dict(reset=1), dict(reset=1, valid=1)]),
    ("axi-stream", "valid is not low in reset", [dict(reset=1), dict(valid=1)]),
    ("axi-stream", "valid is unknown", [dict(valid=X)]),
    ("axi-stream", "ready is unknown", [dict(ready=X)]),
    ("axi-stream", "the payload has unknown bits", [dict(payload=X), dict(valid=1, ready=1, payload=X)]),
    ("axi-stream", "valid fell before ready", [dict(valid=1, ready=1), {}, dict(valid=1), {}]),
    ("axi-stream", "the payload changed before ready", [dict(valid=1), dict(valid=1, ready=1, payload=1)]),
    ("avalon-st", "valid is unknown", [dict(valid=1), dict(valid=1, payload=1), {}, dict(valid=X)]),
    ("avalon-st", "the payload has unknown bits", [dict(valid=1, payload=X)]),
    ("tkeep", "TKEEP keeps no byte", [dict(valid=0, tkeep=0), dict(last=1, tkeep=0)]),
    ("tkeep", "TKEEP has a gap", [dict(last=1, tkeep=0b001111), dict(last=1, tkeep=0b110011)]),
    ("tkeep", "TKEEP has a gap", [dict(last=1, tkeep=0b111100)]),
    ("tkeep", "TKEEP keeps part of an element", [dict(last=1, tkeep=0b11), dict(last=1, tkeep=0b111)]),
    ("tkeep", "TKEEP is short before TLAST", [{}, dict(tkeep=0b11)]),
    ("empty", "empty leaves no byte", [dict(last=1, empty=4), dict(last=1, empty=6)]),
    ("empty", "empty leaves part of an element", [dict(last=1, empty=1)]),
    ("empty", "empty is not 0 before endofpacket", [dict(valid=0, empty=2), dict(empty=2)]),
    ("axi", "valid fell before ready", [dict(arvalid=1, arready=0), {}]),
    ("axi", "the payload changed before ready", [dict(awvalid=1, awready=0), dict(awvalid=1, awaddr=4)]),
    ("axi", "the payload changed before ready", [dict(wvalid=1, wready=0), dict(wvalid=1, wstrb=1)]),
    ("axi", "the burst is not INCR", [dict(arvalid=1, arburst=2)]),
    ("axi", "the size is not the width of the bus", [dict(awvalid=1, awsize=1)]),
    ("axi", "the address is not aligned", [dict(arvalid=1, araddr=2)]),
    ("axi", "the burst is longer than max_burst", [dict(arvalid=1, arlen=15), dict(arvalid=1, arlen=16)]),
    (
        "axi",
        "the burst crosses a 4 KiB boundary",
        [dict(arvalid=1, araddr=4088, arlen=1), dict(arvalid=1, araddr=4088, arlen=2)],
    ),
    ("axi", "WLAST does not match AWLEN", [dict(awvalid=1, awlen=1), dict(wvalid=1, wlast=1)]),
    ("axi", "WLAST does not match AWLEN", [dict(wvalid=1), dict(wvalid=1, wlast=1), dict(awvalid=1)]),
    ("axi", "WLAST is missing", [dict(awvalid=1, awlen=1), dict(wvalid=1), dict(wvalid=1)]),
    ("axi-lite", "a write response came before its address and data", [dict(awvalid=1), dict(bvalid=1)]),
    ("axi-lite", "read data came before its address", [dict(arvalid=1), dict(rvalid=1), dict(rvalid=1)]),
    ("axi-lite", "the response is not OKAY", [dict(awvalid=1, wvalid=1), dict(bvalid=1, bresp=2)]),
    ("axi-lite", "valid fell before ready", [dict(arvalid=1), dict(rvalid=1, rready=0), {}]),
    ("axi-lite", "ready is high in reset", [dict(reset=1, awready=0, wready=0, arready=0), dict(reset=1, wready=0)]),
    (
        "avalon-host",
        "a write's byte enables are not one run",
        [dict(write=1, byteenable=enables) for enables in (0b0001, 0b0110, 0b1110, 0b1111, 0b1101)],
    ),
    ("avalon-host", "a write's byte enables are not one run", [dict(write=1, byteenable=0)]),
    ("avalon-host", "a write burst has a partial word", [dict(write=1, burstcount=2, byteenable=0b1100)]),
    ("avalon-host", "a write burst has a partial word", [dict(write=1, burstcount=2), dict(write=1, byteenable=3)]),
    ("avalon", "read or write is not low in reset", [dict(reset=1), dict(reset=1, write=1)]),
    ("avalon", "read, write, waitrequest or readdatavalid is unknown", [dict(waitrequest=X)]),
    ("avalon", "the command changed under waitrequest", [dict(read=1, waitrequest=1), {}]),
    ("avalon", "the command changed under waitrequest", [dict(write=1, waitrequest=1), dict(write=1, writedata=1)]),
    ("avalon", "readdatavalid came without a read", [dict(read=1), dict(readdatavalid=1), dict(readdatavalid=1)]),
    ("avalon", "readdata has unknown bits", [dict(read=1), dict(readdatavalid=1, readdata=X)]),
    ("avalon", "byteenable or writedata has unknown bits", [dict(read=1, writedata=X), dict(write=1, writedata=X)]),
    ("avalon", "read and write are both high", [dict(read=1, write=1)]),
    ("avalon", "a read came inside a write burst", [dict(write=1, burstcount=2), {}, dict(read=1)]),
    ("avalon", "a read does not enable every byte", [dict(read=1, byteenable=3)]),
    ("avalon", "address or burstcount has unknown bits", [dict(read=1, address=X)]),
    ("avalon", "the address is not aligned", [dict(write=1, address=2)]),
    ("avalon", "burstcount is 0 or above max_burst", [dict(read=1, burstcount=0)]),
    ("avalon", "burstcount is 0 or above max_burst", [dict(read=1, burstcount=16), dict(read=1, burstcount=17)]),
    (
        "avalon-allowance",
        "more commands than waitrequest_allowance came under waitrequest",
        [*2 * [dict(read=1, waitrequest=1)], {}, *3 * [dict(read=1, waitrequest=1)]],
    ),
    (
        "axi-memory",
        "a transfer is outstanding while no kernel that uses the port is running",
        [dict(in_use=1, awvalid=1), dict(in_use=1, awvalid=1), dict(in_use=1, wvalid=1, wlast=1), {}],
    ),
    ("avalon-memory", "a transfer is outstanding while no kernel that uses the port is running", [dict(read=1)]),
    ("wires", "the handshake or the result is unknown", [dict(result=X), dict(done=1, result=X)]),
]


def simulate(folder, module, cycles, setup="", shown=""):
    """The output, with the statement `shown` run before each edge of the clock."""
    name, parameters, resting = MODULES[module]
    steps = "\n".join(
        " ".join(f"{signal} = {value};" for signal, value in (resting | cycle).items())
        + f' cycle = {number}; $display("cycle {number}"); #1 {shown}; clk = 1; #1 clk = 0;'
        for number, cycle in enumerate(cycles)
    )
    (folder / "top.sv").write_text(f"""
        module ipgen_bench;
          reg clk = 0, faulted = 0;
          reg [63:0] cycle = 0, moved_at, {", ".join(resting)};
          integer file;
          {name} #("port", {parameters}) watched (.clk, {", ".join(f".{signal}({signal})" for signal in resting)});
          initial begin #1 {setup} {steps} end
        endmodule
    """)
    build = ["iverilog", "-g2012", "-s", "ipgen_bench", "-o", "top.vvp", *LIBRARY, "top.sv"]
    subprocess.run(build, cwd=folder, check=True, capture_output=True)
    return subprocess.run(["vvp", "top.vvp"], cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(("module", "message", "cycles"), RULES, ids=[f"{rule[0]}: {rule[1]}" for rule in RULES])
def test_rule_trips_in_the_cycle_that_breaks_it(tmp_path, module, message, cycles):
    faults = re.findall(r"cycle (\d+)\nfault: protocol .*?: (.*)", simulate(tmp_path, module, cycles))
    assert faults == [(str(len(cycles) - 1), message)]


def test_every_rule_is_tripped_by_a_test():
    stated = {rule for file in LIBRARY[1:] for rule in re.findall(r'`NEVER\(.*, "(.*)"\)', file.read_text())}
    assert stated == {message for _, message, _ in RULES}


def memory(module, folder, cycles, shown, setup=""):
    """A memory of latency 4 whose first word holds 7. Returns what `shown` displays after "saw"."""
    (folder / "memory").write_bytes(bytes([7, 0, 0, 0]))
    setup += 'file = $fopen("memory", "r+b"); watched.latency = 4; watched.write_latency = 4;'
    window = dict(first=0, last=3, to_store=0, writable=1)
    setup += "".join(f"watched.space.{name}[0] = {value};" for name, value in window.items())
    resting = dict(in_use=1, rready=1, bready=1) if module == "axi-memory" else dict(in_use=1)
    cycles = [resting | cycle for cycle in [{}, *cycles]]
    output = simulate(folder, module, cycles, setup, shown)
    assert "fault" not in output
    return re.findall("saw (.*)", output)


ADDRESS, DATA, READ = dict(awvalid=1), dict(wvalid=1, wlast=1, wstrb=15, wdata=9), dict(arvalid=1)
SHOW_ANSWERS = 'if (watched.bvalid) $display("saw B %0d", cycle);'
SHOW_ANSWERS += 'if (watched.rvalid) $display("saw R %0d: %0d", cycle, watched.rdata)'


def test_an_axi_write_lands_only_with_its_response(tmp_path):
    seen = memory("axi-memory", tmp_path, [ADDRESS | DATA, {}, READ, READ, READ, *5 * [{}]], SHOW_ANSWERS)
    assert seen == ["B 5", "R 7: 7", "R 8: 7", "R 9: 9"]


@pytest.mark.parametrize(
    ("order", "cycles"),
    [
        ("address_first", [DATA, DATA, ADDRESS | DATA, DATA]),
        ("data_first", [ADDRESS, ADDRESS, ADDRESS | DATA, ADDRESS]),
    ],
)
def test_an_axi_memory_can_insist_on_an_order(tmp_path, order, cycles):
    assert memory("axi-memory", tmp_path, [*cycles, *5 * [{}]], SHOW_ANSWERS, f"watched.{order} = 1;") == ["B 8"]


def test_an_acknowledged_avalon_write_lands_only_with_its_acknowledgement(tmp_path):
    shown = 'if (watched.writeack) $display("saw ack %0d", cycle);'
    shown += 'if (watched.readdatavalid) $display("saw R %0d: %0d", cycle, watched.readdata)'
    cycles = [dict(write=1, writedata=9), {}, *3 * [dict(read=1)], *5 * [{}]]
    assert memory("avalon-ack", tmp_path, cycles, shown) == ["ack 5", "R 7: 7", "R 8: 7", "R 9: 9"]
