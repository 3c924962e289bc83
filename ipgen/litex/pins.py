"""A Migen signal for each of an IP's pins."""

from typing import Any

from migen import Instance, Signal

from ipgen.litex.design import Design


class Pins:
    """Each pin is taken once. Those that no bus takes are `free`, for the user to connect."""

    def __init__(self, design: Design, name: str) -> None:
        self.free: dict[str, Any] = {port.name: Signal(port.width, name=f"{name}_{port.name}") for port in design.ports}
        wires: dict[str, Any] = {f"{port.direction[0]}_{port.name}": self.free[port.name] for port in design.ports}
        self.instance = Instance(design.top, **wires)

    def take(self, name: str) -> Any:
        return self.free.pop(name)

    def of_bus(self, bus: str, prefix: str) -> "BusPins":
        return BusPins(self, bus, prefix)


class BusPins:
    """The pins of one interface, by their roles in lower case."""

    def __init__(self, pins: Pins, bus: str, prefix: str) -> None:
        self._pins, self._bus, self._prefix = pins, bus, prefix
        self._taken: dict[str, Any] = {}

    def __contains__(self, role: str) -> bool:
        return role in self._taken or self._name(role) in self._pins.free

    def __getitem__(self, role: str) -> Any:
        if role not in self._taken:
            self._taken[role] = self._pins.take(self._name(role))
        return self._taken[role]

    def get(self, role: str) -> Any:
        return self[role] if role in self else None  # noqa: SIM401

    def join_axi(self, interface: Any, *, manager: bool) -> list[Any]:
        """The statements that connect these pins, a manager's or a subordinate's, to a LiteX AXI or AXI-Lite bus."""
        statements = []
        for name in ("aw", "w", "b", "ar", "r"):
            channel, sends = getattr(interface, name), manager == (name not in ("b", "r"))
            payload = [field for field, _ in channel.description.payload_layout + channel.description.param_layout]
            for field in ("valid", "ready", "last", *payload):
                if name + field in self:
                    pin, wire = self[name + field], getattr(channel, field)
                    statements.append(wire.eq(pin) if sends != (field == "ready") else pin.eq(wire))
        return statements

    def _name(self, role: str) -> str:
        return f"{self._prefix}_{role.upper() if self._bus == 'axi4' else role}"
