"""PolyBench and MachSuite as plain loops, and PolyBench on whole arrays: `python -m benchmarks.suites --help`."""

from benchmarks.suites import machsuite, polybench
from benchmarks.suites.polybench import whole_arrays

SUITES = {"PolyBench": polybench.ALGORITHMS, "MachSuite": machsuite.ALGORITHMS}
ALGORITHMS = {algorithm.name: algorithm for suite in SUITES.values() for algorithm in suite}
ARRAY_FORMS = {algorithm.name: algorithm for algorithm in whole_arrays.ALGORITHMS}
