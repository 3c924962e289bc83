"""The generator's third layer: statements other than loops. Each method returns lines of source."""

import math
import re

import numpy as np

from tests.fuzz.expressions import Expressions, result_type
from tests.fuzz.model import INTEGERS, Array, Axis, Index, Value, each, indent, is_float, spell


class Statements(Expressions):
    def __init__(self, seed):
        super().__init__(seed)
        self.budget = self.rng.choice([1, 1, 2, 2, 2, 3, 3, 4, 8])  # statements left to write
        self.prologue = []  # lines at the start of the kernel
        self.observed = []  # values that the kernel stores as it ends

    def loop(self, scope):
        raise NotImplementedError

    def block(self, scope, most=3):
        lines = self.statement(scope)
        for _ in range(self.rng.randrange(most)):
            if self.budget > 0:
                lines += self.statement(scope)
        return lines

    def statement(self, scope):
        self.budget -= 1
        forms = {self.store: 8, self.update: 3, self.assign: 3, self.reduce: 3, self.define: 2, self.swap: 1}
        forms |= {self.window: 2, self.recurrence: 2, self.append: 1.5, self.leave: 1.5, self.name_part: 1.5}
        forms |= {self.scramble: 1, self.chase: 0.7, self.copy_record: 0.5, self.narrow: 2}
        forms |= {self.huge_sum: 1, self.fill_end: 0.4}
        if self.budget > 0 and scope.depth < 4:
            forms |= {self.branch: 3, self.call: 1, self.loop: 2, self.declare_array: 0.5}
        return self.pick(forms)(scope)

    def stored(self, value, kind):
        """Text to store into an element of type `kind`, at times leaving the conversion to the store."""
        implicit = is_float(kind) or kind is np.bool_ or value.small or np.can_cast(value.type, kind)
        return (value if implicit and value.type is not int and self.chance(0.7) else self.convert(value, kind)).text

    def store(self, scope, value=None):
        value = value or self.expression(scope)
        target = self.place(scope, write=True)
        return [f"{target.text} = {self.stored(value, target.type)}"]

    def augmented(self, target, value):
        operators = "+++-*" if is_float(target.type) else "&|^" if target.type in (bool, np.bool_) else "++++-*&|^"
        operator = self.rng.choice(operators)
        value = self.fit(value, target.type)
        if result_type(f"{{}} {operator} {{}}", target.type, value.type) is not target.type:
            value = self.convert(value, target.type)
        return [f"{target.text} {operator}= {value.text}"]

    def update(self, scope):
        value = self.literal(int) if self.chance(0.3) else self.expression(scope)
        return self.augmented(self.place(scope, write=True), value)

    def bounded(self, value, kind):
        """A value for a variable of type `kind`. A Python integer must not be able to grow without end."""
        text = self.convert(value, kind).text
        return (
            f"{text} {self.rng.choice(['% 1009', '& 0xFFFF', '% 7', '% 1000000007', '% -50'])}" if kind is int else text
        )

    def assign(self, scope):
        if not scope.variables:
            return self.define(scope)
        target = self.rng.choice(scope.variables)
        return [f"{target.text} = {self.bounded(self.expression(scope), target.type)}"]

    def define(self, scope):
        value = self.expression(scope)
        scope.variables.append(variable := Value(self.name("v"), value.type))
        return [f"{variable.text} = {self.bounded(value, value.type)}"]

    def reduce(self, scope, target=None, value=None):
        if not scope.variables:
            return self.define(scope)
        target, value = (
            target or self.rng.choice(scope.variables),
            value or self.expression(scope, self.rng.randint(0, 1)),
        )
        if target.type is int:
            term = self.convert(self.convert(value, self.rng.choice([np.uint8, np.int16, np.int32])), int)
            return [f"{target.text} {self.rng.choice('++-')}= {self.rng.choice([term.text, 1])}"]
        if self.chance(0.25):
            extreme = self.rng.choice(["min", "max"])
            return [f"{target.text} = {extreme}({target.text}, {self.convert(value, target.type).text})"]
        return self.augmented(target, value)

    def huge_sum(self, scope):
        """A Python integer that sums past 64 bits, or past the NumPy type that shares its variable."""
        if scope.in_helper or scope.in_while:
            return self.reduce(scope)
        name, kind = self.name("sum"), self.rng.choice([np.int64, np.int64, np.uint64, np.int32, np.uint32])
        term = self.place(scope, array=self.new_argument(kind, 1, writable=False))
        self.prologue.append(f"{name} = 0")
        self.observed += [Value(f"int({name})", int), Value(f"(int({name}) >> {self.rng.choice([30, 60, 100])})", int)]
        if self.chance(0.3) and term.type is kind:
            test = f"{term.text} & 7 == 1" if self.chance(0.6) else self.condition(scope, 0)
            return [f"if {test}:", f"    {name} = {term.text}", "else:", f"    {name} += int({term.text})"]
        factor = self.rng.choice(["", "", " << 40", f" * int({self.integer(scope, 0).text})"])
        add = f"{name} {self.rng.choice('++-')}= int({self.convert(term, kind).text}){factor}"
        return [f"if {self.condition(scope, 0)}:", f"    {add}"] if self.chance(0.3) else [add]

    def fill_end(self, scope):
        """A store to a whole slice or row that is counted from the end."""
        known = [array for array in self.visible(scope, write=True) if array.axes and not array.own]
        known = [array for array in known if not isinstance(array.element, dict)]
        array = self.rng.choice(known) if known else None
        text, need = self.negative_index(scope) or ("-1", 1)
        if array is None or not array.axes[0].admit(need, scope):
            return self.store(scope)
        forms = [f"{text}:", f":{text}"] if len(array.axes) == 1 else [f"{text}, :"]
        return [f"{array.name}[{self.rng.choice(forms)}] = {self.convert(self.leaf(scope), array.element).text}"]

    def narrow(self, scope):
        """A chain of one operator, a branch that narrows its range, and more of the chain."""
        kind, name = self.rng.choice([kind for kind in self.types if kind in INTEGERS]), self.name("v")
        operator = self.rng.choice("|||&&^+*")
        limit, other = self.rng.choice([(1, 1)] * 5 + [(1, 0), (1, 0), (0, 0), (0, 1), (3, 3), (7, 0), (127, 127)])
        bound = f"{spell(kind)}({other})"
        branch = self.rng.choice(
            [
                *[[f"if {name} > {limit}:", f"    {name} = {bound}"]] * 2,
                [
                    f"if {name} < 0:",
                    f"    {name} = {spell(kind)}(0)",
                    f"elif {name} > {limit}:",
                    f"    {name} = {bound}",
                ],
                [f"{name} = {name} if 0 <= {name} <= {limit} else {bound}"],
                [f"{name} = {bound} if {name} > {limit} or {name} < 0 else {name}"],
                [f"if {name} {self.rng.choice(['!=', '==', '<'])} {limit}:", f"    {name} = {bound}"],
                [f"{name} = min(max({name}, {spell(kind)}(0)), {spell(kind)}({limit}))"],
            ]
        )

        def terms(count):
            return [self.convert(self.operand(scope, self.rng.choice([0, 0, 1])), kind).text for _ in range(count)]

        first = f"{name} = {f' {operator} '.join(terms(self.rng.choice([1, 2, 2, 2, 3])))}"
        rest = [name, *terms(self.rng.randint(1, 2))]
        self.rng.shuffle(rest)
        store = self.store(scope, Value(f"({f' {operator} '.join(rest)})", kind))
        if self.chance(0.3):  # a second use keeps a chain from being merged into the next
            scope.variables.append(Value(name, kind))
        return [first, *branch, *store]

    def scramble(self, scope):
        """Rounds of shifts and XORs, as in a CRC or a random number generator."""
        known = [variable for variable in scope.variables if variable.type in INTEGERS]
        if not known:
            return self.define(scope)
        target = self.rng.choice(known)
        x, bits = target.text, np.iinfo(target.type).bits
        taps, count = self.literal(target.type).text, self.rng.randrange(1, bits)
        gate = f"{x} >> {count} & 1" if count % 2 else f"{x} >> {bits - 1}"  # a sign is 0 or -1
        rounds = [
            f"{x} = {x} >> 1 ^ {taps} if {x} & 1 else {x} >> 1",
            f"{x} = {x} << 1 ^ ({taps} if {x} >> {bits - 1} else {spell(target.type)}(0))",
            f"{x} = {x} >> 1 ^ {taps} & -({x} & 1)",
            f"{x} = {x} << 1 ^ ({gate}) * {taps}",
            f"{x} ^= {x} {self.rng.choice(['<<', '>>'])} {count}",
            f"{x} = ~({x} << {count} | {x} >> {bits - count})",
        ]
        body = self.rng.sample(rounds, self.rng.randint(1, 2))
        mixed_in = f"{x} ^= {self.convert(self.leaf(scope), target.type).text}"
        return [mixed_in, f"for _ in range({self.rng.randint(1, 8)}):", *indent(body)]

    def chase(self, scope):
        """An index that is carried from one iteration to the next, and steps or follows links."""
        if scope.in_helper:
            return self.store(scope)
        name, links = self.name("node"), self.new_argument(np.int32, 1, writable=False, below=6)
        links.axes[0] = Axis(each(7))
        self.prologue.append(f"{name} = {self.rng.choice(['0', 'i32(1)'])}")
        self.observed.append(Value(f"int({name})", int))
        lines = [f"{name} = {links.name}[{name}]", f"if {self.condition(scope)}:", f"    {name} += 1"]
        inner = scope.inner()
        inner.indices.append(Index(name, each(0), each(6)))
        return lines + self.store(inner)

    def copy_record(self, scope):
        records = [array for array in self.visible(scope) if isinstance(array.element, dict) and array.axes]
        if targets := [array for array in records if array.writable]:
            pair = self.rng.choice(targets), self.rng.choice(records)
            if all(places := [self.subscripts(scope, array) for array in pair]):
                return [" = ".join(f"{array.name}[{', '.join(at)}]" for array, at in zip(pair, places, strict=True))]
        return self.store(scope)

    def swap(self, scope):
        a, b = (
            self.rng.choice(scope.variables) if scope.variables and self.chance(0.5) else self.place(scope, write=True)
            for _ in range(2)
        )
        return [f"{a.text}, {b.text} = {self.bounded(b, a.type)}, {self.bounded(a, b.type)}"]

    def taps(self, scope, array, count):
        """A weighted sum of elements of one array, which are mostly neighbours."""
        total = self.place(scope, array=array)
        for _ in range(count - 1):
            tap = self.place(scope, array=array)
            total = self.binary(
                self.rng.choice("++-"), total, self.binary("*", tap, Value("3", int, True)) if self.chance(0.3) else tap
            )
        return total

    def window(self, scope):
        return self.store(scope, self.taps(scope, self.new_data(write=False), self.rng.randint(2, 5)))

    def recurrence(self, scope):
        known = self.visible(scope, write=True)
        array = self.rng.choice(known) if known and self.chance(0.6) else self.new_data(write=True)
        value = self.binary(self.rng.choice("+-"), self.taps(scope, array, self.rng.randint(1, 2)), self.leaf(scope))
        target = self.place(scope, write=True, array=array)
        return [f"{target.text} = {self.stored(value, target.type)}"]

    def append(self, scope):
        if scope.in_helper:
            return self.store(scope)
        value, kind = self.expression(scope), self.rng.choice([int, int, np.int32, np.uint32])
        array, count = self.new_argument(self.rng.choice(self.types), 1, writable=False), self.name("count")
        repeats = self.rng.choice([1, 1, 2])
        array.axes[0].extent = scope.iterations * repeats
        self.prologue.append(f"{count} = {spell(kind)}(0)" if kind is not int else f"{count} = 0")
        self.observed.append(Value(count, kind))
        lines = [f"{array.name}[{count}] = {self.stored(value, array.element)}", f"{count} += 1"]
        if self.chance(0.2):
            lines = [lines[1], lines[0].replace(f"[{count}]", f"[{count} - 1]")]
        return [line for _ in range(repeats) for line in (f"if {self.condition(scope)}:", *indent(lines))]

    def returning(self, scope):
        return f"return {', '.join(self.convert(self.expression(scope), kind).text for kind in scope.results)}".strip()

    def leave(self, scope):
        if not scope.exits:
            return self.store(scope)
        inner, word = scope.inner(), self.rng.choice(scope.exits)
        before = self.assign(inner) if self.chance(0.3) else []
        return [f"if {self.condition(scope)}:", *indent([*before, self.returning(inner) if word == "return" else word])]

    def branch(self, scope):
        lines = [f"if {self.condition(scope)}:", *indent(self.block(scope.inner(), 2))]
        if self.chance(0.2):
            lines += [f"elif {self.condition(scope)}:", *indent(self.block(scope.inner(), 2))]
        return [*lines, "else:", *indent(self.block(scope.inner(), 2))] if self.chance(0.5) else lines

    def call(self, scope):
        """A helper whose parameters have the names of what its body uses from the caller."""
        results = tuple(self.rng.choices(self.types, k=self.rng.choice([0, 1, 1, 2])))
        inner = scope.inner(exits=("return",), results=results, in_helper=True)
        body = [*self.block(inner), self.returning(inner)]
        outside = {x.text for x in scope.variables + scope.readable + scope.indices + self.scalars}
        outside |= {array.name for array in self.arguments + scope.arrays} | {size.text for size, _ in self.sizes}
        outside |= {name for name, _, _ in self.residues}
        used = sorted(name for name in outside & set(re.findall(r"\w+", " ".join(body))) if name.islower())
        call = f"{self.name('helper')}({', '.join(used)})"
        self.definitions += [f"def {call}:", *indent(body)]
        targets = [Value(self.name("v"), kind) for kind in results]
        scope.variables += targets
        return [f"{', '.join(target.text for target in targets)} = {call}" if targets else call]

    def name_part(self, scope):
        """Bind a row, a record or a slice to a name."""
        known = [array for array in self.visible(scope) if array.axes and not array.own]
        if not known:
            return self.store(scope)
        array = self.rng.choice(known)
        if len(array.axes) > 1 or isinstance(array.element, dict):
            subscripts, axes = self.subscripts(scope, array, 1), array.axes[1:]
            if subscripts is None:
                return self.store(scope)
            text = subscripts[0]
        else:
            text, axes = self.slice_of(scope, array.axes[0])
        scope.arrays.append(part := array.part(self.name("part"), axes))
        return [f"{part.name} = {array.name}[{text}]", *self.store(scope, self.place(scope, array=part))]

    def slice_of(self, scope, axis):
        if scope.indices and self.chance(0.5):
            start, length = self.affine(scope, axis), self.rng.randint(1, 6)
            if axis.admit(start.hi + length, scope):
                return f"{start.text} : {(start + length).text}", [Axis(each(length))]
        axis.admit(self.lengths(12), scope)
        axis.limit = 0
        bounds = [self.rng.choice(options) for options in ([None, 1, 2, -3], [None, None, -1, 5], [None] * 4 + [2, -1])]
        extents = np.array([len(range(extent)[slice(*bounds)]) for extent in axis.extent])
        return ":".join("" if bound is None else str(bound) for bound in bounds), [Axis(extents)]

    def numbers(self, kind, count):
        if is_float(kind):
            return [self.rng.randint(-40, 40) / 8 for _ in range(count)]
        lo, hi = (np.iinfo(kind).min, np.iinfo(kind).max) if kind in INTEGERS else (0, 1)
        return [self.rng.randint(lo, hi) >> self.rng.choice([0, 4]) for _ in range(count)]

    def declare_array(self, scope):
        """An on-chip array, or a constant table."""
        kind = self.rng.choice(self.types)
        shapes = [(2,), (4,), (5,), (8,), (8,), (16,), (24,), (48,), (3, 4), (4, 8), (2, 2, 3)]
        shape = self.rng.choice(shapes + ([(256,), (300,), (20, 16)] if scope.depth == 0 else []))
        axes, style = (
            [Axis(each(n)) for n in shape],
            self.rng.choice(["zeros", "zeros", "full", "array", "table", "record"]),
        )
        listed = np.array(self.numbers(kind, math.prod(shape)), object).reshape(shape).tolist()
        if style == "table":
            scope.arrays.append(table := Array(self.name("TABLE"), kind, axes, writable=False, on_chip=True))
            self.definitions.append(f"{table.name} = np.array({listed}, {spell(kind)})")
            return []
        scope.arrays.append(
            array := Array(self.name("chip"), self.record if style == "record" else kind, axes, on_chip=True)
        )
        if style == "record":
            return [f"{array.name} = np.zeros({shape}, RECORD)"]
        if style == "array" and math.prod(shape) <= 16:
            return [f"{array.name} = np.array({listed}, {spell(kind)})"]
        fill = f"full({shape}, {self.literal(kind).text}" if style == "full" else f"zeros({shape}"
        return [f"{array.name} = np.{fill}, {spell(kind)})"]
