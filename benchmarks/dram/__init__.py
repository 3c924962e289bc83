"""Runs one IP on LiteDRAM and on ipgen's model of it, and compares their cycles: `python -m benchmarks.dram`."""
