"""The base of ipgen's LiteX modules."""

from typing import Any

from litex.gen import LiteXModule


class Module(LiteXModule):
    """Migen makes these on first use, which a type checker cannot follow."""

    comb: Any
    sync: Any
    specials: Any
    submodules: Any
