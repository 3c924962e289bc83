"""The code of docs/litex.md, which the main suite leaves out because it needs LiteX."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/litex.md").read_text("utf-8")
BUILD = """
from litex.soc.integration.builder import Builder

Builder._generate_includes = lambda *_, **__: None  # they need the BIOS's C library
Builder(soc, output_dir="out", compile_software=False).build(run=False)
"""


def test_the_ip_joins_the_boards_own_soc_and_its_driver_takes_that_call(tmp_path):
    [python], [c] = (
        re.findall(f"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE) for language in ("py", "c")
    )
    (tmp_path / "page.py").write_text(python + BUILD)
    result = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-2000:]
    assert str(tmp_path / "out/ip/vadd/vadd.v") in (tmp_path / "out/gateware/radiona_ulx3s.ys").read_text()
    assert "memory_region,vadd_control,0x80000000,4096,io" in (tmp_path / "out/csr.csv").read_text()

    parameters = re.search(r"vadd_run\(\n(.*)\)", (tmp_path / "out/ip/vadd/vadd.h").read_text())[1]
    assert parameters.count(",") == re.search(r"vadd_run\(.*", c)[0].count(",")
