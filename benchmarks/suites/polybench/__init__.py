"""The 30 algorithms of PolyBench/C 4.2, by Louis-Noël Pouchet and Tomofumi Yuki, written anew in its loop order."""

from benchmarks.suites.polybench import blas, datamining, medley, products, solvers, stencils

ALGORITHMS = [each for module in (datamining, blas, products, solvers, medley, stencils) for each in module.ALGORITHMS]
