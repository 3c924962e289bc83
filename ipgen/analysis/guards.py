"""Guards as conjunctions, which is enough to tell when one implies or excludes another."""

from collections import deque
from collections.abc import Callable, Iterable
from functools import lru_cache, reduce

from ipgen.ir.builder import Builder, negated
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import BIT

Literal = tuple[Op, bool]
Conjunction = frozenset[Literal]

_MAX_STEPS = 40  # after which the rest of a guard is one condition. A long chain of early exits stays linear in time


@lru_cache(maxsize=4096)
def literals(guard: Op, holds: bool = True) -> Conjunction:
    """The conditions that together say that `guard` holds, or that it does not, each with the value that it has."""
    found: set[Literal] = set()
    seen: set[Literal] = set()
    pending = deque([(guard, holds)])
    while pending:
        literal = bit, value = pending.popleft()
        if literal in seen or bit.constant == value:
            continue
        seen.add(literal)
        if (inverse := negated(bit)) is not None:
            pending.append((inverse, not value))
        elif bit.kind is (Kind.AND if value else Kind.OR) and len(seen) < _MAX_STEPS and _on_bits(bit):
            pending += [(operand, value) for operand in bit.operands]
        else:
            found.add(literal)
    return frozenset(found)


def _on_bits(op: Op) -> bool:
    return all(operand.type == BIT for operand in op.operands)


def in_order(conditions: Iterable[Literal]) -> list[Literal]:
    """The oldest first. A set's own order would differ from run to run."""
    return sorted(conditions, key=lambda literal: (literal[0].serial, literal[1]))


def implies(a: Op, b: Op) -> bool:
    return a is b or literals(b) <= literals(a)


def arm_taken(select: Op, guard: Op) -> Op | None:
    """The value of a SELECT wherever `guard` holds, if that decides it."""
    condition, if_set, if_clear = select.operands
    return if_set if implies(guard, condition) else if_clear if literals(condition, False) <= literals(guard) else None


def arm_if(value: Op, condition: Op, holds: bool) -> Op:
    """What `value` is where the condition holds, or does not: an arm of a SELECT on it, and else itself."""
    chooses = value.kind is Kind.SELECT and value.operands[0] is condition
    return value.operands[1 if holds else 2] if chooses else value


def exclusive(a: Conjunction, b: Conjunction) -> bool:
    """Whether the two can never hold together."""
    if any(literals(bit, not value) <= other for one, other in ((a, b), (b, a)) for bit, value in one):
        return True
    known = _equalities(a)
    return any(known.get(x, constant) != constant for x, constant in _equalities(b).items())


def _equalities(conjunction: Conjunction) -> dict[Op, int]:
    """The values that it sets equal to constants."""
    equalities = (bit.operands for bit, value in conjunction if value and bit.kind is Kind.EQ)
    return {x: y.integer for x, y in equalities if y.kind is Kind.CONST}


def rejoined(guards: Iterable[Conjunction]) -> list[Conjunction]:
    """The guards, and those of the branches that they cover between them, weakest first."""
    found = dict.fromkeys(guards)
    pending = list(found)
    while pending:
        guard = pending.pop()
        for bit, value in in_order(guard):
            common = guard - {(bit, value)}
            if common | literals(bit, not value) in found and common not in found:
                found[common] = None
                pending.append(common)
    return sorted(found, key=len)


def emit_guard(b: Builder, conjunction: Conjunction, value: Callable[[Op], Op]) -> Op:
    bits = (value(bit) if holds else b.not_(value(bit)) for bit, holds in in_order(conjunction))
    return reduce(b.and_, bits, b.value(1))


def emit_any(b: Builder, guards: Iterable[Op], value: Callable[[Op], Op]) -> Op:
    """Whether any of the guards holds. The two arms of a branch make the guard of that branch."""
    found = rejoined(map(literals, guards))
    weakest = [guard for guard in found if not any(other < guard for other in found)]
    return reduce(b.or_, (emit_guard(b, guard, value) for guard in weakest))


def comparison(test: Op, holds: bool) -> tuple[Op, Op, bool] | None:
    """If the literal orders two values: the lower, the higher, and whether they may not be equal."""
    if test.kind not in (Kind.LT, Kind.EQ):
        return None
    a, b = test.operands
    if test.kind is Kind.LT:
        return (a, b, True) if holds else (b, a, False)
    return (b, a, True) if not holds and b.constant == a.type.lo else None
