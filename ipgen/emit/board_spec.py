"""`board_spec.xml`: the board that would fit the IP exactly."""

from ipgen.board.model import Board, BoardChannel, BoardMemory
from ipgen.board.writer import board_element
from ipgen.emit.text import xml_text
from ipgen.interface.model import Interface


def board_spec(interface: Interface) -> str:
    # The default memory is where the bare arrays are, so that the spec builds the same IP again.
    bare = [port for array, port in interface.port_of.items() if array.memory is None]
    default = next(iter([*bare, *interface.memories]), None)
    memories = tuple(
        BoardMemory(
            name=str(port.buffer_location),
            id=port.buffer_location,
            kinds=frozenset(("host", "device") if port.unified else (port.kind,)),
            default=port == default,
            data_width=port.data_width,
            max_burst=port.max_burst,
            latency=port.latency,
            base=port.base,
            size=port.size,
            waitrequest_allowance=port.waitrequest_allowance,
            readable=port.reads,
            writable=port.writes,
        )
        for port in interface.memories
    )
    channels = tuple(BoardChannel(port.prefix, port.direction, port.data_width) for port in interface.streams)
    return xml_text(board_element(Board(interface.name, memories, channels)))
