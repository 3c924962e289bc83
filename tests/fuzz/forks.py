"""Kernels that run stages `concurrently`, anywhere that a statement may stand.

No two stages race: each array is one stage's own, or none writes it. The stages of a call form a graph without cycles.
Each makes one transfer on each of its pipes in each trip of its loop, so any depth is enough. Beside that, a stage may
send any number of values to a follower, which takes them until the last.
"""

import contextlib
from dataclasses import dataclass, field

import numpy as np

from tests.fuzz.lasting import LastingKernel
from tests.fuzz.loops import MAX_ITERATIONS
from tests.fuzz.model import Array, Axis, Value, constant, each, indent, spell
from tests.fuzz.pipes import DEPTHS


@dataclass
class _Stage:
    name: str
    inputs: list = field(default_factory=list)  # functions from a scope and the loop's variable to lines
    outputs: list = field(default_factory=list)
    leader: tuple | None = None  # the pipe that it follows, and its type
    follower: tuple | None = None


class ForkKernel(LastingKernel):
    def __init__(self, seed):
        super().__init__(seed)
        self.hidden = set()  # the arrays of the stages that run beside the one being written
        self.frozen = set()  # those that several of them read
        self.handed = set()  # those that only tokens give access to
        self.follower = None
        self.nesting = 0
        self.forks = 0

    def body(self, scope):
        lines = super().body(scope)
        self.options.pop("may_alias", None)
        return lines

    def work(self, scope):
        lines = super().work(scope) if self.chance(0.6) else []
        if not self.forks:
            lines += self.fork(scope)
        self.budget = self.rng.choice([0, 1, 1, 2])
        return lines + super().work(scope)

    def visible(self, scope, write=False):
        barred = self.hidden | self.handed
        return [array for array in super().visible(scope, write) if (array.root or array) not in barred]

    def writable_records(self):
        return [array for array in self.registers if array not in self.hidden | self.frozen]

    def statement(self, scope):
        if self.forks < 2 and self.nesting < 2 and scope.iterations.max() <= 20 and self.chance(0.25):
            return self.fork(scope)
        return super().statement(scope)

    def store(self, scope, value=None):
        if not self.follower or self.chance(0.4):
            return super().store(scope, value)
        pipe, kind = self.follower
        return [f"{pipe}.write({self.convert(value or self.expression(scope), kind).text})"]

    # The call

    def fork(self, scope):
        self.forks += 1
        stages = [_Stage(self.name("stage")) for _ in range(self.rng.choice([1, 2, 2, 2, 3, 3, 4]))]
        trips = self.size(max(min(self.rng.choice([4, 12, 30]), MAX_ITERATIONS // max(scope.iterations.max(), 1)), 2))
        for at, reader in enumerate(stages[1:], 1):
            for writer in self.rng.choices(stages[:at], k=self.rng.choice([0, 1, 1, 1, 1, 2])):
                send, receive = self.pick({self.values: 3, self.tokens: 2, self.blocks: 2})(trips)
                writer.outputs.append(send)
                reader.inputs.append(receive)
        while len(stages) < 4 and self.chance(0.3):
            leader, kind = stages[-1], self.rng.choice(self.types)
            leader.follower = self.pipe(kind, f"{self.rng.choice(DEPTHS)}, packets=True"), kind
            stages.append(_Stage(self.name("stage"), leader=leader.follower))

        shared = [array.root or array for array in self.visible(scope)]
        shared += [variable for variable in scope.variables if variable.text.endswith(".value")]
        owners = {thing: self.rng.choice([*stages, None]) for thing in dict.fromkeys(shared)}
        lines, calls = [], []
        for stage in stages:
            known = len(self.arguments)
            with self.within(stage, scope, owners) as inner:
                lines += [f"def {stage.name}():", *indent(self.stage_body(stage, inner, trips))]
            owners |= {array: stage for array in self.arguments[known:] if array.writable}
            results = [Value(self.name("v"), kind) for kind in inner.results]
            calls.append((self.rng.choice([stage.name, f"lambda: {stage.name}()"]), results))
        self.rng.shuffle(calls)
        targets = "".join(f"({', '.join(value.text for value in results) or '_'}), " for _, results in calls)
        returned = [value for _, results in calls for value in results]
        scope.variables += returned
        lines.append(f"{targets} = concurrently({', '.join(call for call, _ in calls)})")
        return lines + [line for value in returned if self.chance(0.7) for line in self.store(scope, value)]

    @contextlib.contextmanager
    def within(self, stage, scope, owners):
        """The scope of a stage, in which the others' arrays cannot be seen."""
        before = self.hidden, self.frozen, self.follower, self.process, self.budget
        self.hidden = self.hidden | {thing for thing, owner in owners.items() if owner and owner is not stage}
        self.frozen = self.frozen | {thing for thing, owner in owners.items() if not owner}
        self.follower, self.process, self.budget = stage.follower, stage.name, self.rng.choice([1, 1, 2, 3])
        lent = [array for array in self.visible(scope, write=True) if (array.root or array) in self.frozen]
        inner = scope.inner(exits=(), in_helper=True, depth=0)
        inner.results = tuple(self.rng.choices(self.types, k=self.rng.choice([0, 0, 1, 1, 2])))
        inner.variables = [variable for variable in scope.variables if owners.get(variable) is stage]
        inner.readable = [value for value in scope.readable + scope.variables if value not in self.hidden]
        for array in lent:
            array.writable = False
        self.nesting += 1
        yield inner
        self.nesting -= 1
        for array in lent:
            array.writable = True
        self.hidden, self.frozen, self.follower, self.process, self.budget = before

    def stage_body(self, stage, scope, trips):
        lines = self.declare_array(scope) if self.chance(0.15) else []
        totals = [Value(self.name("v"), kind) for kind in scope.results]
        lines += [f"{total.text} = {self.literal(total.type).text}" for total in totals]
        scope.variables += totals
        if self.chance(0.15):
            lines += self.statement(scope)
        inner, index = scope.inner(), self.name("j")
        if stage.leader:
            pipe, kind = stage.leader
            value = Value(self.name("x"), kind)
            inner.readable += [value] * 4
            inner.in_while = True
            body = [f"{value.text}, _, last = {pipe}.read()", "if last:", "    break", *self.use(inner, value, totals)]
            lines += ["while True:", *indent(body)]
        elif stage.inputs or stage.outputs:
            self.enter(inner, index, each(0), trips)
            body = [line for receive in stage.inputs for line in receive(inner, index, totals)]
            body += self.block(inner, 2) if self.chance(0.4) else []
            body += [line for send in stage.outputs for line in send(inner, index)]
            lines += [f"for {index} in {self.hinted(f'range({trips.text})')}:", *indent(body)]
        else:
            lines += self.loop(scope)
        if self.chance(0.15):
            lines += self.statement(scope)
        if stage.follower:
            lines.append(f"{stage.follower[0]}.write(0, last=True)")
        return [*lines, f"return {', '.join(total.text for total in totals)}"]

    def use(self, scope, value, totals):
        if totals and self.chance(0.6):
            return self.reduce(scope, self.rng.choice(totals), value)
        return self.store(scope, value)

    # The kinds of edge. Each gives the writer's part and the reader's.

    def pipe(self, kind, options):
        self.definitions.append(f"{(name := self.name('pipe'))} = Pipe({spell(kind)}, {options})")
        return name

    def values(self, _):
        kind = self.rng.choice(self.types)
        pipe = self.pipe(kind, self.rng.choice(DEPTHS))

        def send(scope, _):
            first, second = (f"{pipe}.write({self.convert(self.expression(scope), kind).text})" for _ in range(2))
            return [first] if self.chance(0.8) else [f"if {self.condition(scope)}:", f" {first}", "else:", f" {second}"]

        def receive(scope, _, totals):
            scope.readable += [value := Value(self.name("x"), kind)] * 3
            return [f"{value.text} = {pipe}.read()", *self.use(scope, value, totals)]

        return send, receive

    def tokens(self, trips):
        """An element or a row of an argument, or of a Register, is handed over."""
        kind, width = self.rng.choice(self.types), self.rng.choice([0, 0, 3, 20])
        pipe, extents = self.pipe(np.int32, self.rng.choice(DEPTHS)), [trips.hi, *[each(width)] * bool(width)]
        if self.chance(0.3):
            shape = tuple(max(int(extent.max()), 1) for extent in extents)
            self.definitions.append(f"{(name := self.name('handed'))} = Register({spell(kind)}, shape={shape})")
        else:
            name = self.output(kind, *extents)
            self.handed.add(self.arguments[-1])

        def send(scope, index):
            lines = self.sweep(scope, name, [index], width, lambda inner, at: self.fill(inner, Value(at, kind)))
            return [*lines, f"{pipe}.write({index})"]

        def receive(scope, index, totals):
            row = self.rng.choice([index, self.name("x")])
            lines = self.sweep(scope, name, [row], width, lambda inner, at: self.use(inner, Value(at, kind), totals))
            return [f"{pipe}.read()" if row == index else f"{row} = {pipe}.read()", *lines]

        return send, receive

    def blocks(self, _):
        kind, width = self.rng.choice(self.types), self.rng.choice([1, 2, 5, 8, 17, 20])
        pipe = self.pipe(kind, f"{self.rng.choice([0, 0, 1, 2])}, shape={width}")

        def send(scope, _):
            name, style = self.name("chip"), self.rng.choice(["empty", "empty", "zeros", "kept"])
            lines = [f"{name} = np.{style}({width}, {spell(kind)})"]
            if style == "kept":
                lines = []
                self.definitions.append(f"{name} = State({spell(kind)}, 1, shape={width})")
            block = Array(name, kind, [Axis(each(width))], on_chip=True)
            if style == "empty" or self.chance(0.5):
                lines += self.sweep(scope, name, [], width, lambda inner, at: self.fill(inner, Value(at, kind)))
            if style != "empty" or self.chance(0.3):
                lines += self.modify(scope, block)
            write = f"{pipe}.write({name}{self.rng.choice(['', '', '', '', '[::-1]', '[:]'])})"
            if self.chance(0.2):
                other = self.rng.choice([write, f"{pipe}.write({self.convert(self.leaf(scope), kind).text})"])
                lines += [f"if {self.condition(scope)}:", *indent([*self.modify(scope, block), write]), "else:"]
                write = f"    {other}"
            return [*lines, write, *(self.store(scope, self.place(scope, array=block)) if self.chance(0.2) else [])]

        def receive(scope, _, totals):
            block = Array(self.name("chip"), kind, [Axis(each(width))], writable=self.chance(0.3), on_chip=True)
            scope.arrays.append(block)
            lines = [f"{block.name} = {pipe}.read()", *(self.modify(scope, block) if block.writable else [])]
            if self.chance(0.4):
                return lines + self.use(scope, self.taps(scope, block, 2), totals)
            return lines + self.sweep(scope, block.name, [], width, lambda s, at: self.use(s, Value(at, kind), totals))

        return send, receive

    def sweep(self, scope, name, subscripts, width, work):
        """`work` for each element of a row, or with no `width` for one element."""
        if not width:
            return work(scope, f"{name}[{', '.join(subscripts)}]")
        inner, column = scope.inner(), self.name("j")
        self.enter(inner, column, each(0), constant(width))
        span = self.hinted(self.rng.choice([f"range({width})"] * 3 + [f"reversed(range({width}))"]))
        return [f"for {column} in {span}:", *indent(work(inner, f"{name}[{', '.join([*subscripts, column])}]"))]

    def fill(self, scope, target):
        return [f"{target.text} = {self.stored(self.expression(scope, 1), target.type)}"]

    def modify(self, scope, block):
        return self.augmented(self.place(scope, write=True, array=block), self.leaf(scope))
