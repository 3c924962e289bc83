"""The accesses whose order a pipeline keeps by their stages alone: those of RAMs, and of caches."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ipgen.ir.attributes import Storage
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.units import Cache, cache_of


class Ordered(NamedTuple):
    op: Op  # a GET, a SET, a REPLY or a WRITE
    place: Storage | Cache
    at: Op  # the index or the offset


def ram_or_cache_of(op: Op) -> Storage | Cache | None:
    return op.attr if isinstance(op.attr, Storage) else cache_of(op.attr)


def ordered_accesses(ops: Iterable[Op]) -> Iterator[Ordered]:
    """Of one block. A REPLY's index is the offset of its REQUEST."""
    asked: dict[object, Op] = {}
    for op in ops:
        if (place := ram_or_cache_of(op)) is None:
            continue
        match op.kind:
            case Kind.GET | Kind.SET:
                yield Ordered(op, place, op.operands[-1])
            case Kind.WRITE:
                yield Ordered(op, place, op.operands[1])
            case Kind.REQUEST:
                asked[op.attr] = op.operands[1]
            case Kind.REPLY:
                yield Ordered(op, place, asked[op.attr])
