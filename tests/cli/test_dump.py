"""`--dump-ir`."""

import json
import os
import re

import pytest

from ipgen.cli import main
from ipgen.ir.parser import parse_function
from ipgen.ir.verifier import verify
from ipgen.passes.manager import PIPELINE, optimize

KERNELS = """\
from ipgen import Array, Item, f32, i32, kernel

def make(factor):
    @kernel
    def größe(a: Array[i32]):
        for i in range(len(a)):
            a[i] *= factor
    return größe

double, triple = make(2), make(3)

@kernel
def total(a: Array[f32]) -> f32:
    s = f32(0)
    for i in range(len(a)):
        s += a[i]
    return s

@kernel(max_operators={"mul": 1})
def limited(a: Array[i32], out: Array[i32], w: i32):
    for y in range(len(out)):
        for x in range(w):
            out[y] += a[y * y + x] * a[x]

@kernel
def divergent(item: Item):
    if item.local_id(0) == 0:
        item.barrier()
"""
STEPS = ["frontend", *(each.name for each in PIPELINE), "tune", "schedule"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kernels.py").write_text(KERNELS, "utf-8")
    return tmp_path / "ir"


def dump(kernels, folder="ir", command=("report",)):
    return main([*command, f"kernels.py:{kernels}", "--dump-ir", folder])


def files_of(stem):
    return [f"{stem}.{number:02}.{step}.ir" for number, step in enumerate(STEPS)]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("command", [["build", "-q"], ["board-spec"]])
def test_each_kernel_gets_a_file_of_valid_ir_for_each_step(folder, command):
    assert dump("double,triple", command=command) == 0
    assert names(folder) == sorted(files_of("größe") + files_of("größe-2"))
    for path in folder.iterdir():
        verify(parse_function(path.read_text("utf-8")))
    assert re.search(r"mul %\S+, 3", (folder / "größe-2.00.frontend.ir").read_text("utf-8"))


def test_the_last_file_has_the_schedule_of_the_report(folder, capsys):
    assert dump("total", command=["report", "--json"]) == 0
    (loop,) = json.loads(capsys.readouterr().out)["kernels"][0]["loops"]
    text = (folder / files_of("total")[-1]).read_text()
    assert loop["ii"] > 1
    assert re.search(rf"^ +loop .*# II {loop['ii']}, depth {loop['depth']}$", text, re.MULTILINE)
    add = max(loop["steps"], key=lambda step: step["latency"])
    assert re.search(rf"fadd .*# stage {add['stage']}, result in {add['stage'] + add['latency']}\n", text)
    assert [
        line for line in text.splitlines() if " = " in line and "next %" not in line and "# stage" not in line
    ] == []


def test_a_kernel_that_is_planned_twice_has_only_the_kept_steps(folder, monkeypatch):
    runs = []
    monkeypatch.setattr("ipgen.schedule.plan.optimize", lambda *given: runs.append(given) or optimize(*given))
    assert dump("limited") == 0
    assert len(runs) == 2
    assert names(folder) == files_of("limited")
    assert "parallel" not in (folder / files_of("limited")[STEPS.index("decouple")]).read_text()


def test_kernels_that_are_planned_out_of_order_keep_their_own_files(folder):
    assert dump("total,double", command=["report", "--optimize", "speed"]) == 0
    assert names(folder) == sorted(files_of("total") + files_of("größe"))
    assert "fadd" in (folder / files_of("total")[-1]).read_text("utf-8")
    assert "fadd" not in (folder / files_of("größe")[-1]).read_text("utf-8")


def test_a_failed_pass_leaves_the_steps_before_it(folder, capsys):
    assert dump("total") == 0
    assert dump("divergent") == 1
    assert "barrier" in capsys.readouterr().err
    assert names(folder) == files_of("divergent")[: STEPS.index("lower_ndrange")]


def test_an_earlier_dump_goes_and_the_users_files_stay(folder):
    assert dump("total") == 0
    first, second, third, *_ = (folder / name for name in files_of("total"))
    (folder / "copy.00.frontend.ir").write_bytes(first.read_bytes())
    second.write_text(second.read_text() + "# a note\n")
    (folder / "link.ir").symlink_to(third)
    (folder / "empty.ir").touch()
    (folder / "folder.ir").mkdir()
    assert dump("double") == 0
    theirs = ["copy.00.frontend.ir", second.name, "link.ir", "empty.ir", "folder.ir"]
    assert names(folder) == sorted(files_of("größe") + theirs)


def test_a_users_file_is_not_replaced(folder, capsys):
    folder.mkdir()
    (folder / "total.00.frontend.ir").write_text("mine")
    assert dump("total") == 1
    assert "total.00.frontend.ir: error: the dump would replace this file" in capsys.readouterr().err
    assert (folder / "total.00.frontend.ir").read_text() == "mine"


@pytest.mark.parametrize("target", ["kernels.py", os.path.join("kernels.py", "ir")])
def test_a_folder_that_cannot_be_written_is_an_error(folder, capsys, target):
    assert dump("total", target) == 1
    assert capsys.readouterr().err.startswith(f"{target}: error: cannot write")
