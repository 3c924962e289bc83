"""Says, in the source's terms, what holds a loop back and what would help."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ipgen.errors import Span
from ipgen.ir.attributes import Channel, Global, LiveRegister, Storage
from ipgen.ir.nodes import Carry, Kind, Op
from ipgen.ir.ops import FLOATS
from ipgen.ir.units import Unit, Writer
from ipgen.schedule.graph import Edge, Why
from ipgen.schedule.instances import mnemonic
from ipgen.schedule.modulo import Schedule, recurrence_numbers

_WIRING = frozenset({Kind.WRAP, Kind.ASSUME, Kind.CARRIED, Kind.FENCE})
_MORE_OPERATORS = 'allow more operators: raise `max_operators`, or build with optimize="balanced"'
_WORDS = {
    Kind.ADD: "add",
    Kind.SUB: "subtract",
    Kind.MUL: "multiply",
    Kind.FLOORDIV: "divide",
    Kind.MOD: "modulo",
    Kind.SHL: "shift",
    Kind.SHR: "shift",
    Kind.EQ: "compare",
    Kind.LT: "compare",
    Kind.PARITY: "xor",
    Kind.LOOKUP: "table read",
    Kind.FADD: "float add",
    Kind.FMUL: "float multiply",
    Kind.FDIV: "float divide",
    Kind.FSQRT: "square root",
    Kind.FFLOOR: "floor",
    Kind.FCEIL: "ceiling",
    **dict.fromkeys((Kind.FCONVERT, Kind.ITOF, Kind.FTOI), "conversion"),
    **dict.fromkeys((Kind.GET, Kind.NEXT, Kind.REPLY, Kind.RECEIVE, Kind.TRY_RECEIVE, Kind.SAMPLE), "read"),
    **dict.fromkeys((Kind.SET, Kind.WRITE, Kind.SEND, Kind.TRY_SEND, Kind.UPDATE), "write"),
    **dict.fromkeys((Kind.OPEN, Kind.REQUEST), "request"),
    Kind.DRAIN: "wait",
    Kind.EXTERN: "call",
    Kind.TRAP: "check",
}


class Diagnosis(NamedTuple):
    cause: str
    remedy: str


def is_wiring(op: Op) -> bool:
    return op.kind in _WIRING or (op.kind in (Kind.SHL, Kind.SHR) and op.operands[1].kind is Kind.CONST)


def describe(op: Op) -> str:
    return _WORDS.get(op.kind, mnemonic(op).replace("_", " "))


def subject(op: Op) -> str:
    """The array, table or pipe that an operation uses, else the variable that it sets."""
    return op.array.name if isinstance(op.attr, Unit) else getattr(op.attr, "name", op.name)


def waits_for_memory(schedule: Schedule, uncached: Mapping[Global, str]) -> Diagnosis | None:
    """Why each pass waits a round trip to memory. `uncached` has the remedies that would give an array a cache."""
    ops = schedule.graph.operations
    for op in ops:
        if op.kind is Kind.FENCE:
            cause = f"the pipe on {_lines([op.span])} may pass `{subject(op)}` between kernels, so accesses to it wait"
            remedy = "if the kernels share no array, give each its own buffer location; else signal once a block"
            return Diagnosis(cause, remedy)
    for op in ops:
        if op.kind is Kind.DRAIN and isinstance(op.attr, Writer):
            cause = f"the access on {_lines([op.span])} may need an earlier write to `{subject(op)}`, and waits for it"
            by_hand = f"work on an on-chip copy of `{subject(op)}`, or write the results to another array"
            return Diagnosis(cause, _either(uncached.get(op.array), by_hand))
    for trip in schedule.round_trips:
        assert isinstance(trip.sink, Op)
        if trip.sink.kind is Kind.RECEIVE:
            cause = f"the next iteration may need, through memory, the result of the loop on {_lines([trip.sink.span])}"
            return Diagnosis(cause, "keep that result in a variable, or write it to an array that is not read here")
        if schedule.graph.loop and schedule.binding and trip.sink not in recurrence_numbers(schedule.graph):
            read = f"the read of `{subject(trip.sink)}` on {_lines([trip.sink.span])}"
            return Diagnosis(f"operations before and after {read} share an operator", _MORE_OPERATORS)
        name, needs = subject(trip.sink), "the next iteration needs" if schedule.graph.loop else "all else waits for"
        cause = f"{needs} the read of `{name}` on {_lines([trip.sink.span])}"
        if not schedule.graph.loop and trip.sink.array not in uncached:
            remedy = f"if its elements are read again, annotate `{name}` with a `Cache`; else copy it on chip first"
            return Diagnosis(cause, remedy)
        by_hand = f"copy `{name}` to an on-chip array first, or loop over the array itself"
        return Diagnosis(cause, _either(uncached.get(trip.sink.array), by_hand))
    return None


def waits_between_runs(code: Iterable[Schedule], uncached: Mapping[Global, str]) -> Diagnosis | None:
    """The same, of the code that a loop has round its inner loops. A stream that is opened there starts empty."""
    code = list(code)
    if waits := next(filter(None, (waits_for_memory(schedule, uncached) for schedule in code)), None):
        return waits
    for op in (task for schedule in code for task in schedule.stages if isinstance(task, Op)):
        if op.kind is Kind.OPEN:
            cause = f"the stream of `{subject(op)}` on {_lines([op.span])} cannot be opened ahead of its loop"
            return Diagnosis(
                cause, "make the loop's bounds independent of what the nest computes, and give it no early exit"
            )
    return None


def _either(first: str | None, second: str) -> str:
    return f"{first}; else {second}" if first else second


def limit_of(schedule: Schedule) -> Diagnosis | None:
    """What sets the II."""
    if schedule.scarce:
        return _scarce_operator(schedule)
    cycle = schedule.limit
    ops = [edge.sink for edge in cycle if isinstance(edge.sink, Op) and not is_wiring(edge.sink)]
    if not ops:
        return None
    reasons = {edge.why for edge in cycle}
    if reasons <= {Why.PORT, Why.PIPES}:
        return _shared_port(ops)
    slow = [op for op in ops if op.kind in FLOATS or schedule.graph.timings[op].latency] or ops
    steps = ", ".join(list(dict.fromkeys(f"{describe(op)} (line {op.span.line})" for op in slow))[:6])
    took = f"through {steps}, which takes {schedule.ii} cycles"
    if _keeps_pipes_in_order(cycle):
        took += " because operations on pipes keep their order"
    if stored := next((edge.sink for edge in cycle if edge.why is Why.STORED and isinstance(edge.sink, Op)), None):
        cause = f"a read of `{subject(stored)}` may need the write just before it, {took}"
        return Diagnosis(cause, "order the loops so that neighbouring iterations use different elements")
    if live := next((edge.source for edge in cycle if edge.why is Why.LIVE and isinstance(edge.source, Op)), None):
        cause = f"the Register `{subject(live)}` is written after it is read, {took}"
        return Diagnosis(cause, "keep the running value in a variable or a State, and only write it to the Register")
    if Why.CONTROL in reasons:
        cause = f"whether the loop goes on is decided {took}"
        return Diagnosis(cause, "loop over a range, and put the test in an `if` inside it")
    names = [edge.sink.current.name for edge in cycle if isinstance(edge.sink, Carry) and edge.sink.current.name]
    cause = f"{f'`{names[0]}`' if names else 'a value'} depends on its value in an earlier iteration {took}"
    for kind, whole in ((Kind.FADD, "sum"), (Kind.FMUL, "product")):
        if all(op.kind is kind for op in slow):
            return Diagnosis(cause, f"if the order of the {whole} does not matter, use @kernel(reassociate=True)")
    return Diagnosis(cause, "move work out of this cycle, interleave independent problems, or lower clock_mhz")


def _scarce_operator(schedule: Schedule) -> Diagnosis:
    users = {op: instance for op, (instance, _) in schedule.binding.items() if instance.type == schedule.scarce}
    first, count = next(iter(users)), len(set(users.values()))
    operators = f"{count} {'iterative ' * users[first].type.iterative}operator{'s' * (count > 1)}"
    work = f"{len(users)} {describe(first)} operations" if len(users) > 1 else f"the {describe(first)}"
    cause = f"there {'are' if count > 1 else 'is'} only {operators} for {work} ({_lines(op.span for op in users)})"
    return Diagnosis(cause, _MORE_OPERATORS)


def _keeps_pipes_in_order(cycle: Iterable[Edge]) -> bool:
    pairs = ((edge.source, edge.sink) for edge in cycle if edge.why in (Why.PORT, Why.PIPES))
    return any(isinstance(a, Op) and isinstance(b, Op) and a.attr != b.attr for a, b in pairs)


def _shared_port(ops: list[Op]) -> Diagnosis:
    first = ops[0]
    cause = f"{len(ops)} {describe(first)}s of `{subject(first)}` ({_lines(op.span for op in ops)}) share one port"
    if isinstance(first.attr, Channel):
        return Diagnosis(cause, "pass the values as one record, or use a pipe for each")
    if isinstance(first.attr, LiveRegister):
        return Diagnosis(cause, "write one element in each iteration, or use separate registers")
    if isinstance(first.attr, Storage):
        return Diagnosis(cause, "index at constant distances, so that the array can be banked, or use separate arrays")
    return Diagnosis(cause, "access neighbouring elements, which merge, or use separate arrays")


def _lines(spans: Iterable[Span]) -> str:
    numbers = sorted({span.line for span in spans})
    return f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
