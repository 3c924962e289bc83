"""Programs of whole-array statements, whose reads meet their stores through views, branches, loops and calls."""

import re
import warnings

import numpy as np

from tests.fuzz.array_expressions import TYPES, ArrayExpressions, NoFit
from tests.fuzz.model import FLOATS, INTEGERS, LAUNCHES, indent, spell

HELPERS = """
def doubled(x):
    y = x + x
    y += x
    return y
def add_to(x, y):
    x += y
    return x
"""
ARGUMENTS = {"a": ("n",), "b": ("n",), "c": ("m",), "g": ("n", "m"), "h": ("n", "m"), "s": ("n", "n")}
LONGEST = 7


class ArrayKernel(ArrayExpressions):
    def __init__(self, seed):
        super().__init__(seed)
        self.lengths = self.pick(*["fixed"] * 4, *["bounded"] * 7, "free")
        least = self.pick(0, 0, 1, 3)
        sizes = [(self.rng.randint(4, LONGEST), self.rng.randint(3, 5))]
        sizes += [tuple(max(least, self.pick(0, 1, 2, 3, 5)) for _ in "nm") for _ in range(LAUNCHES - 1)]
        if self.lengths == "fixed":
            sizes = [self.pick(sizes[0], sizes[0], sizes[1])] * LAUNCHES
        steps = self.rng.sample(range(4), LAUNCHES)
        self.launches = [{"n": n, "m": m, "k": k} for (n, m), k in zip(sizes, steps, strict=True)]
        self.points = [own | {"i": i} for own in self.launches for i in range(LONGEST)]
        usual = self.pick(*TYPES)
        self.arguments = {name: (self.pick(usual, usual, self.pick(*TYPES)), own) for name, own in ARGUMENTS.items()}
        self.aliased = self.arguments["a"][0] is self.arguments["b"][0] and self.chance(0.15)
        self.shapes = dict(self.rng.sample(sorted(ARGUMENTS.items()), self.pick(2, 3, 4)))
        self.names = {"np": np, "i": 0, **self.launches[0], **{spell(kind): kind for kind in (*INTEGERS, *FLOATS)}}
        self.names |= {
            name: np.ones(self.shape_in(self.launches[0], own), kind) for name, (kind, own) in self.arguments.items()
        }
        exec(HELPERS, self.names)
        self.serial = 0

    def shape_in(self, launch, shape):
        return tuple(eval(length, {}, launch) for length in shape)

    def new_name(self, stem):
        self.serial += 1
        return f"{stem}{self.serial}"

    def temporaries(self):
        if not (names := [name for name in self.shapes if name not in ARGUMENTS]):
            raise NoFit
        return names

    def run(self, *lines):
        exec("\n".join(lines), self.names)
        return list(lines)

    def define(self, text, shape):
        lines = self.run(f"{(name := self.new_name('t'))} = {text}")
        self.shapes[name] = shape
        return lines

    def storable(self, text, target):
        """A float outside an integer type has no specified value in it."""
        return f"({text} > 1)" if self.dtype(text).kind == "f" and self.dtype(target).kind != "f" else text

    def in_place(self, text, target):
        if np.can_cast(self.dtype(f"{target}.dtype.type(0) + {text}"), self.dtype(target), "same_kind"):
            return text
        return f"np.asarray({self.storable(text, target)}).astype({spell(self.dtype(target).type)})"

    def target(self):
        self.focus = name = self.variable()
        if self.chance(0.1) and name in ARGUMENTS:
            return name + self.pick(".ravel()", ".reshape(-1)"), (f"({' * '.join(self.shapes[name])})",)
        return (name, self.shapes[name]) if self.chance(0.35) else self.any_part(name, self.shapes[name])

    def temporary(self):
        return self.define(self.array(shape := self.any_shape(), self.pick(1, 1, 2)), shape)

    def view(self):
        return self.define(*self.target())

    def scalar(self):
        lines = self.run(f"{(name := self.new_name('x'))} = {self.number(2)}")
        self.numbers.append(name)
        return lines

    def assignment(self):
        target, shape = self.target()
        value = self.storable(self.operand(shape, self.pick(0, 1, 1, 2)), target)
        # NumPy itself makes no copy where two rank-1 views overlap at different strides, and gives what its loop gives.
        if len(shape) == 1 and isinstance(own := eval(value, self.names), np.ndarray) and own.base is not None:
            value += "" if own.strides == eval(target, self.names).strides else ".copy()"
        return self.run(f"{target}[...] = {value}")

    def update(self):
        target, shape = self.target()
        value = self.in_place(self.operand(shape, self.pick(0, 1)), target)
        forms = [f"np.subtract({target}, {value}, out={target})", f"add_to({target}, {value})"]
        whole = target if target.isidentifier() or target.endswith("]") else f"{target}[...]"
        return self.run(self.pick(*forms, *(f"{whole} {symbol}= {value}" for symbol in "+++-*")))

    def element(self):
        self.focus = name = self.variable()
        key = ", ".join(map(self.index, self.shapes[name]))
        return self.run(f"{name}[{key}] = {self.pick('1', 'k', f'{name}[{key}] + {name}[{key}]')}")

    def masked(self):
        target, shape = self.target()
        own = shape[: self.pick(1, 2, 2)]
        mask, lines = self.mask(own, self.pick(0, 0, 1)), []
        if self.chance(0.5) or "(" in mask[1:]:
            lines = self.run(f"{(name := self.new_name('mask'))} = {mask}")
            lines += self.assignment() if self.chance(0.3) else []
            mask = name
        value = self.pick(self.number(1), f"{self.array(shape, 1)}[{mask}]")
        if self.chance(0.3):
            return lines + self.run(f"{target}[{mask}] += {self.in_place(value, target)}")
        return lines + self.run(f"{target}[{mask}] = {self.storable(f'({value} * 2)', target)}")

    def scattered(self):
        target, shape = self.target()
        count = self.any_length()
        at = self.indices((count,), shape[0], 0)
        value = self.in_place(f"({self.operand((count, *shape[1:]), 1)} * 2)", target)
        forms = [f"{target}[{at}] = {value}", f"{target}[{at}] += {value}"]
        return self.run(
            self.pick(*forms, *[f"np.add.at({target}, {at}, {value})"] * (self.dtype(value) == self.dtype(target)))
        )

    def rebinding(self):
        self.focus = name = self.pick(*self.temporaries())
        value, dtype = self.array(self.shapes[name], self.pick(0, 1, 1, 2)), self.dtype(name)
        if self.dtype(value) != dtype:
            value = f"{self.storable(value, name)}.astype({spell(dtype.type)})"
        return self.run(f"{name} = {value}")

    def swap(self):
        x = self.pick(*self.temporaries())
        alike = [y for y in self.temporaries() if (self.shapes[y], self.dtype(y)) == (self.shapes[x], self.dtype(x))]
        if (y := self.pick(*alike)) == x:
            raise NoFit
        return self.run(f"{x}, {y} = {y}, {x}")

    def result(self):
        return self.output(self.array(shape := self.any_shape(), 2), shape)

    def output(self, text, shape):
        if any(re.search(r"\bi\b", length) for length in shape):
            raise NoFit
        name = self.new_name("out")
        self.arguments[name] = (np.float64 if self.dtype(text).kind == "f" else np.int64, shape)
        return [f"{name}[...] {'+=' if self.counters and self.dtype(text) != np.uint64 else '='} {text}"]

    def block(self, depth):
        shapes, numbers = dict(self.shapes), list(self.numbers)
        lines = self.statements(self.pick(1, 2, 2, 3), depth + 1)
        self.shapes, self.numbers = shapes, numbers
        return indent(lines)

    def branch(self, depth):
        test = self.pick("k > 1", "k % 2", f"{self.number(1)} > 1")
        return [f"if {test}:", *self.block(depth), *(["else:", *self.block(depth)] if self.chance(0.4) else [])]

    def loop(self, depth):
        if self.counters:
            raise NoFit
        self.counters = {"i": (end := self.pick("2", "3", "k", "k", "n", "m"))}
        lines = [
            f"for i in {self.pick('', '', '', 'unroll' if end.isdigit() else '')}(range({end})):",
            *self.block(depth),
        ]
        self.counters = {}
        return lines

    def statements(self, count, depth):
        forms = [self.temporary] * 5 + [self.assignment, self.update] * 3 + [self.view, self.rebinding] * 2
        forms += [self.scalar, self.element, self.masked, self.masked, self.scattered, self.swap, self.result]
        forms += [lambda: self.branch(depth), lambda: self.loop(depth)] * (2 - depth)
        lines = []
        while count:
            before = dict(self.shapes), list(self.numbers)
            try:
                lines += self.pick(*forms)()
                count -= 1
            except (NoFit, ArithmeticError, AttributeError, IndexError, TypeError, ValueError):  # NumPy refuses it
                self.shapes, self.numbers = before
        return lines

    def parameter(self, name):
        kind, shape = self.arguments[name]
        seen = zip(*(self.shape_in(launch, shape) for launch in self.launches), strict=True)
        lengths = tuple(own[0] or None if self.lengths == "fixed" and len(set(own)) == 1 else None for own in seen)
        return f"{name}: Annotated[Array[{spell(kind)}], Shape{lengths}]"

    def data(self, name, launch, seed):
        kind, shape = self.arguments[name]
        pool = f", pool='a', at={self.pick(0, 1, 2)}" if self.aliased and name in "ab" else ""
        small = ", below=7" * (kind is np.float32)
        return f"{name}=Random({spell(kind)}, {self.shape_in(launch, shape)}, {seed}{small}{pool})"

    def prologue(self, names):
        yield "k = int(step) % 4"
        for length, bound in {"n": self.pick(8, 20, 300), "m": self.pick(5, 20)}.items():
            axes = [
                f"{name}.shape[{at}]"
                for name in names
                for at, own in enumerate(ARGUMENTS.get(name, ()))
                if own == length
            ]
            if self.lengths == "bounded":
                yield from (f"assert {axis} <= {bound}" for axis in axes)
            measured = axes[0] if axes else f"int({length}_given) % 8"
            yield f"{length} = {self.launches[0][length] if self.lengths == 'fixed' else measured}"

    def source(self):
        with warnings.catch_warnings(action="ignore"):
            lines = self.statements(self.pick(2, 3, 4, 5), 0)
            for name in [name for name in self.shapes if name not in ARGUMENTS]:
                lines += self.output(name, self.shapes[name])
        lines += [f"return i64({self.numbers[-1]})"] if self.numbers else []
        words = set(re.findall(r"\w+", "\n".join(lines)))
        names = [name for name in self.arguments if name in words]
        launches = []
        for seed, launch in enumerate(self.launches):
            given = [f"step=u8({launch['k']})", *(f"{length}_given=u8({launch[length]})" for length in "nm")]
            launches.append(f"dict({', '.join([*(self.data(name, launch, seed) for name in names), *given])})")
        parameters = ", ".join([*map(self.parameter, names), "step: u8", "n_given: u8", "m_given: u8"])
        return "\n".join(
            [
                "from ipgen import Shape",
                HELPERS,
                *["BUILD = dict(debug=True)"] * self.chance(0.1),
                "@kernel(may_alias=True)" if self.aliased else "@kernel",
                f"def fuzzed({parameters}){' -> i64' * bool(self.numbers)}:",
                *indent([*self.prologue(names), *lines]),
                f"LAUNCHES = [{', '.join(launches)}]",
            ]
        )
