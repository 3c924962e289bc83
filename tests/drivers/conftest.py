import pytest

from tests.drivers import live_kernels, number_kernels
from tests.drivers.system import build_system


@pytest.fixture(scope="session")
def live_system(tmp_path_factory):
    """Compiling a system takes most of the time, so the tests of the group "live drivers" share this one."""
    kernels = live_kernels.KERNELS + number_kernels.KERNELS
    return build_system(tmp_path_factory.mktemp("live"), kernels, debug=True)
