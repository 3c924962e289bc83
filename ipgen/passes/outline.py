"""Outlining: the passes see each stage of a `concurrently` as a kernel of its own, and the rest as one more.

What a stage takes from the code round it becomes its inputs, which are steady while it runs. In place of the stages,
that code gets a stub that no pass can see through:

    fence every array; loop: send the inputs; try to receive the results, until they come; fence every array
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from ipgen.analysis.uses import count_uses, inputs_of
from ipgen.ir.attributes import Access, Channel, Storage
from ipgen.ir.nodes import Block, Carry, Function, Kind, Loop, Op, Parallel, loops_in, operations, walk
from ipgen.ir.ops import FLOATS, PURE
from ipgen.ir.records import Record
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.stages import by_stage, stages_of
from ipgen.ir.types import Range

# A stage computes these again, so that its analyses see how its values are related.
_CHEAP = PURE - FLOATS - {Kind.MUL, Kind.FLOORDIV, Kind.MOD, Kind.LOOKUP, Kind.PARITY, Kind.EXTERN}


def stage_by_stage(function: Function, optimize: Callable[[Function], Function]) -> Function:
    function = _Pinner(function).function(function)
    outliner = _Outliner(function)
    rest = optimize(outliner.function(function))
    for fork in outliner.forks.values():
        fork.stages = [optimize(stage) for stage in fork.stages]
    return _Joiner(rest, outliner.forks).function(rest)


class _Pinner(Rewriter):
    """Marks the on-chip arrays that more than one part uses."""

    def __init__(self, function: Function) -> None:
        super().__init__(function.span)
        parts = [node.ahead for node in walk(function.body) if isinstance(node, Parallel)]
        parts.append([op for op, path in by_stage(function.body) if not path])
        users = Counter(ram for part in parts for ram in {op.attr for op, path in by_stage(part) if not path})
        shared = (ram for ram, count in users.items() if count > 1 and isinstance(ram, Storage) and not ram.pinned)
        self.pinned: dict[object, Storage] = {ram: replace(ram, pinned=True) for ram in shared}

    def op(self, op: Op) -> Op:
        return self.copy(
            replace(op, attr=self.pinned[op.attr]) if isinstance(op.attr, Storage) and op.attr in self.pinned else op
        )


@dataclass
class _Fork:
    """The `carries` of each stage are its results."""

    processes: list[Parallel]
    stages: list[Function]
    inputs: list[Op]


class _Outliner(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__(function.span)
        self.whole = function
        self.uses = count_uses(function.body) + Counter(function.outputs)
        own = (op for op, path in by_stage(function.body) if not path)
        self.arrays = list(dict.fromkeys(op.array for op in own if isinstance(op.attr, Access)))
        self.forks: dict[Channel, _Fork] = {}
        self.returned: set[Op] = set()  # by the stages so far
        self.in_loops = {node for loop in loops_in(function.body) for node in loop.body}

    def parallel(self, parallel: Parallel) -> None:
        b = self.b
        processes = stages_of(parallel)
        inputs: dict[Op, Op] = {}
        results: list[Op] = []
        stages = []
        whole = replace(self.whole, repeats=self.whole.repeats or parallel in self.in_loops)
        # The pure operations between two stages only join their results, so they go after all of them.
        joins: Block = [node for process in reversed(processes) for node in process.body if isinstance(node, Op)]
        for process in processes:
            inner = count_uses(process.ahead)
            own = [value for value in _defined(process.ahead) if self.uses[value] > inner[value]]
            stages.append(
                _Stage(process, inputs, self.returned).function(
                    replace(whole, body=process.ahead, result=None, carries=[_result(value) for value in own])
                )
            )
            results += own
        self.returned.update(results)
        arguments, answers = Record(value.type for value in inputs), Record(value.type for value in results)
        call = Channel("stages", max(arguments.width, 1), 1, None, object(), barrier=True)
        answer = Channel("results", max(answers.width, 1), 1, None, object(), barrier=True)
        self.forks[call] = _Fork(processes, stages, list(inputs.values()))

        packed = arguments.pack(b, [self[value] for value in inputs])
        self._fence()
        stub = b.new_loop(None)
        word = b.carry(stub, 0, Range.of_bits(answer.width + 1))
        with b.body(stub):
            b.effect(Kind.SEND, 1, packed, attr=call)
            word.next = b.effect(Kind.TRY_RECEIVE, 1, attr=answer, type=word.current.type)
            stub.again = b.not_(b.shr(word.next, answer.width))
        self._fence()
        self.values.update(zip(results, answers.unpack(b, word.final), strict=True))
        self.block(joins)

    def _fence(self) -> None:
        for array in self.arrays:
            self.b.effect(Kind.FENCE, 1, attr=array)


def _result(value: Op) -> Carry:
    unused = Op(Kind.INPUT, (), value.type, value.span)
    return Carry(
        unused, Op(Kind.CONST, (), Range(value.type.lo, value.type.lo), value.span, value.type.lo), value, unused
    )


def _defined(block: Block) -> list[Op]:
    values = []
    for node in walk(block):
        if isinstance(node, Op):
            values.append(node)
        elif isinstance(node, Loop):
            values += [node.index, *(value for carry in node.carries for value in (carry.current, carry.final))]
    return values


class _Stage(Rewriter):
    """Copies a stage. `inputs` gains an INPUT for each value from outside that it cannot compute again.

    It cannot do so for what another stage has `returned`, whose operands stay in that stage.
    """

    def __init__(self, process: Parallel, inputs: dict[Op, Op], returned: set[Op]) -> None:
        super().__init__(process.span)

        def is_cheap(value: Op) -> bool:
            return value.kind in _CHEAP and value not in returned

        own = set(_defined(process.ahead))
        pending = [value for node in walk(process.ahead) for value in inputs_of(node) if value not in own]
        outside: set[Op] = set()
        while pending:
            if (value := pending.pop()) not in outside and value.kind not in (Kind.CONST, Kind.INPUT):
                outside.add(value)
                pending += value.operands if is_cheap(value) else ()
        for value in sorted(outside, key=lambda value: value.serial):
            if is_cheap(value):
                self.block([value])
            else:
                self.values[value] = inputs.setdefault(value, self.b.leaf(Kind.INPUT, value.type, value.name))


class _Joiner(Rewriter):
    def __init__(self, function: Function, forks: dict[Channel, _Fork]) -> None:
        super().__init__(function.span)
        self.forks = forks

    def loop(self, loop: Loop) -> None:
        call = next(
            (op for op in loop.body if isinstance(op, Op) and op.kind is Kind.SEND and op.attr in self.forks), None
        )
        if call is None:
            return super().loop(loop)
        b, fork = self.b, self.forks[call.channel]
        arguments = Record(value.type for value in fork.inputs).unpack(b, self[call.operands[1]])
        self.values.update(zip(fork.inputs, arguments, strict=True))
        blocks = []
        for stage in fork.stages:
            with b.scope() as block:
                self.block(stage.body)
            blocks.append(block)
        rest: Block = []
        for process, block in reversed(list(zip(fork.processes, blocks, strict=True))):
            rest = [replace(process, ahead=block, body=rest)]
        b.block += rest
        results = [carry for stage in fork.stages for carry in stage.carries]
        word = Record(carry.current.type for carry in results).pack(b, [self[carry.next] for carry in results])
        answer = next(op for op in operations(loop.body) if op.kind is Kind.TRY_RECEIVE)
        self.values.update((carry.final, word) for carry in loop.carries if carry.next is answer)
        return None
