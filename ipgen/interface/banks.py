"""Narrows a port on a board's memory to one of its banks, or gives it a bus for each."""

from dataclasses import replace

from ipgen.board.model import Board, BoardMemory
from ipgen.interface.model import PAGE_BYTES, MemoryPort

_PIN_THEM = "pin each argument to a bank with Memory(..., bank=N), or build without split_banks"


def in_bank(port: MemoryPort, memory: BoardMemory, bank: int) -> MemoryPort:
    base, size = memory.banks[bank]
    return replace(port, bank=bank, base=base, size=size)


def interleaved(port: MemoryPort, memory: BoardMemory, board: Board) -> MemoryPort:
    """With no `interleaved_bytes`, each bank is one stripe."""
    count, size = len(memory.banks), memory.bank_sizes[0]
    stripe = memory.interleaved_bytes or size
    if memory.interleaved_bytes is None:
        problem = "its interleaved_bytes is no number"
    elif count.bit_count() > 1 or set(memory.bank_sizes) != {size}:
        problem = "that needs a power of two of banks, all of one size"
    elif stripe.bit_count() > 1 or stripe * 8 < memory.data_width or size % stripe:
        problem = f"a stripe of {stripe:,} bytes must be a power of two, hold a word, and divide a bank"
    elif memory.base % min(stripe, PAGE_BYTES):
        problem = f"its address is no multiple of {min(stripe, PAGE_BYTES):,}"
    else:
        port = replace(port, stripe_bytes=stripe)
        return replace(port, banks=tuple(in_bank(port, memory, bank) for bank in range(count)))
    raise board.error(f"the {count} banks of {memory.name!r} cannot be interleaved: {problem}; {_PIN_THEM}", memory)
