"""Whole kernels, with what they call and `LAUNCHES`, the arguments to try them on."""

import collections
import re

import numpy as np

from tests.fuzz.loops import Loops
from tests.fuzz.model import LAUNCHES, Array, Axis, Index, Scope, Value, each, indent, is_float, spell


class TaskKernel(Loops):
    def __init__(self, seed):
        super().__init__(seed)
        self.options = {}
        self.extra_parameters = []  # as `parameters` yields them
        self.launch_options = {}  # name: its text in every launch

    def declare_variables(self, scope):
        for _ in range(self.rng.randint(0, 3)):
            kind = self.rng.choice([*self.types, *self.types, int, *([float] if self.floats else [bool])])
            scope.variables.append(variable := Value(self.name("v"), kind))
            # `total = 0` is how people start a sum of any type.
            first = "0" if kind in (np.int32, np.int64, np.float32) and self.chance(0.15) else self.literal(kind).text
            self.prologue.append(f"{variable.text} = {first}")

    def body(self, scope):
        if self.chance(0.12):
            self.options["may_alias"] = True
            self.types = self.types[:1] * 4 + self.types
        if self.chance(0.6):
            scope.results = (self.rng.choice(self.types),)
        scope.exits = ("return",)
        self.declare_variables(scope)
        lines = [line for _ in range(self.rng.choice([0, 0, 0, 1, 1, 2])) for line in self.declare_array(scope)]
        if not self.floats and self.chance(0.06):
            lines += self.exact_float_sum(scope)
        if self.chance(0.12):
            lines += self.wide_loops(scope)
            self.budget -= 2
        lines += self.work(scope)
        lines += self.report(scope, lines)
        return [*lines, self.returning(scope)] if scope.results else lines

    def work(self, scope):
        lines = []
        while self.budget > 0:
            lines += self.loop(scope) if self.chance(0.85) else self.statement(scope)
        return lines

    def exact_float_sum(self, scope):
        """A sum of small whole numbers or a product of ones and twos, which is the same in any order."""
        self.options["reassociate"] = True
        inner, name = scope.inner(), spell(kind := self.rng.choice([np.float32, np.float32, np.float64]))
        head, _ = self.for_range(scope, inner, 45)
        term = self.integer(inner, 1).text
        add = [f"total += {name}({term} & 63)" if self.chance(0.7) else f"total *= {name}(1 + ({term} & 1))"]
        self.observed.append(Value("total", kind))
        self.prologue.append(f"total = {name}(1)")
        return [*head, *indent([f"if {self.condition(inner)}:", *indent(add)] if self.chance(0.3) else add)]

    def output(self, kind, *extents):
        array = self.new_argument(kind, len(extents), writable=False)
        array.axes = [Axis(extent + each(0)) for extent in extents]
        return array.name

    def report(self, scope, body):
        """Store the variables and on-chip arrays that `body` uses, so that a wrong one shows."""
        mentions = collections.Counter(re.findall(r"\w+", " ".join(body)))
        lines, values = [], [variable for variable in scope.variables if mentions[variable.text]] + self.observed
        for kind, members in (
            (np.float64, [v for v in values if is_float(v.type)]),
            (np.int64, [v for v in values if not is_float(v.type)]),
        ):
            if members:
                name = self.output(kind, len(members))
                lines += [f"{name}[{k}] = {self.convert(value, kind).text}" for k, value in enumerate(members)]
        for array in scope.arrays:
            if array.name.startswith("chip") and mentions[array.name] > 1 and self.chance(0.8):
                counters = [self.name("j") for _ in array.axes]
                value = self.element(array, counters)
                output = self.output(value.type, *(axis.extent for axis in array.axes))
                copy = [f"{output}[{', '.join(counters)}] = {value.text}"]
                for counter, axis in zip(counters[::-1], array.axes[::-1], strict=True):
                    copy = [f"for {counter} in range({axis.extent[0]}):", *indent(copy)]
                lines += copy
        return lines

    def signature(self, declared):
        return ", ".join(declared)

    def source(self):
        scope = Scope()
        body = self.body(scope)
        # Rank is taken from use, and an array may so far have been used for its length alone.
        for array in self.arguments:
            if len(array.axes) > 1 and not (array.subscripted and any(f"{array.name}[" in line for line in body)):
                self.prologue.append(f"{', '.join('_' * len(array.axes))} = {array.name}.shape")
        parameters = [*self.parameters("may_alias" in self.options), *self.extra_parameters]
        for scalar in self.scalars:
            name = spell(scalar.type)
            parameters.append(
                (scalar.text, name, [f"Random({name}, (), {self.rng.randrange(100)})" for _ in range(LAUNCHES)])
            )
        given = {name: specs for name, _, specs in parameters} | self.launch_options
        launches = [
            f"dict({', '.join(f'{name}={specs[k]}' for name, specs in given.items())})" for k in range(LAUNCHES)
        ]
        fields = ", ".join(f"({name!r}, {spell(kind)})" for name, kind in self.record.items())
        kinds = ", ".join(map(spell, scope.results)).replace("np.bool_", "bool")
        result = kinds and (f" -> tuple[{kinds}]" if scope.results[1:] else f" -> {kinds}")
        signature = self.signature([f"{name}: {annotation}" for name, annotation, _ in parameters])
        return "\n".join(
            [
                f"RECORD = np.dtype([{fields}], align={self.chance(0.6)})",
                *self.definitions,
                f"@kernel({', '.join(f'{name}={value}' for name, value in self.options.items())})",
                f"def fuzzed({signature}){result}:",
                *indent(self.prologue + body),
                f"LAUNCHES = [{', '.join(launches)}]",
            ]
        )


class RangeKernel(TaskKernel):
    """An ND-range kernel without races: an item writes only its own elements, and reads others' after a barrier."""

    def __init__(self, seed):
        super().__init__(seed)
        rank = self.rng.choice([1, 1, 1, 2, 2, 3])
        self.local_size = [np.maximum(self.lengths({1: 6, 2: 3, 3: 2}[rank]), 1) for _ in range(rank)]
        self.groups = [np.maximum(self.lengths(3 if rank == 1 else 2), 1) for _ in range(rank)]
        self.global_size = [size * count for size, count in zip(self.local_size, self.groups, strict=True)]
        self.shared = []

    def signature(self, declared):
        return ", ".join(["item: Item", *declared])

    def new_data(self, write):
        if not write:
            return self.new_argument(writable=False)
        rank = len(self.global_size)
        flat = self.chance(0.4)
        array = self.new_argument(
            rank=1 if flat else rank, own="flat" if flat else ", ".join(f"g{d}" for d in range(rank))
        )
        array.axes = [Axis(extent) for extent in ([np.prod(self.global_size, axis=0)] if flat else self.global_size)]
        return array

    def append(self, scope):
        return self.store(scope)

    chase = append

    def identify(self, scope, stem, method, total, extents):
        """Name the item's ids in every dimension, and return their position in row-major order."""
        flat = ""
        for d, extent in enumerate(extents):
            self.prologue += [f"{stem}{d} = item.{method}({d})", f"{stem}_size{d} = item.{total}({d})"]
            scope.indices.append(Index(f"{stem}{d}", each(0), extent - 1, Index(f"{stem}_size{d}", extent, extent)))
            scope.readable.append(Value(f"{stem}_size{d}", int, small=True))
            flat = f"({flat}) * {stem}_size{d} + {stem}{d}" if flat else f"{stem}{d}"
        return flat

    def body(self, scope):
        grouped = self.chance(0.8)
        sizes = {"global_size": self.global_size} | ({"local_size": self.local_size} if grouped else {})
        for name, extents in sizes.items():
            self.launch_options[name] = [tuple(launch) for launch in np.transpose(extents).tolist()]
        if grouped:
            self.identify(scope, "group", "group_id", "num_groups", self.groups)
            self.prologue.append(f"me = {self.identify(scope, 'l', 'local_id', 'local_size', self.local_size)}")
        self.prologue.append(f"flat = {self.identify(scope, 'g', 'global_id', 'global_size', self.global_size)}")
        scope.readable += [Value(name, int, small=True) for name in ["flat", *["me"] * grouped]]
        scope.iterations = np.prod(self.global_size, axis=0)
        self.declare_variables(scope)
        lines = self.declare_array(scope.inner(arrays=scope.arrays)) if self.chance(0.3) else []
        if grouped:
            self.options["max_group_size"] = self.rng.choice([9, 16, 64])
            lines += [line for _ in range(self.rng.choice([1, 1, 1, 2])) for line in self.declare_shared(scope)]
            lines += self.phases(scope)
        else:
            scope.exits = ("return",)
        lines += self.block(scope)
        for variable in scope.variables[-2:]:
            target = self.place(scope, array=self.new_data(write=True))
            lines.append(f"{target.text} = {self.stored(variable, target.type)}")
        return lines

    def declare_shared(self, scope):
        kind, items = self.rng.choice(self.types), np.prod(self.local_size, axis=0)
        array = Array(self.name("tile"), kind, [Axis(items)], own="me")
        first = f"{array.name}[me] = {self.convert(self.expression(scope), kind).text}"
        scope.arrays.append(array)
        self.shared.append(array)
        if self.chance(0.3):
            specs = [f"LocalAccessor({count}, {spell(kind)})" for count in items]
            self.extra_parameters.append((array.name, f"Annotated[Array[{spell(kind)}], Local(max_size=12)]", specs))
            return [first]
        self.prologue.append(f"{array.name}_storage = local({items.max()}, {spell(kind)})")
        count = " * ".join(f"l_size{d}" for d in range(len(self.local_size)))
        return [f"{array.name} = {array.name}_storage[:{count}]", first]

    def phases(self, scope):
        """Barriers, in straight code or under control flow that the whole group shares."""
        style, inner = self.rng.choice(["straight", "straight", "for", "while", "if"]), scope.inner()
        if style == "straight" or scope.depth == 2:
            return self.exchange(scope)
        name, stop = self.name("j"), self.rng.choice([self.size(3), Index("group0 + 1", each(1), self.groups[0])])
        if style == "if":
            return [f"if {stop.text} != 1:", *indent(self.phases(inner))]
        self.enter(inner, name, each(0), stop)
        body = self.phases(inner)
        if self.chance(0.2):
            body += [f"if {name} == {self.size(3).text}:", "    break", *self.exchange(inner)]
        if self.chance(0.2):
            flags = self.new_argument(np.int32, 1, writable=False, below=3)
            flags.axes[0] = Axis(each(1))
            body = [f"if {flags.name}[0]:", *indent(body)]
        if style == "for":
            return [f"for {name} in range({stop.text}):", *indent(body)]
        return [f"{name} = 0", f"while {name} < {stop.text}:", *indent([*body, f"{name} += 1"])]

    def exchange(self, scope):
        """Read the other items' elements between two barriers, then change this item's."""
        for array in self.shared:
            array.own, array.writable = None, False
        reading = scope.inner()
        array = self.rng.choice(self.shared)
        scope.variables.append(seen := Value(self.name("v"), array.element))
        lines = [f"{seen.text} = {self.convert(self.taps(reading, array, 2), seen.type).text}", *self.block(reading, 2)]
        for shared in self.shared:
            shared.own, shared.writable = "me", True
        update = self.augmented(Value(f"{array.name}[me]", array.element), seen)
        return ["item.barrier()", *lines, "item.barrier()", *update, *self.block(scope, 1)]
