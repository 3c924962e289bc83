"""The benchmark's own testbench counts cycles, and notices a wrong result."""

import dataclasses

import pytest

from examples.benchmarks import duel, kernels
from examples.benchmarks.measure import compile_design
from examples.benchmarks.suite import BENCHMARKS, LATENCY, N
from ipgen import Array, i32, kernel


@kernel
def all_ones(a: Array[i32], out: Array[i32], n: i32):
    for k in range(256):
        out[k] = 1


def test_the_duel_checks_the_result_and_counts_from_start_to_the_last_response(tmp_path):
    benchmark = BENCHMARKS["histogram"]
    folder = compile_design("with_ipgen", "histogram", "axi4", tmp_path).folder
    assert N + 256 + 2 * LATENCY < duel.cycles(benchmark, folder) < 1.05 * benchmark.limit

    all_ones.__name__ = kernels.histogram.__name__
    with pytest.raises(AssertionError, match="computes something else"):
        duel.cycles(dataclasses.replace(benchmark, kernel=all_ones), folder)
