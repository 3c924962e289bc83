"""A port for each bank of a board's memory: interleaved, or with arguments pinned."""

import json
import re
from typing import Annotated

import numpy as np
import pytest

import ipgen
from ipgen import Array, BoardError, CompileError, CompileWarning, Memory, i32, kernel, u8, unroll
from tests.compiler.snippets import kernel_of

FIRST, SECOND = Annotated[Array[i32], Memory(1, bank=0)], Annotated[Array[i32], Memory(2, bank=1)]
DRAM = '<dram banks="4" row_bytes="1024" read_to_write="2" write_to_read="4" '
DRAM += 't_rp="20" t_rcd="20" t_ras="44" t_wr="15" t_rfc="66" t_refi="7812.5"/>'


def spec(folder, sizes=(0x10000, 0x10000), stripe="64", bank="", memory="", base=0x3000):
    addresses = np.cumsum([base, *sizes])
    banks = "".join(
        f'<interface width="32" maxburst="8" latency="10" address="{at}" size="{size}" {bank}/>'
        for at, size in zip(addresses, sizes, strict=False)
    )
    interleaved = "" if stripe is None else f'interleaved_bytes="{stripe}"'
    (folder / "board.xml").write_text(
        f'<board>\n<global_mem name="ddr" {interleaved}>{banks}{memory}</global_mem></board>'
    )
    return folder / "board.xml"


def numbers(count, seed=0, below=1 << 31):
    return np.random.default_rng(seed).integers(0, below, count, np.int32)


def manifest(ip, folder):
    ip.write(folder)
    return json.loads((folder / f"{ip.name}.json").read_text())


@kernel
def copy(a: Array[i32], b: Array[i32]):
    b[:] = a


@kernel
def pinned_copy(a: FIRST, b: SECOND):
    b[:] = a


@kernel
def mixed(keys: Array[i32], counts: Array[i32], marks: Array[u8]):
    for i in range(len(keys)):
        counts[keys[i]] += keys[len(keys) - 1 - i]
    for i in unroll(range(len(marks) // 3), 2):
        marks[3 * i] += u8(counts[i % 64])


@pytest.mark.parametrize(
    ("bus", "board"),
    [
        ("axi4", {"sizes": (0x8000,) * 4, "stripe": "16"}),
        ("avalon", {"bank": 'bsp_avmm_write_ack="1" waitrequest_allowance="2"'}),
        ("avalon", {"stripe": "256", "memory": DRAM}),
        ("axi4", {"sizes": (0x400,) * 4, "stripe": None}),
    ],
)
def test_streams_and_caches_cross_the_stripes_under_stalls(tmp_path, bus, board):
    ip = ipgen.build(mixed, bus=bus, board=spec(tmp_path, **board), split_banks=True)
    arrays = numbers(150, below=130), numbers(130, 1, below=99), numbers(100, 2).astype(np.uint8)
    expected = [array.copy() for array in arrays]
    mixed(*expected)
    ipgen.cosim(ip, *arrays, stall=0.3, simulator="icarus")
    assert all(np.array_equal(*pair) for pair in zip(arrays, expected, strict=True))


def test_a_copy_gets_the_bandwidth_of_both_banks(tmp_path):
    board, words = spec(tmp_path, stripe="256", memory=DRAM), 2048

    def cycles(kernel, **options):
        ip = ipgen.build(kernel, board=board, **options)
        return ipgen.cosim(ip, numbers(words), numbers(words, 1), stall=0, simulator="icarus").cycles

    assert cycles(copy) > 2 * words
    assert cycles(copy, split_banks=True) < 1.4 * words
    assert cycles(pinned_copy) < 1.2 * words


@pytest.mark.parametrize(
    ("bus", "prefixes"),
    [
        ("axi4", ["m_axi_gmem1_bank0", "m_axi_gmem1_bank1"]),
        ("avalon", ["avm_mem_gmem0_1_port_0_0_rw", "avm_mem_gmem0_1_port_1_0_rw"]),
    ],
)
def test_the_files_name_each_bank(tmp_path, bus, prefixes):
    ip = ipgen.build(copy, bus=bus, board="pcie_card", split_banks=True)
    memories = manifest(ip, tmp_path)["memories"]
    assert [(each["prefix"], each["bank"], each["stripe_bytes"], each["base"]) for each in memories] == [
        (prefix, bank, 4096, (1 << 48) + (bank << 33)) for bank, prefix in enumerate(prefixes)
    ]
    packaging = tmp_path / ("component.xml" if bus == "axi4" else "copy_hw.tcl")
    assert all(prefix in packaging.read_text() for prefix in prefixes)
    assert not (tmp_path / "kernel.xml").exists()
    again = ipgen.build(copy, bus=bus, board=tmp_path / "board_spec.xml", split_banks=True)
    assert again._verilog == ip._verilog


def test_a_pinned_argument_has_the_range_of_its_bank(tmp_path):
    ip = ipgen.build(pinned_copy, board=spec(tmp_path))
    memories = manifest(ip, tmp_path / "ip")["memories"]
    assert [(each["prefix"], each["bank"], each["base"], each["last_address"]) for each in memories] == [
        ("m_axi_gmem1", 0, 0x3000, 0x12FFF),
        ("m_axi_gmem2", 1, 0x13000, 0x22FFF),
    ]
    with ipgen.Queue(ip) as queue:
        a, b = (queue.malloc_device(4, i32, location) for location in (1, 2))
        with pytest.raises(ipgen.LaunchError, match="is at buffer_location 1, but was given device memory at"):
            queue.submit(pinned_copy, b, a)


def test_without_banks_to_split_the_ports_stay(tmp_path):
    for kernel_, board in ((copy, spec(tmp_path, stripe="many")), (pinned_copy, "zynq7000")):
        assert len(manifest(ipgen.build(kernel_, board=board), tmp_path / "ip")["memories"]) == 1
    with pytest.warns(CompileWarning, match="split_banks has no effect"):
        ipgen.build(copy, board="zynq7000", split_banks=True)


@pytest.mark.parametrize(
    ("board", "problem"),
    [
        ({"sizes": (0x1000,) * 3}, "a power of two of banks"),
        ({"sizes": (0x1000, 0x2000)}, "all of one size"),
        ({"stripe": "96"}, "a stripe of 96 bytes"),
        ({"stripe": "2"}, "hold a word"),
        ({"stripe": "1k"}, "is no number"),
        ({"base": 0x20}, "no multiple of 64"),
    ],
)
def test_banks_that_cannot_be_interleaved_are_refused(tmp_path, board, problem):
    with pytest.raises(BoardError, match=rf"board.xml:2: error: .*{problem}.*pin each argument"):
        ipgen.build(copy, board=spec(tmp_path, **board), split_banks=True)


@pytest.mark.parametrize(
    ("first", "second", "error", "message"),
    [
        ("1, bank=0", "1, bank=1", CompileError, "give each bank a buffer_location of its own"),
        ("1, bank=0", "2", CompileError, "'b' has no bank, but 'a'"),
        ("1, bank=2", "2, bank=1", BoardError, "pinned to bank 2, but the banks here are 0 to 1"),
        ("1, bank=-1", "2", CompileError, "bank must be a whole number"),
    ],
)
def test_bad_pins_are_refused(tmp_path, first, second, error, message):
    signature = f"(a: Annotated[Array[i32], Memory({first})], b: Annotated[Array[i32], Memory({second})])"
    wrong = kernel_of(tmp_path, signature, "b[:] = a", "from typing import Annotated\nfrom ipgen import Memory")
    with pytest.raises(error, match=re.escape(message)):
        ipgen.build(wrong, board=spec(tmp_path))
