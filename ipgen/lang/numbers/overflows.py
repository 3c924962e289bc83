"""A record of the casts and stores whose values did not fit their types."""

from contextvars import ContextVar
from dataclasses import dataclass, replace

from ipgen.errors import Span, caller_span


@dataclass(frozen=True)
class Overflow:
    """The casts to one type on one line that wrapped or saturated.

    With `bits_needed`, the same fraction bits and, if `needs_sign`, a sign, the type would have held them all.
    """

    file: str
    line: int
    type: str
    saturated: bool
    count: int
    bits_needed: int
    needs_sign: bool

    def __str__(self) -> str:
        values = "1 value" if self.count == 1 else f"{self.count:,} values"
        did = "saturated" if self.saturated else "wrapped"
        needed = f"{self.bits_needed} {'signed ' * self.needs_sign}bits"
        return f"{self.file}:{self.line}: {values} {did} in {self.type}, where {needed} would do"


class OverflowLog:
    def __init__(self) -> None:
        self._found: dict[tuple[Span, str], tuple[Overflow, int]] = {}  # and the bits of the largest magnitude

    def note(self, kind: type, raw: int, *, room: int, signed: bool, saturates: bool) -> None:
        """`room` is the bits that the type has for a magnitude."""
        key = span, name = caller_span() or Span("", 0), kind.__name__
        old, size = self._found.get(key) or (Overflow(span.file, span.line, name, saturates, 0, 0, False), room)
        size, needs_sign = max(size, max(raw, ~raw).bit_length()), old.needs_sign or (raw < 0 and not signed)
        needed = size + (signed or needs_sign)
        self._found[key] = replace(old, count=old.count + 1, bits_needed=needed, needs_sign=needs_sign), size

    @property
    def overflows(self) -> tuple[Overflow, ...]:
        found = (overflow for overflow, _ in self._found.values())
        return tuple(sorted(found, key=lambda each: (each.file, each.line, each.type)))


# The "cpu" device sets this for each kernel that it runs.
overflow_log: ContextVar[OverflowLog | None] = ContextVar("overflow_log", default=None)
