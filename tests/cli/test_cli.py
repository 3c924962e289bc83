"""The `ipgen` command, as its users meet it."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ipgen import synth
from ipgen.cli import main

KERNELS = """\
from ipgen import Array, Item, Pipe, f32, i32, kernel

samples, sums = Pipe(i32), Pipe(i32)


@kernel
def offset(src: Array[i32], dst: Array[i32], by: i32) -> i32:
    for i in range(len(dst)):
        dst[i] = src[i] + by  # décalage
    return by


@kernel
def chase(table: Array[i32], x: i32) -> i32:
    for i in range(len(table)):
        x = table[x]
    return x


@kernel
def running_sum(n: i32):
    total = i32(0)
    for _ in range(n):
        total += samples.read()
        sums.write(total)


@kernel
def transpose(item: Item, a: Array[f32], b: Array[f32]):
    b[item.global_id(1), item.global_id(0)] = a[item.global_id(0), item.global_id(1)]


alias = offset

if __name__ == "__main__":
    raise SystemExit("the host program must not run")
"""


@pytest.fixture
def ipgen(tmp_path, monkeypatch, capsys):
    """Runs a command beside `filters.py`, and returns what it printed: its output, or its errors if it must fail."""
    monkeypatch.chdir(tmp_path)
    Path("filters.py").write_text(KERNELS, "utf-8")

    def run(command, status=0):
        returned = main(command.split())
        printed = capsys.readouterr()
        assert returned == status, printed.err
        return printed.err if status else printed.out

    return run


def test_build_writes_the_files_and_explains_them(ipgen):
    summary = ipgen("build filters.py:offset,chase -o out --bus avalon --data-width 128")
    assert [kernel["name"] for kernel in json.loads(Path("out/filters.json").read_text())["kernels"]] == [
        "offset",
        "chase",
    ]
    rows = [" ".join(line.split()) for line in summary.splitlines()]
    assert any(row.startswith("filters.py:8 for i in range(len(dst)): II 1, depth") for row in rows)
    assert any(row.startswith("cause: ") for row in rows)
    assert "filters.py:9 src[i] src read yes" in rows
    assert any(row.startswith("filters.py:16 table[x] table read, cached no: ") for row in rows)
    assert "table filters.py:16 1 port, with 1,024 x 32 bits" in rows
    assert any(row.startswith("gmem0: cache of table ") for row in rows)
    assert any(row.startswith("avm_mem_gmem0_0_port_0_0_rw Avalon-MM") and "128 bits" in row for row in rows)
    assert any(re.fullmatch(r"kernel chase [\d,]+ [\d,]+ 0 0", row) for row in rows)
    assert any(re.fullmatch(r"of lfe5u-85f( [\d.]+%){4}", row) for row in rows)


def test_the_kernels_of_a_file_are_taken_once_each(ipgen):
    names = [kernel["name"] for kernel in json.loads(ipgen("report filters.py --json"))["kernels"]]
    assert names == ["offset", "chase", "running_sum", "transpose"]
    assert "dst_shape0" in ipgen("report filters.py:offset")


@pytest.mark.parametrize(
    "saved",
    [KERNELS.replace("\n", "\r\n").encode(), KERNELS.encode("utf-8-sig"), KERNELS.replace("    ", "\t").encode()],
    ids=["crlf", "bom", "tabs"],
)
def test_the_way_a_file_is_saved_changes_nothing(ipgen, saved):
    assert ipgen("build filters.py:offset -q") == ""
    Path("filters.py").write_bytes(saved)
    ipgen("build filters.py:offset -o again")
    for name in ("offset.v", "offset.json"):
        assert Path("again", name).read_bytes() == Path("build/offset", name).read_bytes()


def test_a_kernel_file_imports_its_neighbours(ipgen):
    Path("sub").mkdir()
    Path("sub/neighbour_of_a_kernel.py").write_text(KERNELS, "utf-8")
    Path("sub/top.py").write_text("from neighbour_of_a_kernel import offset as shifted\n")
    search_path = list(sys.path)
    ipgen("build sub/top.py")
    assert sys.path == search_path
    assert Path("build/shifted/shifted.v").exists()


def test_the_summary_names_the_part_and_a_device_that_is_unknown(ipgen):
    assert "for xc7z020 (AMD 7 series, speed grade 2)" in ipgen("report filters.py:offset --part XC7Z020CLG400-2")
    ipgen("board-spec filters.py:offset -o spec.xml")
    assert "does not know" not in ipgen("report filters.py:offset --board spec.xml")
    Path("spec.xml").write_text(Path("spec.xml").read_text().replace('"none"', '"10ax115s2f45i1sg_dm.xml"'))
    assert "does not know the board's 10ax115s2f45i1sg" in ipgen("report filters.py:offset --board spec.xml")
    assert "10ax115s2f45i1sg unknown" in " ".join(ipgen("boards spec.xml").split())


def test_parts_are_listed_and_a_name_is_explained(ipgen):
    assert {"lfe5u-85f", "xc7z020", "xczu7ev", "xcu250", "5cseba6", "agfb014"} <= set(ipgen("parts").split())
    row = ipgen("parts xc7z020-2clg400i").splitlines()[-1]
    assert " ".join(row.split()) == "xc7z020 AMD 7 series 2 53,200 106,400 280 220 628 MHz"


@pytest.mark.parametrize(
    ("flags", "family", "part"),
    [
        ("", "ecp5", "lfe5u-85f-8"),
        ("--part lfe5u-25f-6", "ecp5", "lfe5u-25f-6"),
        ("--board zynq_ultrascale", "ultrascale", "xczu7ev-2"),
        ("--part xc7z020 --family ecp5", "ecp5", "xc7z020-1"),
    ],
)
def test_synth_follows_the_part(ipgen, monkeypatch, flags, family, part):
    def synthesize(verilog, top, family, *, part, **_):
        return synth.Synthesis(family, f"{family} for {part}", "", {}, 0, 0, 0, 0)

    monkeypatch.setattr(synth, "synthesize", synthesize)
    assert f"{family} for {part}" in ipgen(f"synth filters.py:running_sum {flags}")


def test_boards_are_listed_and_a_spec_is_exported(ipgen):
    assert "16 GiB at 0x1000000000000" in ipgen("boards")
    ipgen("board-spec filters.py:offset --board pcie_card -o spec.xml")
    assert Path("spec.xml").read_text() == ipgen("board-spec filters.py:offset --board spec.xml")
    assert "16 GiB at 0x1000000000000" in ipgen("boards spec.xml")


def test_sim_runs_files_and_saves_the_results(ipgen):
    np.save("in.npy", np.arange(40, dtype=">i4"))
    printed = ipgen("sim filters.py:offset -a src=in.npy -a by=-0x10 --size 40 --stall 0.2 -o out --waves w.vcd")
    assert "PASS" in printed and "-16" in printed and "size 40 and seed 0: dst\n" in printed
    assert np.load("out/dst.npy").tolist() == list(range(-16, 24))
    assert "m_axi_gmem0_ARVALID" in Path("w.vcd").read_text()


def test_sim_makes_up_inputs_for_streams_and_nd_ranges(ipgen):
    ipgen("sim filters.py:running_sum,transpose --size 6 -a samples=2..2 -a transpose.a=6x6:5..6 -o out")
    assert np.load("out/sums.npy").tolist() == [2, 4, 6, 8, 10, 12]
    values = np.load("out/transpose.b.npy")
    assert values.shape == (6, 6) and values.min() >= 5 and len(np.unique(values)) == 36


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("build absent.py", "absent.py: error: cannot read the file"),
        ("build .", ".: error: cannot read the file"),
        ("build filters.py:ofset", "filters.py: error: there is no kernel 'ofset'; the file has offset, chase"),
        ("build filters.py:samples", "filters.py: error: 'samples' is not a kernel"),
        ("build filters.py --data-width 48", "filters.py: error: data_width must be one of 32, 64"),
        ("build filters.py --bus pcie", "filters.py: error: bus must be one of"),
        ("build filters.py --board filters.py", "filters.py:1: error: malformed XML"),
        ("build filters.py:offset -o filters.py/out", "filters.py/out: error: cannot write"),
        ("board-spec filters.py:offset -o filters.py", "filters.py: error: the output would replace this input"),
        ("build filters.py --part xc7z021", "filters.py: error: unknown part 'xc7z021'"),
        ("parts xc7z020-9", "ipgen: error: xc7z020 has no speed grade 9"),
        ("boards absent.xml", "absent.xml: error: no such file"),
        ("sim filters.py:offset -a n=1", "filters.py: error: --arg n=1: expected NAME=VALUE, where the names are: src"),
        ("sim filters.py:offset -a by=1.5", "filters.py: error: --arg offset.by: '1.5' is not a value of type int32"),
        ("sim filters.py:offset -a src=big", "filters.py: error: --arg offset.src=big: expected a .npy file"),
        ("sim filters.py:offset -a src=9..1", "filters.py: error: --arg offset.src=9..1: the range is empty"),
        ("sim filters.py:offset -a src=no.npy", "filters.py: error: cannot read offset.src from no.npy"),
        ("sim filters.py:offset --size 99999999999", "filters.py: error: offset.src would take more than"),
        ("sim filters.py:offset --size 8 -a src=4", "filters.py:9: error: the Python function 'offset' raises"),
    ],
    ids=lambda text: text[:40],
)
def test_a_mistake_on_the_command_line(ipgen, command, message):
    assert message in ipgen(command, status=1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"x = 1\ndef f(:\n", "bad.py:2: error: invalid syntax"),
        (b"x = 1\nimport absent_module\n", "bad.py:2: error: running the file raised ModuleNotFoundError"),
        (b"import sys\nsys.exit(0)\n", "bad.py:2: error: running the file raised SystemExit"),
        (b"def f(x):\n    pass\n", "bad.py: error: the file has no kernel"),
        (b"", "bad.py: error: the file has no kernel"),
        (b"from ipgen import kernel\n@kernel\ndef f(x):\n    pass\n", "bad.py:3: error: "),
        ("x = 1\n".encode("utf-16"), "bad.py"),
        ("x = 'é'\n".encode("cp1252"), "bad.py:1: error: "),
    ],
    ids=["syntax", "import", "exit", "undecorated", "empty", "unannotated", "utf-16", "cp1252"],
)
def test_a_mistake_in_the_file(ipgen, content, message):
    Path("bad.py").write_bytes(content)
    assert ipgen("build bad.py", status=1).startswith(message)
    assert not Path("build").exists()


def test_ctrl_c_ends_the_program_with_a_message(tmp_path):
    (tmp_path / "slow.py").write_text("import signal\nsignal.default_int_handler(signal.SIGINT, None)\n")
    result = subprocess.run(
        [sys.executable, "-m", "ipgen", "build", tmp_path / "slow.py"], capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (130, f"{tmp_path / 'slow.py'}: error: interrupted\n")


def test_synth_prints_the_area_and_keeps_it_beside_the_build(ipgen):
    printed = ipgen("synth filters.py:running_sum --no-route -o out")
    [saved] = json.loads(Path("out/running_sum_synth.json").read_text())
    assert saved["flip_flops"] > 32 and f" {saved['luts']:,} " in printed and "not routed" in printed
    assert Path("out/running_sum.v").exists()
