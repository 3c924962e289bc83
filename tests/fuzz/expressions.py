"""The generator's second layer: typed expressions. NumPy itself says what type an operator gives."""

import functools

import numpy as np

from tests.fuzz.accesses import Accesses
from tests.fuzz.model import FLOATS, INTEGERS, Value, is_float, spell

COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]


@functools.cache
@np.errstate(all="ignore")
def result_type(template, *types):
    """None if NumPy has no such operation."""
    try:
        return type(eval(template.format(*"abc"), {"np": np}, {n: t(1) for n, t in zip("abc", types, strict=False)}))
    except TypeError:
        return None


class Expressions(Accesses):
    def __init__(self, seed):
        super().__init__(seed)
        self.floats = any(map(is_float, self.types))
        self.allowed = {int, bool, np.bool_, *INTEGERS, *([float, *FLOATS] if self.floats else [])}
        self.scalars = []
        self.definitions = []  # lines at the top level of the file
        self.expression_depth = self.rng.choice([1, 1, 2, 2, 3])

    def expression(self, scope, depth=None):
        depth = self.rng.randint(1, self.expression_depth) if depth is None else depth
        if depth <= 0:
            return self.leaf(scope)
        forms = {self.arithmetic: 10, self.shift: 2, self.division: 1, self.unary: 2, self.choice: 2, self.cast: 2}
        return self.pick({**forms, self.truth: 1, self.guarded_load: 0.7})(scope, depth - 1)

    def operand(self, scope, depth):
        return self.expression(scope, depth if self.chance(0.7) else 0)

    def integer(self, scope, depth):
        value = self.expression(scope, depth)
        return value if value.type is int or value.type in INTEGERS else self.convert(value, self.types[0])

    def leaf(self, scope):
        style = self.pick({"load": 6, "variable": 5, "index": 1.5, "literal": 1, "scalar": 1})
        if style == "variable" and (known := scope.variables + scope.readable):
            return self.rng.choice(known)
        if style == "index" and scope.indices:
            index = self.rng.choice(scope.indices)
            return Value(index.text, int, small=index.lo.min() >= 0 and index.hi.max() < 128)
        if style == "literal":
            return self.literal(self.rng.choice([int, *self.types]))
        if style == "scalar":
            if len(self.scalars) < 2:
                kind = self.rng.choice([*self.types, *self.types, bool])
                self.scalars.append(Value(self.name("s"), bool if kind is np.bool_ else kind))
            return self.rng.choice(self.scalars)
        return self.place(scope)

    def literal(self, kind):
        if kind in (bool, np.bool_):
            number = self.chance(0.5)
        elif is_float(kind):
            number = self.rng.choice([0.0, -0.0, 1.0, -1.0, 0.1, 0.5, 2.0, -2.5, 3.0, 1e-40, 1e30, 16777217.0])
        else:
            number = self.rng.choice([0, 1, 1, 2, 3, 5, 7, 8, 15, 31, 100, 127])
            if kind is not int and self.chance(0.4):
                info = np.iinfo(kind)
                number = self.rng.choice([info.min, info.max, self.rng.randint(info.min, info.max)])
        return Value(f"({number})" if kind in (int, float, bool) else f"{spell(kind)}({number})", kind, kind is int)

    def convert(self, value, kind):
        """`value` as a `kind`, by a way that neither raises nor is unspecified."""
        text, name = value.text, spell(kind)
        if value.type is kind:
            return value
        if is_float(value.type) and (kind is int or kind in INTEGERS):
            info = np.iinfo(np.int32 if kind is int else kind)
            test = f"{float(info.min or -1)} < x < {float(info.max + 1)}"
            if (head := f"def to_{name}(x):") not in self.definitions:
                self.definitions += [head, f"    return {name}(x) if {test} else {name}(1)"]
            return Value(f"to_{name}({text})", kind)
        if value.type is int and not value.small and kind in INTEGERS:
            info = np.iinfo(kind)
            text = f"({text} & {info.max - info.min:#x}) - {-info.min}" if info.min else f"{text} & {info.max:#x}"
        return Value(f"{name}({text})", kind)

    def fit(self, value, other):
        """NumPy raises when a Python integer meets a type that cannot hold it."""
        if value.type is int and not value.small and (other in INTEGERS or other is np.bool_):
            return Value(f"({value.text} {self.rng.choice(['& 127', '% 100'])})", int, small=True)
        return value

    def apply(self, template, *operands):
        """The operation, on operands cast to an integer type if it has no meaning for them as they are."""
        kind = result_type(template, *(operand.type for operand in operands))
        if kind not in self.allowed:
            if all(operand.type is self.types[0] for operand in operands):
                return operands[0]
            return self.apply(template, *(self.convert(operand, self.types[0]) for operand in operands))
        return Value(template.format(*(operand.text for operand in operands)), kind)

    def binary(self, operator, a, b):
        return self.apply(f"({{}} {operator} {{}})", self.fit(a, b.type), self.fit(b, a.type))

    def arithmetic(self, scope, depth):
        a = self.operand(scope, depth)
        b = self.literal(float if is_float(a.type) else int) if self.chance(0.25) else self.operand(scope, depth)
        return self.binary(self.rng.choice("++--*" if is_float(a.type) or is_float(b.type) else "+++--*&|^^"), a, b)

    def shift(self, scope, depth):
        a = self.integer(scope, depth)
        count = Value(str(self.rng.choice([1, 2, 3, 7, 8, 16, 31, 32, 64])), int, small=True)
        if self.chance(0.4):
            count = self.integer(scope, depth)
            if count.type is int or self.chance(0.6):
                count = Value(f"({count.text} & {self.rng.choice([3, 7, 31, 63])})", count.type, small=True)
        return self.binary(self.rng.choice(["<<", ">>"]), a, count)

    def division(self, scope, depth):
        if self.floats and self.chance(0.5):
            return self.binary(
                "/", self.operand(scope, depth), self.convert(self.operand(scope, depth), self.float_type())
            )
        a, b = self.integer(scope, depth), Value(str(self.rng.choice([2, 3, 7, 10, 16, 100])), int, small=True)
        if self.chance(0.4):
            b = self.integer(scope, depth)
            if a.type is b.type is int:
                b = Value(f"({b.text} | 1)", int)
        elif self.chance(0.3) and np.dtype(a.type).kind == "i":
            b = Value(f"(-{b.text})", int, small=True)
        template = self.rng.choice(["({} // {})", "({} % {})"] * 2 + ["divmod({}, {})[0]", "divmod({}, {})[1]"])
        a, b = self.fit(a, b.type), self.fit(b, a.type)
        return self.apply(
            template, a, self.convert(b, a.type) if is_float(result_type(template, a.type, b.type)) else b
        )

    def float_type(self):
        return self.rng.choice([kind for kind in self.types if is_float(kind)])

    def unary(self, scope, depth):
        a = self.operand(scope, depth)
        if a.type is bool:
            return self.apply("(-{})", a)
        templates = ["(-{})", "abs({})", "(+{})"]
        if is_float(a.type):
            templates += ["np.sqrt({})", "np.floor({})", "np.ceil({})", "np.isnan({})"]
        else:
            templates += ["(~{})", "(~{})", "({} ** 2)", "({} ** 3)"]
        return self.apply(self.rng.choice(templates), a)

    def choice(self, scope, depth):
        a, b = self.operand(scope, depth), self.operand(scope, depth)
        b = self.convert(b, a.type)
        if self.chance(0.5):
            return Value(f"{self.rng.choice(['min', 'max'])}({a.text}, {b.text})", a.type)
        if self.chance(0.15):
            return Value(f"({a.text} {self.rng.choice(['and', 'or'])} {b.text})", a.type)
        return Value(f"({a.text} if {self.condition(scope, depth)} else {b.text})", a.type)

    def cast(self, scope, depth):
        a = self.operand(scope, depth)
        if a.type in INTEGERS + FLOATS and self.chance(0.25):
            same_size = [t for t in INTEGERS + FLOATS if t in self.allowed and t().itemsize == a.type().itemsize]
            kind = self.rng.choice(same_size)
            return Value(f"{a.text}.view({spell(kind)})", kind)
        extra = [self.rng.choice(INTEGERS), int, *([float] if self.floats else [])]
        return self.convert(a, self.rng.choice(self.types + extra))

    def truth(self, scope, depth):
        if self.chance(0.4):
            return Value(f"bool({self.condition(scope, depth)})", bool)
        return self.comparison(scope, depth)

    def guarded_load(self, scope, depth):
        """A read that only its condition keeps in range."""
        arrays = [array for array in self.visible(scope) if len(array.axes) == 1 and not array.own]
        if not arrays:
            return self.leaf(scope)
        array = self.rng.choice(arrays)
        at = (self.affine(scope, array.axes[0]) + self.rng.randint(-2, 2)).text
        value = self.element(array, [at])
        return Value(
            f"({value.text} if 0 <= {at} < {array.length(0)} else {self.literal(value.type).text})", value.type
        )

    def comparison(self, scope, depth):
        a = self.operand(scope, depth)
        b = self.literal(int) if self.chance(0.4) else self.operand(scope, depth)
        return self.apply(f"({{}} {self.rng.choice(COMPARISONS)} {{}})", a, b)

    def condition(self, scope, depth=1):
        style = self.pick({"compare": 6, "low bits": 3, "position": 2, "logic": 2, "chain": 0.5, "truthy": 0.5})
        if style == "low bits":
            return f"{self.integer(scope, 0).text} & {self.rng.choice(['1', '3 == 0', '3 != 1', '7 == 2'])}"
        if style == "position" and scope.indices:
            index = self.rng.choice(scope.indices)
            other = self.rng.choice([self.rng.randint(0, 4), self.size(6).text, self.rng.choice(scope.indices).text])
            return f"{index.text}{self.rng.choice(['', '', ' % 3'])} {self.rng.choice(COMPARISONS)} {other}"
        if style == "logic" and depth > 0:
            a, b = self.condition(scope, depth - 1), self.condition(scope, depth - 1)
            return self.rng.choice([f"({a} and {b})", f"({a} or {b})", f"(not {a})"])
        if style == "chain":
            a, b, c = (self.leaf(scope).text for _ in range(3))
            return f"{a} {self.rng.choice(COMPARISONS)} {b} {self.rng.choice(COMPARISONS)} {c}"
        return (self.expression(scope, depth) if style == "truthy" else self.comparison(scope, depth)).text
