import pytest

from tests.drivers import live_kernels, number_kernels, queue_kernels
from tests.drivers.system import build_system, built

KERNELS = live_kernels.KERNELS + number_kernels.KERNELS + queue_kernels.KERNELS


@pytest.fixture(scope="session")
def live_system(tmp_path_factory):
    """Compiling a system takes most of the time, so the tests of the group "live drivers" share this one."""
    return build_system(tmp_path_factory.mktemp("live"), KERNELS, debug=True)


@pytest.fixture
def live_ip(name):
    return built(name, KERNELS, debug=True)
