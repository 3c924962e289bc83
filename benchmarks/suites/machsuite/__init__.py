"""The 19 algorithms of MachSuite, by Reagen, Adolf, Shao, Wei and Brooks, written anew in its loop order."""

from benchmarks.suites.machsuite import (
    cipher,
    fourier,
    graphs,
    learning,
    matrices,
    molecules,
    sequences,
    sorting,
    stencils,
)

_MODULES = (cipher, learning, graphs, fourier, matrices, molecules, sequences, sorting, stencils)
ALGORITHMS = sorted((each for module in _MODULES for each in module.ALGORITHMS), key=lambda each: each.name)
