"""The stand-alone testbenches of sim/ pass on the written files."""

import pytest

from examples import zero_copy
from sim.run import run


@pytest.mark.parametrize("bus", ["axi4", "avalon"])
def test_other_peoples_bus_models_agree(bus, tmp_path):
    zero_copy.build(bus=bus).write(tmp_path)
    assert run(tmp_path / "zero_copy.json", ["host_zero_copy", "device_memory"]) == (4, 0)
