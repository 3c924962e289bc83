"""Each mechanism of the DRAM and PCIe models by itself, to the cycle."""

import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from ipgen.board.timing import Dram, Pcie
from ipgen.runtime.rtl.timing import costs, longest_wait, timing_settings

HDL = Path(__file__).parents[2] / "ipgen/runtime/rtl/hdl"
LATENCY = 50
READ, WRITE = False, True

# At 100 MHz, 10 ns is a cycle. A row has 32 words, and a packet 32.
DRAM = Dram(
    banks=4, row_bytes=128, t_rp=30, t_rcd=20, t_ras=0, t_wr=0, t_rfc=70, t_refi=1e6, read_to_write=4, write_to_read=6
)
SERIAL = replace(DRAM, serial=True, queue_words=9, queue_bursts=1)
NEXT_BANK, NEXT_ROW = 128, 512
LINK = Pcie(megabytes_per_second=400, payload_bytes=128, request_bytes=256, tags=64, header_bytes=12)


@pytest.fixture
def serve(tmp_path):
    """Takes bursts of 32-bit words as (cycle, way, address, beats).

    Gives the cycle of each one's last word, less the latency; the costs; and the first cycle with room for a read.
    """

    def serve(timing, *bursts, clock_mhz=100):
        steps = [f"timing.{name} = {int(value)};" for name, value in timing_settings(timing, 4, clock_mhz).items()]
        for cycle, writes, address, beats in bursts:
            steps.append(f"cycle = {cycle};")
            if writes:
                steps.append(f"timing.begin_write({address}, {beats}); timing.end_write({LATENCY}, due);")
            else:
                words = f"{address} + 4 * n, n == 0, n == {beats - 1}, {LATENCY}, due"
                steps.append(f"for (int n = 0; n < {beats}; n++) timing.read({words});")
            steps.append(f'$display("%0d", due - {LATENCY});')
        counters = []
        costs(timing, lambda paths: counters.extend(paths) or [0, 0])
        steps += [f'$display("%0d", {path});' for path in counters]
        (tmp_path / "top.sv").write_text(f"""
            module ipgen_bench;
              reg [63:0] cycle, due;
              reg room = 0, other;
              ipgen_timing #("{timing.tag}", 4) timing ();
              initial begin
                #1 {" ".join(steps)}
                while (!room) begin timing.look_for_room(room, other); cycle++; end
                $display("%0d", cycle);
              end
            endmodule
        """)
        library = [HDL / name for name in ("common.svh", "dram.sv", "pcie.sv", "timing.sv")]
        subprocess.run(["iverilog", "-g2012", "-s", "ipgen_bench", *library, "top.sv"], cwd=tmp_path, check=True)
        *shown, room = map(int, subprocess.check_output(["vvp", "a.out"], cwd=tmp_path).split())
        values = dict(zip(counters, shown[len(bursts) :], strict=True))
        lost = costs(timing, lambda paths: [values[path] for path in paths])
        return shown[: len(bursts)], {cost.cause: (cost.count, cost.cycles) for cost in lost}, room

    return serve


def test_a_row_is_opened_once_and_closed_for_another_of_its_bank(serve):
    places = 0, 4, NEXT_BANK, 8, NEXT_ROW
    ends, lost, _ = serve(DRAM, *((100 * k, READ, address, 1) for k, address in enumerate(places, 1)))
    assert ends == [100 + 2, 200, 300 + 2, 400, 500 + 3 + 2]
    assert lost["row misses"] == (3, 9)


def test_a_row_stays_open_for_t_ras_and_for_a_writes_recovery(serve):
    assert serve(replace(DRAM, t_ras=200), (100, READ, 0, 1), (101, READ, NEXT_ROW, 1))[0] == [102, 100 + 20 + 3 + 2]
    ends, _, _ = serve(replace(DRAM, t_wr=100, cwl=3), (100, WRITE, 0, 1), (101, WRITE, NEXT_ROW, 1))
    assert ends == [102, 103 + 3 + 10 + 3 + 2]


def test_reads_and_writes_share_one_bus_and_pay_to_turn_it(serve):
    ends, lost, _ = serve(DRAM, (100, READ, 0, 8), (100, WRITE, 32, 8), (100, WRITE, 64, 8), (100, READ, 96, 8))
    assert ends == [109, 109 + 4 + 8, 121 + 8, 129 + 6 + 8]
    assert lost["turnarounds"] == (2, 10)


def test_another_banks_row_opens_meanwhile_unless_the_controller_is_serial(serve):
    bursts = (100, READ, 0, 16), (100, READ, NEXT_BANK, 16)
    first, second = serve(DRAM, *bursts)[0]
    assert second - first == 16
    (first, second), lost, _ = serve(SERIAL, *bursts)
    assert second - first == 16 + 3 + 1 + 2
    assert lost["changes of bank"] == (1, 3)


def test_a_refresh_holds_the_bus_and_closes_the_rows(serve):
    dram = replace(DRAM, t_refi=10_000)
    ends, lost, _ = serve(dram, (100, READ, 0, 1), (900, READ, 0, 1), (997, READ, 0, 1), (5500, READ, 0, 1))
    assert ends == [102, 900, 997 + 3 + 7 + 2, 5500 + 2]
    assert lost["refreshes"] == (1, 10)


def test_times_follow_the_clocks_of_the_controller_and_the_ip(serve):
    burst = 100, READ, 0, 32
    assert serve(replace(DRAM, word_cycles=2), burst)[0] == [100 + 2 + 2 * 31]
    assert serve(DRAM, burst, clock_mhz=200)[0] == [100 + 4 + 31]
    assert serve(replace(DRAM, mhz=400), burst)[0] == [100 + 2 + 31 // 4]
    assert serve(replace(DRAM, mhz=100), burst, clock_mhz=200)[0] == [100 + 4 + 2 * 31]


def test_a_port_has_room_again_when_the_controller_has_taken_enough(serve):
    bursts = [(100, READ, 0, 32), (100, READ, 0, 32)]
    assert serve(replace(DRAM, queue_bursts=3), *bursts)[2] == 101
    assert serve(replace(DRAM, queue_bursts=2), *bursts)[2] == 100 + 32
    assert serve(replace(DRAM, queue_bursts=1), *bursts)[2] == 100 + 64
    assert serve(replace(DRAM, queue_bursts=1, queue_words=1), *bursts)[2] > 100 + 3 * 63


def test_every_packet_has_a_header(serve):
    """A word takes a cycle of this link, and a header three."""
    assert serve(LINK, (100, WRITE, 0, 64))[0] == [100 + 64 + 2 * 3]
    assert serve(LINK, (100, WRITE, 124, 2))[0] == [100 + 2 + 2 * 3]
    ends, lost, _ = serve(LINK, (100, READ, 0, 128))
    assert ends == [100 + 3 + 128 + 4 * 3]
    assert lost["packet headers"] == (2 + 4, 18)


def test_a_link_carries_reads_and_writes_at_once(serve):
    assert serve(LINK, (100, READ, 0, 32), (100, WRITE, 0, 32))[0] == [100 + 3 + 35, 100 + 3 + 35]


def test_a_read_waits_for_a_tag_and_a_write_passes_it(serve):
    bursts = [(100, READ, 4096 * k, 1) for k in range(3)] + [(100, WRITE, 0, 1)]
    assert serve(LINK, *bursts)[0] == [107, 111, 115, 113]
    ends, lost, _ = serve(replace(LINK, tags=2), *bursts)
    assert ends == [107, 111, 107 + LATENCY + 4, 113]
    assert lost["waits for a tag"] == (1, 107 + LATENCY - 109)


@pytest.mark.parametrize("timing", [replace(SERIAL, t_ras=90, t_wr=50, t_refi=400), replace(LINK, tags=1)])
def test_the_watchdogs_bound_covers_the_worst_order(serve, timing):
    ends, _, _ = serve(timing, *((100, k % 2, NEXT_ROW * k, 1) for k in range(40)))
    assert max(ends) - 100 <= longest_wait(timing, 4, 40, LATENCY, 100)
