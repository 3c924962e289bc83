"""Each file in regressions/ is a shrunk random kernel that once failed."""

from pathlib import Path

import pytest

from tests.fuzz.harness import Outcome, check

KERNELS = sorted((Path(__file__).parent / "regressions").glob("*.py"))


@pytest.mark.parametrize("path", KERNELS, ids=lambda path: path.stem)
def test_kernel_agrees_with_python(path):
    assert check(path, seed=0, last_stage="rtl") == Outcome("agreed")
