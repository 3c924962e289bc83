"""Memory buses: thin adapters from one internal protocol."""

from amaranth.lib import wiring

from ipgen.hw.bus.avalon import AvalonAdapter
from ipgen.hw.bus.axi import AxiAdapter
from ipgen.hw.bus.protocol import Adapter
from ipgen.interface.model import Bus, MemoryPort

__all__ = ["ADAPTERS", "signature"]

ADAPTERS: dict[Bus, type[Adapter]] = {"axi4": AxiAdapter, "avalon": AvalonAdapter}


def signature(port: MemoryPort) -> wiring.Signature:
    """A port's pins, as the IP sees them. Each is named `<prefix>_<member>`."""
    return ADAPTERS[port.bus].bus_signature(port)
