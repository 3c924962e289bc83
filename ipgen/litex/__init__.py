"""IPs in a LiteX SoC. It needs the extra `litex`."""

from importlib.util import find_spec

from ipgen.errors import Error


class _MissingExtra(Error, ImportError):
    pass


if _missing := [package for package in ("migen", "litex", "litedram", "litex_boards") if find_spec(package) is None]:
    raise _MissingExtra(f"{_missing[0]} is not installed\nhelp: pip install 'ipgen-hls[litex]'")

from ipgen.litex.bridge import Bridge  # noqa: E402
from ipgen.litex.core import Core, add_ip  # noqa: E402

__all__ = ["Bridge", "Core", "add_ip"]
