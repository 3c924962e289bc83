"""PolyBench and MachSuite as plain loops: `python -m benchmarks.suites --help`."""

from benchmarks.suites import machsuite, polybench

SUITES = {"PolyBench": polybench.ALGORITHMS, "MachSuite": machsuite.ALGORITHMS}
ALGORITHMS = {algorithm.name: algorithm for suite in SUITES.values() for algorithm in suite}
