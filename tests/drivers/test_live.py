"""Registers, records, time-outs and debug builds through both drivers, against the Verilated IP on both buses."""

import asyncio
import runpy

import numpy as np
import pytest

from tests.drivers.live_kernels import SETTINGS, STEP, line_of
from tests.drivers.system import BASES, Pynq, run_firmware

pytestmark = [pytest.mark.xdist_group("live drivers"), pytest.mark.parametrize("name", BASES)]


@pytest.fixture
def folder(live_system):
    return live_system


@pytest.fixture
def module(folder, name):
    return runpy.run_path(str(folder / f"{name}_driver.py"))


@pytest.fixture
def pynq(folder, name):
    pynq = Pynq(folder, name)
    pynq.library.system_reset()
    return pynq


@pytest.fixture
def driver(module, pynq, name):
    return module[f"{name.capitalize()}Driver"](pynq)


def test_firmware(folder, name):
    assert run_firmware(folder, name, "live_firmware.c", f"-DSTEP={STEP}u") == [
        "initial -2 0.5 4",
        "table 1 0 0",
        f"look 2 {2100 - 5_000_000_000 - 4} 1e+300 1.25",
        "brightness 307 -4999999999",
        "whole 50",
        "clean 0 800, clean 2048 800, running",
        "invalidate 2048 800, ok",
        "counters 1 1 0",
        f"clean 0 12, clean 2048 12, invalidate 2048 12, 41 1 fault in bump at live_kernels.py:{line_of('in bump')}",
        f"fault in look at live_kernels.py:{line_of('in look')}",
        "ok",
        f"fault in give at live_kernels.py:{line_of('in give')}",
        f"fault in staged at live_kernels.py:{line_of('in feed')}",
        "locks 1 0",
    ]


def test_python_sets_and_gets_registers_that_a_kernel_sees(driver):
    assert (driver.get_gain(), driver.get_ratio(), driver.get_curve().tolist()) == (-2, 0.5, [[1, 2, 3], [4, 5, 6]])
    driver.set_gain(-300)
    driver.set_ratio(1e300)
    driver.set_curve([-7, 8], at=np.s_[:, 2])
    driver.set_settings({"on": True, "offset": -(1 << 40), "scale": 1.25, "corners": [(1, 2), (3, -4)]})
    assert driver.get_curve().tolist() == [[1, 2, -7], [4, 5, 8]] and driver.get_curve(at=(1, -1)) == 8
    assert driver.look(0, 2) == (1, 2100 - (1 << 40) - 4, 1e300, 1.25)
    assert driver.look(1, 0)[0] == 2
    settings = driver.get_settings()
    assert settings.dtype == SETTINGS
    assert driver.brightness(7, (200, 1, 100), settings) == (307, 1 - (1 << 40))


def test_python_refuses_what_a_register_cannot_hold(driver):
    for message, mistake in {
        "cannot hold 32768": lambda: driver.set_gain(1 << 15),
        "cannot hold 4294967296": lambda: driver.set_curve([0, 0, 1 << 32]),
        "integer": lambda: driver.set_gain(1.5),
        "out of bounds": lambda: driver.set_curve(0, at=(0, 3)),
        "has the fields on, offset": lambda: driver.set_settings({"on": True}),
        "has 3 fields, not 2": lambda: driver.brightness(0, (1, 2), driver.get_settings()),
        "is a record": lambda: driver.set_settings(0),
    }.items():
        with pytest.raises((TypeError, ValueError, IndexError), match=message):
            mistake()
    assert (driver.get_gain(), driver.get_curve(at=0).tolist()) == (-2, [1, 2, 3])


def test_python_reads_a_running_counter_whole(driver):
    counts = [int(driver.get_ticks()) for _ in range(50)]
    assert counts == sorted(set(counts)) and not any(count % STEP for count in counts)


def test_python_calls_the_cache_hooks_and_reads_the_counters(module, pynq, name):
    seen = []
    hooks = {hook: lambda a, hook=hook: seen.append((hook, a.device_address)) for hook in ("clean", "invalidate")}
    driver = module[f"{name.capitalize()}Driver"](pynq, **hooks)
    call = driver.start_bump(pynq.allocate([0] * 200, np.int32, 0), pynq.allocate([0] * 200, np.int32, 2048))
    with pytest.raises(TimeoutError):
        asyncio.run(call.wait_for_interrupt(timeout=-1))
    assert seen == [("clean", 0), ("clean", 2048)]
    call.wait()
    assert seen[2:] == [("invalidate", 2048)]
    counters = driver.counters_bump()
    assert counters.cycles > 200 > counters.memory_stalls > counters.pipe_stalls == 0


def test_python_names_the_check_that_failed(driver, module, pynq):
    out = pynq.allocate([0] * 3, np.int32, 2048)
    with pytest.raises(module["KernelFault"], match=f"live_kernels.py:{line_of('in bump')}: an assertion"):
        driver.bump(pynq.allocate([40, 256, 1], np.int32, 0), out)
    assert out.tolist() == [41, 0, 0]
    with pytest.raises(module["KernelFault"], match="in bump"):
        driver.check()
    driver.bump(pynq.allocate([1, 2, 3], np.int32, 0), out)
    driver.check()
    assert out.tolist() == [2, 3, 4]


def test_python_does_not_wait_for_ever_behind_a_failed_check(driver, module):
    taking = driver.start_take()
    for failing in (lambda: driver.give(0), taking.wait):
        with pytest.raises(module["KernelFault"], match=f":{line_of('in give')}: "):
            failing()
    driver.give(5)
    assert taking.wait() == 5
    assert driver.staged(5) == 10
    with pytest.raises(module["KernelFault"], match=f":{line_of('in feed')}: "):
        driver.staged(9)
    with pytest.raises(RuntimeError, match="staged is stuck"):
        driver.staged(1)
