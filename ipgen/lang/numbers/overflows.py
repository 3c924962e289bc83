"""A record of the casts and stores whose values did not fit their types."""

from contextvars import ContextVar
from dataclasses import dataclass, replace

from ipgen.errors import Span, caller_span


@dataclass(frozen=True)
class Overflow:
    """The casts to one type on one line that wrapped or saturated.

    A type of `bits_needed` bits, with the same fraction bits, and `signed` or not, would have held them all.
    """

    file: str
    line: int
    type: str
    saturated: bool
    count: int
    bits_needed: int
    signed: bool

    def __str__(self) -> str:
        values = "1 value" if self.count == 1 else f"{self.count:,} values"
        did = "saturated" if self.saturated else "wrapped"
        needed = f"{self.bits_needed} {'signed' if self.signed else 'unsigned'} bits"
        return f"{self.file}:{self.line}: {values} {did} in {self.type}, where {needed} would do"


class OverflowLog:
    def __init__(self) -> None:
        self._found: dict[tuple[Span, str], tuple[Overflow, int]] = {}  # and the bits of the largest magnitude

    def note(self, kind: type, raw: int, *, room: int, signed: bool, saturates: bool) -> None:
        """`room` is the bits that the type has for a magnitude."""
        key = span, name = caller_span() or Span("", 0), kind.__name__
        old, size = self._found.get(key) or (Overflow(span.file, span.line, name, saturates, 0, 0, False), room)
        size, signed = max(size, max(raw, ~raw).bit_length()), signed or old.signed or raw < 0
        self._found[key] = replace(old, count=old.count + 1, bits_needed=size + signed, signed=signed), size

    @property
    def overflows(self) -> tuple[Overflow, ...]:
        found = (overflow for overflow, _ in self._found.values())
        return tuple(sorted(found, key=lambda each: (each.file, each.line, each.type)))


# The "cpu" device sets this for each kernel that it runs.
overflow_log: ContextVar[OverflowLog | None] = ContextVar("overflow_log", default=None)
