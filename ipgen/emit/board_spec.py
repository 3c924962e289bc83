"""`board_spec.xml`: the board that would fit the IP exactly."""

from ipgen.board.model import Board, BoardChannel, BoardMemory, MemoryKind
from ipgen.board.writer import board_element
from ipgen.emit.text import xml_text
from ipgen.interface.model import Interface, MemoryPort, address_bits_for


def board_spec(interface: Interface) -> str:
    # The default memory is where the bare arrays are, so that the spec builds the same IP again.
    bare = [port for array, port in interface.port_of.items() if array.memory is None]
    default = next(iter([*bare, *interface.memories]), None)
    memories = tuple(
        BoardMemory(
            name=str(port.buffer_location),
            id=port.buffer_location,
            kinds=_kinds(port),
            default=port == default,
            data_width=port.data_width,
            max_burst=port.max_burst,
            latency=port.latency,
            base=port.base,
            size=port.size,
            waitrequest_allowance=port.waitrequest_allowance,
            readable=port.reads,
            writable=port.writes,
            write_ack=port.write_ack,
            address_width=port.address_width if port.address_width > address_bits_for(port.base + port.size) else None,
            timing=port.timing,
            bank_sizes=tuple(bank.size for bank in port.banks),
            interleaved_bytes=port.stripe_bytes,
        )
        for port in interface.memories
    )
    channels = tuple(BoardChannel(port.prefix, port.direction, port.data_width) for port in interface.streams)
    device = str(interface.chosen_part) if interface.chosen_part else None
    return xml_text(board_element(Board(interface.name, memories, channels, device=device)))


def _kinds(port: MemoryPort) -> frozenset[MemoryKind]:
    """A device port keeps the rules of host memory only if its memory serves as that too."""
    both = port.unified or (port.kind == "device" and port.contiguous_writes)
    return frozenset(("host", "device") if both else (port.kind,))
