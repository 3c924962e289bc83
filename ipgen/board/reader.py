"""Reads the `board_spec.xml` of Intel's OpenCL and oneAPI platforms.

Real files break the manual's rules freely, so only what shapes an IP is read and checked. The rest, the build commands
in <compile> included, is never looked at.
"""

import itertools
from pathlib import Path

from ipgen.board.document import Element, parse
from ipgen.board.model import Board, BoardChannel, BoardMemory, MemoryKind
from ipgen.board.timing_reader import read_timing
from ipgen.errors import BoardError
from ipgen.limits import MAX_BUFFER_LOCATION, MAX_LATENCY, MAX_WAITREQUEST_ALLOWANCE

_ADDRESS_SPACE = 1 << 64
_WIDEST = 1 << 16  # bits or beats: past this a figure is a mistake, even in a memory that no kernel uses
_KINDS: dict[str, MemoryKind] = {"host": "host", "shared": "host", "device": "device"}


def read_board(path: Path) -> Board:
    root = parse(path)
    if root.tag != "board":
        root.fail(f"the root element of a board spec is <board>, not <{root.tag}>")
    memories: list[BoardMemory] = []
    ids: dict[int, BoardMemory] = {}
    for element in root.all("global_mem"):
        memory = _memory(element)
        if memory.id is not None and ids.setdefault(memory.id, memory) is not memory:
            element.reject("id", f"is taken by the memory of line {ids[memory.id].line}")
        memories.append(memory)
    channels = [_channel(element) for group in root.all("channels") for element in group.all("interface")]
    return Board(root.text("name", ""), tuple(memories), tuple(channels), path, _device(root))


def _device(root: Element) -> str | None:
    """`device_model` is a file that is named after the part. A spec builds without it, so nothing here is an error."""
    models = (child.attributes.get("device_model", "") for child in root.children if child.tag == "device")
    name = next(models, "").strip().lower().removesuffix(".xml").removesuffix("_dm")
    return None if name in ("", "none") else name


def _memory(element: Element) -> BoardMemory:
    banks = sorted(element.all("interface"), key=_extent)
    if not banks:
        element.fail("<global_mem> needs an <interface>")
    width = banks[0].number("width", 1, _WIDEST)
    write_ack = banks[0].flag("bsp_avmm_write_ack")
    for below, bank in itertools.pairwise(banks):
        if _extent(bank)[0] != _extent(below)[1]:
            bank.reject("address", f"must be {_extent(below)[1]:#x}, where the bank of line {below.line} ends")
        if bank.number("width", 1, _WIDEST) != width:
            bank.reject("width", f"differs from the {width} of the memory's other banks")
        if bank.flag("bsp_avmm_write_ack") != write_ack:
            bank.fail(f"bsp_avmm_write_ack differs from that of the bank of line {below.line}; one port spans both")
    base, end = _extent(banks[0])[0], _extent(banks[-1])[1]
    if base * 8 % width:
        banks[0].reject("address", f"is not aligned to the width of {width} bits")
    needed = (end - 1).bit_length()
    address_width = element.number("address_width", needed, 64) if element.text("address_width", "") else None
    directions = set.intersection(*map(_directions, banks))
    return BoardMemory(
        name=element.text("name", ""),
        id=element.number("id", 0, MAX_BUFFER_LOCATION) if element.text("id", "") else None,
        kinds=frozenset(_KINDS[word] for word in element.words("allocation_type", _KINDS, "device")),
        default=element.flag("default"),
        data_width=width,
        max_burst=min(bank.number("maxburst", 1, _WIDEST) for bank in banks),
        # Generated specs write 0 for a latency that varies.
        latency=max(bank.number("latency", 0, MAX_LATENCY, 0) for bank in banks) or None,
        base=base,
        size=end - base,
        waitrequest_allowance=min(
            bank.number("waitrequest_allowance", 0, MAX_WAITREQUEST_ALLOWANCE, 0) for bank in banks
        ),
        readable="r" in directions,
        writable="w" in directions,
        write_ack=write_ack,
        address_width=address_width,
        timing=read_timing(element),
        bank_sizes=tuple(end - start for start, end in map(_extent, banks)) if len(banks) > 1 else (),
        interleaved_bytes=_interleaved_bytes(element) if len(banks) > 1 else 0,
        line=element.line,
    )


def _interleaved_bytes(memory: Element) -> int | None:
    """It matters only to an IP with a port for each bank, so a bad one is no error yet."""
    try:
        return memory.number("interleaved_bytes", 0, _ADDRESS_SPACE, 0)
    except BoardError:
        return None


def _extent(bank: Element) -> tuple[int, int]:
    address = bank.number("address", 0, _ADDRESS_SPACE - 1)
    return address, address + bank.number("size", 1, _ADDRESS_SPACE - address)


def _directions(bank: Element) -> set[str]:
    """A bank has one two-way port, unless it lists its ports."""
    return set("".join(port.word("direction", ("r", "w", "rw")) for port in bank.all("port")) or "rw")


def _channel(element: Element) -> BoardChannel:
    feeds_the_ip = element.word("type", ("streamsource", "streamsink")) == "streamsource"
    name = element.text("chan_id", "") or element.text("port")
    return BoardChannel(name, "in" if feeds_the_ip else "out", element.number("width", 1, _WIDEST), element.line)
