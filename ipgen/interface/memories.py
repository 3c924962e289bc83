"""Decides an IP's memory ports: from its arguments alone, or by placing them on a board."""

import dataclasses
import itertools
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ipgen.board.model import Board, BoardMemory, MemoryKind
from ipgen.errors import CompileError, CompileWarning
from ipgen.interface.banks import in_bank, interleaved
from ipgen.interface.model import Bus, MemoryPort, address_bits_for
from ipgen.interface.options import DATA_WIDTHS, DEFAULTS, LONGEST_BURST, Options, checked
from ipgen.interface.tuning import tuning_for
from ipgen.ir.attributes import Global

_KEPT_ON_A_BOARD = ("bus", "write_ack", "coherent", "secure")  # of a Memory's fields, besides its kind


@dataclass
class _Location:
    """The arguments at one buffer location, and all that their annotations say about it."""

    number: int | None  # None for the bare arrays on a board, which go to its default memory
    arrays: list[Global] = field(default_factory=list)
    stated: dict[str, tuple[Any, Global]] = field(default_factory=dict)

    def add(self, array: Global) -> None:
        self.arrays.append(array)
        for name, value in vars(array.memory).items() if array.memory else ():
            if value is not None:
                self.state(name, checked(name, value, array.span), array)

    def state(self, name: str, value: Any, array: Global) -> None:
        earlier, other = self.stated.setdefault(name, (value, array))
        if earlier != value:
            raise CompileError(
                f"{array.name!r} has {name}={value!r}, but {other.name!r} ({other.span}) has {name}={earlier!r}, "
                f"and both are in the memory at buffer_location {self.number}",
                array.span,
                "give each bank a buffer_location of its own"
                if name == "bank"
                else "describe a memory once, as a constant, and annotate all its arguments with that",
            )

    def get(self, name: str, default: Any) -> Any:
        return self.stated[name][0] if name in self.stated else default

    def kind_in(self, memory: BoardMemory) -> MemoryKind:
        return self.get("kind", "device" if "device" in memory.kinds else "host")


def assign_ports(arrays: Sequence[Global], options: Options) -> dict[Global, MemoryPort]:
    """The port of every array."""
    locations: dict[int | None, _Location] = {}
    for array in arrays:
        if array.memory is not None:
            number = checked("buffer_location", array.memory.buffer_location, array.span)
        else:
            number = None if options.board else 0
        locations.setdefault(number, _Location(number)).add(array)
    if options.split_banks and not (options.board and any(memory.bank_sizes for memory in options.board.memories)):
        message = "split_banks has no effect without a board that has a memory of several banks"
        warnings.warn(message, CompileWarning, stacklevel=4)
    if options.board is None:
        ports = [(_inferred_port(location, options), location) for location in locations.values()]
    else:
        ports = _board_ports(list(locations.values()), options.board, options)

    port_of: dict[Global, MemoryPort] = {}
    for rank, (port, location) in enumerate(sorted(ports, key=lambda pair: pair[0].buffer_location)):
        banks = tuple(dataclasses.replace(bank, prefix=_prefix(bank, rank, bank.bank)) for bank in port.banks)
        named = dataclasses.replace(port, prefix=_prefix(port, rank), banks=banks)
        port_of |= dict.fromkeys(location.arrays, named)
    return port_of


def _prefix(port: MemoryPort, rank: int, bank: int | None = None) -> str:
    if port.bus == "axi4":
        return f"m_axi_gmem{port.buffer_location}" + f"_bank{bank}" * (bank is not None)
    return f"avm_mem_gmem{rank}_{port.buffer_location}_port_{bank or 0}_0_rw"


def _power_of_two_within(beats: int) -> int:
    return 1 << beats.bit_length() - 1


def _protocol(location: _Location, bus: Bus, *, on_host: bool, acknowledges: bool = False) -> dict[str, Any]:
    """The fields of a port that only one bus has."""
    if bus == "axi4":
        return {"coherent": location.get("coherent", False), "secure": location.get("secure", True)}
    # The PCIe bridges in front of host memory write every byte from the first that is enabled to the last.
    return {"contiguous_writes": on_host, "write_ack": location.get("write_ack", acknowledges)}


def _inferred_port(location: _Location, options: Options) -> MemoryPort:
    fields = {name: location.get(name, value) for name, value in (DEFAULTS | options.memory_fields()).items()}
    bus = location.get("bus", options.bus)
    if fields["max_burst"] > LONGEST_BURST[bus]:
        message = f"max_burst is {fields['max_burst']}, but a burst on {bus} has at most {LONGEST_BURST[bus]} beats"
        raise CompileError(message, location.arrays[0].span)
    kind = location.get("kind", "device")
    return MemoryPort(
        buffer_location=location.number or 0,
        kind=kind,
        bus=bus,
        prefix="",
        data_width=fields["data_width"],
        address_width=fields["address_width"],
        max_burst=_power_of_two_within(fields["max_burst"]),
        latency=max(fields["latency"], 1),
        reads=any(array.read for array in location.arrays),
        writes=any(array.written for array in location.arrays),
        base=0,
        size=1 << fields["address_width"],
        **_protocol(location, bus, on_host=kind == "host"),
    )


def _board_ports(locations: list[_Location], board: Board, options: Options) -> list[tuple[MemoryPort, _Location]]:
    """One port for each memory in use, or for each bank that arguments are pinned to.

    It keeps the lowest location that leads to it, and so its name in both flows.
    """
    users: dict[tuple[int, int | None], tuple[BoardMemory, list[_Location]]] = {}
    for location in locations:
        memory = _select(location, board)
        users.setdefault((id(memory), _bank(location, memory, board)), (memory, []))[1].append(location)
    _warn_of_overruled(options, [memory for memory, _ in users.values()])

    ports = []
    for (_, bank), (memory, group) in users.items():
        if bank is not None and (id(memory), None) in users:
            loose, pinned = users[id(memory), None][1][0].arrays[0], group[0].arrays[0]
            raise CompileError(
                f"{loose.name!r} has no bank, but {pinned.name!r} ({pinned.span}) is pinned to one of the same memory",
                loose.span,
                f"give every argument in {memory.name!r} a bank, or none: a memory is interleaved as a whole",
            )
        numbers = sorted(location.number for location in group if location.number is not None)
        if not numbers:
            taken = {location.number for location in locations}
            numbers = [next(n for n in itertools.count(board.location_of(memory)) if n not in taken)]
        merged = _Location(numbers[0], [array for location in group for array in location.arrays])
        for location, name in itertools.product(group, _KEPT_ON_A_BOARD):
            if name in location.stated:
                merged.state(name, *location.stated[name])
        bus = merged.get("bus", options.bus)
        asked = {location.kind_in(memory) for location in group if location.number is not None}
        latency = max(location.get("latency", (DEFAULTS | options.memory_fields())["latency"]) for location in group)
        max_burst = _power_of_two_within(min(memory.max_burst, LONGEST_BURST[bus]))
        port = MemoryPort(
            buffer_location=numbers[0],
            kind="device" if "device" in (asked or memory.kinds) else "host",
            bus=bus,
            prefix="",
            data_width=memory.data_width,
            address_width=max(address_bits_for(memory.base + memory.size), memory.address_width or 0),
            max_burst=max_burst,
            latency=memory.latency or max(latency, 1),
            reads=any(array.read for array in merged.arrays),
            writes=any(array.written for array in merged.arrays),
            base=memory.base,
            size=memory.size,
            waitrequest_allowance=memory.waitrequest_allowance if bus == "avalon" else 0,
            unified=len(asked) > 1,
            aliases=tuple(numbers[1:]),
            timing=memory.timing,
            tuning=memory.timing and tuning_for(memory.timing, memory.data_width // 8, max_burst, options.clock_mhz),
            **_protocol(merged, bus, on_host="host" in asked | memory.kinds, acknowledges=memory.write_ack),
        )
        if bank is not None:
            port = in_bank(port, memory, bank)
        elif options.split_banks and memory.bank_sizes:
            port = interleaved(port, memory, board)
        ports.append((port, merged))
    return ports


def _bank(location: _Location, memory: BoardMemory, board: Board) -> int | None:
    """A memory of one bank holds them all, so that a kernel for a card also builds for a small board."""
    bank = location.get("bank", None) if memory.bank_sizes else None
    if bank is not None and bank >= len(memory.banks):
        array = location.stated["bank"][1]
        message = f"{array.name!r} ({array.span}) is pinned to bank {bank}, but the banks here are 0 to "
        raise board.error(f"{message}{len(memory.banks) - 1}", memory)
    return bank


def _select(location: _Location, board: Board) -> BoardMemory:
    def described(array: Global) -> str:
        return f"{array.name!r} ({array.span})"

    first = described(location.arrays[0])
    kind = location.get("kind", None)
    memory = board.default_memory if location.number is None else board.select(location.number, kind)
    if not board.memories:
        raise board.error(f"the board has no <global_mem>, and {first} needs one")
    if memory is None and kind is None:
        known = ", ".join(str(board.location_of(other)) for other in board.memories)
        raise board.error(f"{first} is at buffer_location {location.number}, but the board's memories are at {known}")
    if memory is None:
        raise board.error(
            f"{first} asks for {kind} memory at buffer_location {location.number}, "
            f"but no <global_mem> has {kind!r} in its allocation_type"
        )
    if memory.data_width not in DATA_WIDTHS:
        widths = ", ".join(map(str, DATA_WIDTHS))
        raise board.error(f"the memory of {first} has width={memory.data_width}; a port has {widths} bits", memory)
    for array in location.arrays:
        if array.read and not memory.readable:
            raise board.error(f"{described(array)} is read, but its memory has no port of direction 'r'", memory)
        if array.written and not memory.writable:
            raise board.error(f"{described(array)} is written, but its memory has no port of direction 'w'", memory)
    return memory


def _warn_of_overruled(options: Options, memories: list[BoardMemory]) -> None:
    overruled = options.memory_fields()
    if any(memory.latency is None for memory in memories):
        overruled.pop("latency", None)
    if overruled and memories:
        message = f"the board's memories set {' and '.join(overruled)}, so the option has no effect"
        warnings.warn(message, CompileWarning, stacklevel=6)
