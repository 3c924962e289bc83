"""Differential testing on random kernels: CPython against the IR at every stage, and against the RTL."""
