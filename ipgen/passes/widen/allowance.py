"""What a kernel may spend on lanes, and what it has chosen so far."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from ipgen.area import Area
from ipgen.errors import Span
from ipgen.ir.attributes import Storage
from ipgen.ir.nodes import Loop, Op, operations
from ipgen.report import WideningReport


class Limit(NamedTuple):
    """At most this many lanes, since `reason`."""

    lanes: int
    reason: str


@dataclass
class Allowance:
    """`caps` has what an earlier schedule has shown of the loops at each place."""

    spare: Area | None = None  # None for all that the part has room for
    claimants: int = 1  # the kernel's stages that are yet to take their share of that
    caps: Mapping[Span, Limit] = field(default_factory=dict)
    operator_area: Callable[[Op], Area] | None = None
    operator_name: Callable[[Op], str | None] = lambda _: None  # by which `max_operators` limits it
    spent: Area = field(default_factory=Area)
    chosen: list[WideningReport] = field(default_factory=list)
    tiles: set[tuple[str, Span]] = field(default_factory=set)  # of the blocked nests, which later passes leave alone
    buffered: set[Span] = field(default_factory=set)  # the loops whose line buffers pay only with lanes

    def add_tiles(self, rams: Iterable[Storage]) -> None:
        """By name and place, which their buffers and banks keep."""
        self.tiles.update((ram.name, ram.span) for ram in rams)

    def is_blocked(self, loop: Loop) -> bool:
        """Whether it is part of a blocked nest, or holds one."""
        rams = (op.attr for op in operations(loop.body) if isinstance(op.attr, Storage)) if self.tiles else ()
        return any((ram.name, ram.span) in self.tiles for ram in rams)

    def fresh(self, caps: Mapping[Span, Limit]) -> Self:
        """For another attempt. Call it on one from which nothing has been spent."""
        return replace(self, caps=caps, chosen=[], tiles=set(), buffered=set())
