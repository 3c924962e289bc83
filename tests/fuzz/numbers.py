"""Kernels that keep sized or complex numbers in arrays, variables, pipes, state and registers."""

import random
from typing import get_args

from ipgen.lang.numbers.fixed_point import Rounding
from tests.fuzz.expressions import COMPARISONS
from tests.fuzz.model import LAUNCHES, indent

LENGTH = 12  # of every array argument
CHIP_DEPTHS = (4, 4, 64)  # in registers, or in a RAM


class _NumberKernel:
    """A subclass has the types, `T0` and up, and the expressions. Whatever is read is declared as it is first used."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.types = {f"T{k}": self.new_type() for k in range(self.rng.randint(2, 4))}
        self.definitions, self.prologue, self.epilogue = [], [], []
        self.parameters = {}  # name: its annotation, and its type and shape in a launch
        self.places = {}  # name: the subscripts that it takes, and its type
        self.sums, self.temporaries, self.indices = [], [], []

    def pick(self, *choices):
        return self.rng.choice(choices)

    def chance(self, probability):
        return self.rng.random() < probability

    def any_type(self):
        return self.pick(*self.types)

    def memory_type(self):
        return self.any_type()

    def argument(self, stem, kind, shape=(LENGTH,)):
        name = f"{stem}{len(self.parameters)}"
        self.parameters[name] = (f"Array[{kind}]" if shape else kind, kind, shape)
        return name

    def subscript(self, length):
        index = self.pick(*self.indices, *self.indices, "0", "2")
        return self.pick(index, index, f"{index} + 1") if length >= LENGTH else f"{index} & {length - 1}"

    def new_place(self):
        kind, number = self.any_type(), len(self.places)
        style = self.pick("array", "array", "array", "variable", "variable", "chip", "chip", "State", "Register")
        if style == "array":
            kind = self.memory_type()
            name, length = self.argument("a", kind), LENGTH
        elif style == "variable":
            name, length = f"v{number}", 0
            self.prologue.append(f"{name} = {self.pick('0', f'{kind}({self.literal()})', self.scalar())}")
            self.epilogue += self.shown(name)
        elif style == "chip":
            name, length = f"chip{number}", self.pick(*CHIP_DEPTHS)
            self.prologue.append(f"{name} = {self.chip(kind, length)}")
            self.epilogue += self.shown(f"{name}[n & 3]")
        else:
            name, length = f"{style.lower()}{number}", self.pick(0, 0, *CHIP_DEPTHS)
            self.definitions.append(f"{name} = {style}({kind}, {kind}({self.literal()}), shape={length or None})")
            name += "" if length else ".value"
            self.epilogue += self.shown(f"{name}[n & 3]" if length else name)
        self.places[name] = length, kind
        return name

    def place(self):
        name = self.new_place() if self.chance(1.5 / (1 + len(self.places)) ** 1.5) else self.pick(*self.places)
        length, kind = self.places[name]
        return (f"{name}[{self.subscript(length)}]" if length else name), kind

    def scalar(self):
        known = [name for name in self.parameters if name.startswith("s")]
        return self.pick(*known) if known[1:] else self.argument("s", self.any_type(), ())

    def leaf(self):
        style = self.pick(*["place"] * 6, "scalar", "literal", "table", "temporary", "temporary")
        if style == "temporary" and self.temporaries:
            return self.pick(*self.temporaries)
        if style == "table":
            name = f"TABLE{len(self.definitions)}"
            self.definitions.append(f"{name} = {self.table(self.any_type(), [self.literal() for _ in range(4)])}")
            return f"{name}[{self.subscript(4)}]"
        if style == "literal":
            return f"{self.any_type()}({self.literal()})"
        return self.scalar() if style == "scalar" else self.place()[0]

    def pipe(self, stem):
        name = f"{stem}{len(self.definitions)}"
        self.definitions.append(f"{name} = Pipe({self.any_type()})")
        return name

    def store(self):
        (target, kind), value = self.place(), self.stored()
        if target.startswith("v"):  # only a cast keeps a variable from growing
            return [f"{target} = {kind}({value})"]
        return [f"{target} {self.pick('=', '=', '+=', '-=') if '/' not in value else '='} {value}"]

    def accumulate(self):
        if not self.sums or self.chance(0.4):
            self.sums.append(name := f"total{len(self.sums)}")
            self.prologue.append(f"{name} = {self.pick('0', '0', f'{self.any_type()}(0)')}")
            self.epilogue += self.shown(name)
        return [f"{self.pick(*self.sums)} {self.pick('+=', '+=', '-=')} {self.expression()}"]

    def temporary(self):
        """Its type may depend on the path."""
        name = f"t{len(self.temporaries)}"
        lines = [f"{name} = {self.pipe('inlet') + '.read()' if self.chance(0.3) else self.expression()}"]
        if self.chance(0.5):
            lines += [f"if {self.condition()}:", f"    {name} = {self.expression()}"]
        self.temporaries.append(name)
        return lines

    def send(self):
        return [f"{self.pipe('outlet')}.write({self.stored()})"]

    def branch(self):
        lines = [f"if {self.condition()}:", *self.block(1)]
        if len(self.indices) and self.chance(0.15):
            return [*lines, f"    {self.pick('break', 'continue')}"]
        return lines + (["else:", *self.block(1)] if self.chance(0.5) else [])

    def loop(self):
        self.indices.append(index := "ij"[len(self.indices)])
        over = self.pick("range(n)", "range(n)", "range(3)", "unroll(range(n), 2)") if index == "i" else "range(n & 3)"
        lines = [f"for {index} in {over}:", *self.block(self.rng.randint(1, 3) if index == "i" else 1)]
        self.indices.pop()
        return lines

    def block(self, count):
        known, lines = len(self.temporaries), []
        forms = [self.store] * 5 + [self.accumulate] * 2 + [self.send] + [self.loop] * (len(self.indices) < 2)
        for position in range(count):
            more = [self.temporary] * 4 * (position < count - 1) + [self.branch] * 3 * (count > 1)
            lines += self.pick(*forms, *more)()
        del self.temporaries[known:]
        return indent(lines)

    def source(self):
        body = [line for _ in range(self.pick(1, 1, 2)) for line in self.loop()]
        self.temporaries = list(self.sums)
        kinds = [self.any_type() for _ in range(self.pick(1, 1, 2))]
        ending = f"return {', '.join(self.expression(1) for _ in kinds)}"
        result = f"tuple[{', '.join(kinds)}]" if kinds[1:] else kinds[0]
        signature = "".join(f"{name}: {annotation}, " for name, (annotation, *_) in self.parameters.items())
        return "\n".join(
            [
                *(f"{name} = {kind}" for name, kind in self.types.items()),
                *self.definitions,
                "@kernel",
                f"def fuzzed({signature}n: u8) -> {result}:",
                *indent([*self.prologue, *body, *self.epilogue, ending]),
                f"LAUNCHES = [{', '.join(self.launch() for _ in range(LAUNCHES))}]",
            ]
        )

    def launch(self):
        seed = self.rng.randrange(100)
        given = "".join(
            f"{name}=Random({kind}, {shape}, {seed}), " for name, (_, kind, shape) in self.parameters.items()
        )
        return f"dict({given}n=u8({self.pick(0, 1, 5, 8, LENGTH - 1, LENGTH - 1)}), streams={seed})"


class SizedKernel(_NumberKernel):
    def __init__(self, seed):
        self.widths = []
        super().__init__(seed)
        self.types["Q"] = self.fixed(self.rng.randint(2, 12))  # narrow enough for cheap quotients and powers
        self.widths.append(12)

    def fixed(self, bits):
        fraction = self.pick(*[self.rng.randint(0, bits)] * 4, bits - 1, self.rng.randint(-4, bits + 4))
        modes = self.chance(0.75), self.pick(*get_args(Rounding)), self.pick("wrap", "saturate")
        return f"Fixed{(bits, fraction, *modes)}"

    def new_type(self):
        self.widths.append(bits := self.pick(*[self.rng.randint(1, 20)] * 8, 1, 8, 16, 32, 33, 63, 64, 65, 100))
        return self.fixed(bits) if self.chance(0.7) else f"{self.pick('Int', 'UInt')}({bits})"

    def memory_type(self):
        return self.pick(*(name for name, bits in zip(self.types, self.widths, strict=True) if bits <= 64))

    def literal(self):
        return self.pick(0, 1, -1, 3, 0.5, -0.75, 0.1, 2.5, -2.5, 100, -1e6, round(self.rng.uniform(-4, 4), 3))

    def chip(self, kind, length):
        return f"{kind}.zeros({length})" if length > 4 or self.chance(0.5) else self.table(kind, [1, -2, 0.5, 3])

    def table(self, kind, values):
        return f"{kind}.array({values})"

    def shown(self, value):
        return [f"{self.argument('out', 'Fixed(64, 30)', (1,))}[0] = {value}"]

    def condition(self):
        other = self.pick("0", "1", "-2") if self.chance(0.4) else self.expression(0)
        return self.leaf() if self.chance(0.1) else f"{self.expression(1)} {self.pick(*COMPARISONS)} {other}"

    def stored(self):
        """What only a cast or a store takes: also a quotient, or a float."""
        if self.chance(0.12):
            divisor = self.pick("3", "-4", f"(Q({self.leaf()}) or 1)", f"(Int(5)({self.leaf()}) | 1)")
            return f"Q({self.expression(1)}) / {divisor}"
        if self.chance(0.07):
            if (head := "def finite(x):") not in self.definitions:
                self.definitions += [head, "    return x if np.isfinite(x) else 0.5"]
            floats = self.argument("f", self.pick("f32", "f64", "np.float16", "bfloat16"))
            return f"{self.any_type()}(finite({floats}[{self.subscript(LENGTH)}]))"
        return self.expression()

    def count(self):
        return self.pick("1", "2", "5", "17", f"({self.pick('int(n)', *self.indices)} & 3)", f"UInt(2)({self.leaf()})")

    def function(self, x, y):
        """A maths function, within its domain. `R` has fraction bits that all of them take, and `E` also saturates."""
        if not any(line.startswith("R = ") for line in self.definitions):
            given = self.rng.randint(2, 14), self.rng.randint(0, 13), self.chance(0.75)
            self.definitions += [f"R = Fixed{given}", f"E = Fixed{(*given, 'floor', 'saturate')}"]
        name = self.pick("sin", "cos", "sinpi", "cospi", "atan2", "sqrt", "exp", "log")
        dtype = self.pick(None, None, "E", "E" if name == "exp" else self.pick("R", "Int(4)"))
        kind = self.pick("Q", "R", "Int(6)") if dtype else "R"
        x = f"{kind}({x})"
        arguments = {
            "atan2": f"{x}, {self.pick(kind, 'R')}({y})",
            "sqrt": f"abs({x})",
            "log": f"abs({x}) + {kind}.from_bits(1)" if kind != "Q" else f"abs({x}) + 1",
            "exp": x if dtype else f"min({x}, R(0)) + {self.pick(0, 0, 3, 16)}",
        }.get(name, x)
        if not dtype and "pi" not in name and self.chance(0.3):
            return f"np.{name.replace('atan', 'arctan')}({arguments})"
        return f"ipgen.math.{name}({arguments}, dtype={dtype})"

    def expression(self, depth=None):
        depth = self.pick(1, 1, 2, 2, 3) if depth is None else depth
        if depth <= 0:
            return self.leaf()

        def x():
            return self.expression(depth - self.pick(1, 1, 2))

        def narrow():
            return f"Q({x()})"

        def whole():
            return self.pick("1", "3", "(-5)", "10", "255", "int(n)", *self.indices)

        forms = {
            lambda: f"({x()} {self.pick('+', '-')} {x()})": 6,
            lambda: f"({x()} * {self.leaf()})": 3,
            lambda: f"({x()} {self.pick('+', '-', '*')} {whole()})": 2,
            lambda: f"({self.pick('n', 'i8(-3)', '(n > 2)')} {self.pick('+', '-', '*')} {narrow()})": 0.7,
            lambda: f"{self.any_type()}({self.stored() if self.chance(0.3) else x()})": 4,
            lambda: f"({x()} {self.pick('<<', '>>', '>>')} {self.count()})": 3,
            lambda: f"({x()} if {self.condition()} else {self.pick(x, x, whole)()})": 2,
            lambda: f"{self.pick('min', 'max')}({x()}, {self.pick(x, x, whole)()})": 2,
            lambda: f"{self.pick('-', 'abs')}({x()})": 1.5,
            lambda: f"{self.pick('int', 'round', 'math.floor', 'math.ceil')}({x()})": 1.5,
            lambda: f"({narrow()} {self.pick('%', '//')} {self.pick('3', '-2', f'(Q({self.leaf()}) or 1)')})": 0.7,
            lambda: f"({narrow()} ** {self.pick(0, 2, 2, 3)})": 0.4,
            lambda: self.pick(f"{(own := narrow())}.bits", f"Q.from_bits({own}.bits >> 1)"): 1,
            lambda: f"np.{self.pick('abs', 'sign', 'square')}({narrow()})": 0.5,
            lambda: f"np.{self.pick('minimum', 'maximum')}({narrow()}, {self.pick(narrow, whole)()})": 0.5,
            lambda: f"np.clip({narrow()}, {self.pick('-1', 'Q(0.5)')}, {self.pick('2', 'Q.max')})": 0.4,
            lambda: f"{self.any_type()}({self.pick('f32', 'float')}({self.leaf()}))": 0.4,
            lambda: self.function(x(), self.leaf()): 1.5,
        }
        return self.rng.choices(list(forms), list(forms.values()))[0]()


class ComplexKernel(_NumberKernel):
    """Only the operations that are exact."""

    def new_type(self):
        return self.pick("np.complex64", "np.complex64", "np.complex64", "np.complex128")

    def literal(self):
        return self.pick(0, 1, "1j", "-1j", "0.5 - 2j", "-0.1 + 3j", -2.5, "complex(-0.0, 0.0)")

    def chip(self, kind, length):
        return f"np.{self.pick('zeros', 'ones')}({length}, {kind})"

    def table(self, kind, values):
        return f"np.array([{', '.join(map(str, values))}], {kind})"

    def shown(self, value):
        return [f"{self.argument('out', 'np.complex128', (1,))}[0] = {value}"]

    def real(self):
        return self.pick(*[f"{self.leaf()}.{self.pick('real', 'imag')}"] * 4, "f32(0.5)", "2", "(-1.5)", "n")

    def condition(self):
        return self.pick(
            lambda: f"{self.real()} {self.pick(*COMPARISONS)} {self.real()}",
            lambda: f"{self.leaf()} {self.pick('==', '!=')} {self.pick(self.leaf, self.real)()}",
            lambda: f"np.{self.pick('isnan', 'isinf', 'isfinite')}({self.leaf()})",
            self.leaf,
        )()

    def stored(self):
        return self.real() if self.chance(0.1) else self.expression()

    def expression(self, depth=None):
        depth = self.pick(1, 1, 2) if depth is None else depth
        if depth <= 0:
            return self.leaf()

        def z():
            return self.expression(depth - self.pick(1, 1, 2))

        forms = {
            lambda: f"({z()} {self.pick('+', '-')} {self.pick(z, z, self.real)()})": 4,
            lambda: f"({self.real()} {self.pick('+', '-', '*')} {z()})": 2,
            lambda: f"({z()} * {self.pick('1j', '-2j', '0.5', 'f32(3)')})": 2,
            lambda: self.pick("(-{})", "{}.conjugate()", "np.conj({})").format(z()): 2,
            lambda: f"{self.pick(*self.types, 'complex')}({z()})": 1,
            lambda: f"(({z()} if {self.condition()} else {self.real()}) {self.pick('+', '-', '*')} {self.real()})": 1,
            lambda: f"complex({self.real()}, {self.real()})": 1,
            lambda: f"({z()} if {self.condition()} else {self.pick(z, z, self.real)()})": 2,
            lambda: f"(+np.where({self.condition()}, {z()}, {z()}))": 1,  # the sign makes a scalar of it
        }
        return self.rng.choices(list(forms), list(forms.values()))[0]()
