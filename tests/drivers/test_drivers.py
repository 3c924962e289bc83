"""The C and Python drivers, run against the Verilated IP on both buses."""

import asyncio
import runpy
from types import SimpleNamespace

import numpy as np
import pytest

import ipgen
from ipgen import Array, i32, kernel
from tests.drivers.kernels import KERNELS
from tests.drivers.pynq_buffer import allocate
from tests.drivers.pynq_model import MEMORY_BYTES
from tests.drivers.system import BASES, Pynq, build_system, run_firmware
from tests.ip.samples import flip

# Compiling the system takes most of the time, so one worker does it.
pytestmark = pytest.mark.xdist_group("drivers")

each_ip = pytest.mark.parametrize("name", BASES)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return build_system(tmp_path_factory.mktemp("system"), KERNELS)


@each_ip
def test_firmware_drives_the_ip_through_the_header(folder, name):
    total = 5_000_000_000 + 21 + 6 * 40_000
    assert run_firmware(folder, name, "firmware.c") == [
        f"total ok {-total - 3}",
        f"again ok {total - 3}",
        "decrement -101",
        "number 2 10 12 0",
        "outside bus error",
        "fill ok -1.5 -1.5 0 1e+300",
        "interrupt 0 running 1 ok 0",
    ]


@pytest.fixture
def board(folder, name):
    """PYNQ, the driver and the driver's module."""
    pynq = Pynq(folder, name)
    module = runpy.run_path(str(folder / f"{name}_driver.py"))
    return pynq, module[f"{name.capitalize()}Driver"](pynq), module


@each_ip
def test_python_passes_arguments_and_keeps_the_caches_right(board):
    pynq, driver, _ = board
    rows = pynq.allocate([[1, 2, 3], [4, 5, -60]], np.int32, 16)
    assert driver.total(rows, bias=-3, negate=True, step=40_000, start=1 << 40) == -((1 << 40) - 45 + 240_000) - 3
    assert driver.decrement(-100) == -101
    out = pynq.allocate([0] * 3, np.float32, 800)
    assert driver.fill(out, -1.5, 1e300) == 1e300
    assert out.tolist() == [-1.5] * 3
    numbers = pynq.allocate([0] * 6, np.int32, 400)
    driver.number(numbers, global_size=6, local_size=3)
    assert numbers.tolist() == [0x00, 0x01, 0x02, 0x10, 0x11, 0x12]


@each_ip
def test_python_waits_by_polling_or_for_the_interrupt(board):
    pynq, driver, _ = board
    out = pynq.allocate([0] * 200, np.float32, 0)
    call = driver.start_fill(out, 2.0, 0.25)
    with pytest.raises(TimeoutError):
        call.wait(timeout=-1)
    with pytest.raises(RuntimeError, match="fill is still running"):
        driver.start_fill(out, 3.0, 0.5)
    assert asyncio.run(call.wait_for_interrupt()) == 0.25
    assert pynq.interrupts == 1 and not pynq.library.interrupt_within(pynq.base, 0)
    assert call.done() and (out == 2).all()


@each_ip
def test_python_reports_a_bus_error_once(board):
    pynq, driver, module = board
    with pytest.raises(module["BusError"], match="fill"):
        driver.fill(pynq.allocate([0] * 3, np.float32, MEMORY_BYTES), 1.0, 0.0)
    assert driver.fill(pynq.allocate([0] * 3, np.float32, 0), 1.0, 7.0) == 7


@pytest.mark.parametrize("name", ["axi"])
def test_python_refuses_wrong_arguments(board):
    pynq, driver, _ = board
    numbers = pynq.allocate([0] * 6, np.int32, 0)
    mistakes = {
        "must come from pynq.allocate": lambda: driver.fill(np.zeros(3, np.float32), 0, 0),
        "must hold float32, not int32": lambda: driver.fill(numbers, 0, 0),
        "must have 2 dimensions": lambda: driver.total(numbers, 0, False, 0, 0),
        "aligned": lambda: driver.fill(pynq.allocate([0], np.float32, 2), 0, 0),
        "past the 32 address bits": lambda: driver.fill(pynq.allocate([0], np.float32, 1 << 32), 0, 0),
        "cannot hold 128": lambda: driver.decrement(128),
        "must divide": lambda: driver.number(numbers, global_size=6, local_size=4),
    }
    for message, mistake in mistakes.items():
        with pytest.raises((TypeError, ValueError), match=message):
            mistake()


@kernel
def move(src: Array[i32], dst: Array[i32]):
    dst[0] = src[0]


def test_python_checks_overlap_and_work_groups_before_it_writes(tmp_path):
    ipgen.build(move, flip, name="checked").write(tmp_path)
    registers = {}
    ip = SimpleNamespace(read=lambda offset: 0b10, write=registers.__setitem__)
    driver = runpy.run_path(str(tmp_path / "checked_driver.py"))["CheckedDriver"](ip)
    data = allocate([0] * 8, np.int32, 64, np.zeros(96, np.uint8))
    for message, (scratch, local_size) in {
        "scratch may have at most 16": (17, 4),
        "needs a local_size": (4, None),
        "at most 16 items": (4, 32),
    }.items():
        with pytest.raises(ValueError, match=message):
            driver.flip(data, scratch, global_size=32, local_size=local_size)
    with pytest.raises(ValueError, match="src and dst overlap"):
        driver.move(data, data)
    assert not registers
    driver.flip(data, 4, global_size=8, local_size=4)
    assert [registers[0x1000 + offset] for offset in (0x10, 0x1C, 0x24, 0x2C, 0x34)] == [64, 4, 8, 4, 2]


def test_python_takes_views_of_a_buffer_and_refuses_its_copies(tmp_path):
    ipgen.build(move).write(tmp_path)
    registers = {}
    ip = SimpleNamespace(read=lambda offset: 0b10, write=registers.__setitem__)
    driver = runpy.run_path(str(tmp_path / "move_driver.py"))["MoveDriver"](ip)
    memory = np.zeros(256, np.uint8)
    a, out = allocate(range(8), np.int32, 64, memory), allocate([0], np.int32, 128, memory)
    for derived in (a * 2, np.zeros_like(a), a.copy(), a.astype(np.int32), (a + 1)[2:], a.copy().reshape(2, 4)[1]):
        assert derived.device_address is not None
        with pytest.raises(TypeError, match=r"src must come from pynq\.allocate, but is a copy"):
            driver.move(derived, out)
    assert not registers
    for view, address in (
        (a, 64),
        (a[2:], 72),
        (a.reshape(2, 4)[1][1:], 84),
        (a.view(np.uint8)[4:].view(np.int32), 68),
    ):
        driver.move(view, out)
        assert registers[0x10] == address
