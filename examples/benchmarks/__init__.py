"""ipgen's benchmark: `python -m examples.benchmarks --help`. docs/performance.md explains the figures."""
