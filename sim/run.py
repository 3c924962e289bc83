"""Runs testbenches on an IP's written files, under Icarus Verilog.

ipgen build examples/zero_copy.py -o build/zero_copy
python -m sim.run build/zero_copy/zero_copy.json host_zero_copy device_memory
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner


def run(manifest, testbenches, environment=None, log=None):
    """Return how many tests ran, and how many of them failed."""
    described, runner = json.loads(manifest.read_text("utf-8")), get_runner("icarus")
    with tempfile.TemporaryDirectory() as folder:
        sources = [manifest.with_name(name) for name in described["files"]]
        runner.build(sources=sources, hdl_toplevel=described["top"], build_dir=folder, timescale=("1ns", "1ps"))
        results = runner.test(
            test_module=[f"sim.{name}" for name in testbenches],
            hdl_toplevel=described["top"],
            extra_env={"IP_MANIFEST": str(manifest.resolve()), **(environment or {})},
            log_file=log,
        )
        return get_results(results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("testbenches", nargs="+")
    arguments = parser.parse_args()
    ran, failed = run(arguments.manifest, arguments.testbenches)
    print(f"{ran - failed} passed, {failed} failed")
    sys.exit(failed > 0 or ran == 0)
