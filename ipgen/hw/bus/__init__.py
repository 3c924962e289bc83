"""Memory buses: thin adapters from one internal protocol."""

from ipgen.hw.bus.avalon import AvalonAdapter
from ipgen.hw.bus.axi import AxiAdapter
from ipgen.hw.bus.protocol import Adapter
from ipgen.interface.model import Bus

__all__ = ["ADAPTERS"]

ADAPTERS: dict[Bus, type[Adapter]] = {"axi4": AxiAdapter, "avalon": AvalonAdapter}
