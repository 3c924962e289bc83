"""Kernels with State, registers, prints, extern modules, records as arguments and several results, some for debugging.

Each printed line starts with the name of its process, since only the lines of one process are in order.
"""

import math

import numpy as np

from tests.fuzz.kernels import TaskKernel
from tests.fuzz.model import INTEGERS, LAUNCHES, Array, Axis, Value, each, is_float, spell
from tests.fuzz.modules import extern_lines

SHAPES = [(1,), (2,), (4,), (5,), (8,), (16,), (33,), (48,), (64,), (3, 4), (5, 8), (2, 2, 3)]


def subscripted(array, subscripts):
    return f"{array.name}[{', '.join(subscripts)}]" if subscripts else array.name


class LastingKernel(TaskKernel):
    def __init__(self, seed):
        super().__init__(seed)
        self.debug = self.chance(0.3)
        self.process = "kernel"
        self.rates = {name: self.rng.choice([0, 0, 0.15, 0.3]) for name in ("print", "extern", "record", "assert")}
        self.registers = []  # those of records, which are written whole
        self.externs = []
        self.definitions.append("BUILD = dict(debug=True)" if self.debug else "POKED = True")

    def declare_variables(self, scope):
        super().declare_variables(scope)
        if scope.results and self.chance(0.5):
            scope.results += tuple(self.rng.choices(self.types, k=self.rng.randint(1, 3)))
        for _ in range(self.rng.randint(1, 4)):
            self.declare_lasting(scope, self.rng.choice(["State", "Register"]))

    def declare_lasting(self, scope, what):
        element = self.record if self.chance(0.2) else self.rng.choice(self.types)
        shape = () if self.chance(0.45) else self.rng.choice(SHAPES)
        name, is_record = self.name("chip" if shape else what.lower()), isinstance(element, dict)
        if is_record:
            initial = tuple(self.numbers(kind, 1)[0] for kind in element.values())
        else:
            varied = shape if self.chance(0.5) else ()
            initial = np.array(self.numbers(element, math.prod(varied)), object).reshape(varied).tolist()
        kind = "RECORD" if is_record else spell(element)
        self.definitions.append(f"{name} = {what}({kind}, {initial}, shape={shape or None})")
        if not shape and not is_record:
            scope.variables += [variable := Value(f"{name}.value", element)] * 2
            self.observed += [variable] * (what == "State")
            return
        array = Array(name if shape else f"{name}.value", element, [Axis(each(n)) for n in shape], on_chip=True)
        scope.arrays.append(array)
        if is_record and what == "Register":
            array.writable = False
            self.registers.append(array)

    def element(self, array, subscripts):
        if (array.root or array) not in self.registers:
            return super().element(array, subscripts)
        field, kind = self.rng.choice(list(self.record.items()))  # a register takes its subscripts before a field
        return Value(f"{subscripted(array, subscripts)}[{field!r}]", kind)

    def leaf(self, scope):
        if self.chance(self.rates["extern"]):
            name, x, y, result = self.extern()
            operands = (self.convert(super(LastingKernel, self).leaf(scope), kind).text for kind in (x, y))
            return Value(f"{name}({', '.join(operands)})", result)
        if self.chance(self.rates["record"]) and not scope.in_helper:
            if not self.extra_parameters:
                specs = [f"Random(RECORD, (), {self.rng.randrange(100)})" for _ in range(LAUNCHES)]
                self.extra_parameters.append(("given", "RECORD", specs))
            field, kind = self.rng.choice(list(self.record.items()))
            return Value(f"given[{field!r}]", kind)
        return super().leaf(scope)

    def extern(self):
        if not self.externs or self.chance(0.2):
            kinds = self.rng.choices([kind for kind in self.types if kind in INTEGERS], k=3)
            self.externs.append((self.name("module"), *kinds))
            self.definitions += extern_lines(*self.externs[-1], self.rng.randint(0, 5))
        return self.rng.choice(self.externs)

    def statement(self, scope):
        extras = self.printing(scope) if self.chance(self.rates["print"]) else []
        if self.debug and self.chance(self.rates["assert"]):
            extras.append(f"assert {self.condition(scope)} or {self.integer(scope, 0).text} & 7 != 3")
        if (records := [array for array in self.writable_records() if array in scope.arrays]) and self.chance(0.3):
            extras += self.write_record(scope, self.rng.choice(records))
        return extras + super().statement(scope)

    def writable_records(self):
        return self.registers

    def write_record(self, scope, array):
        at = self.subscripts(scope, array)
        fields = "".join(f"{self.convert(self.expression(scope, 1), kind).text}, " for kind in self.record.values())
        return [] if at is None else [f"{subscripted(array, at)} = ({fields})"]

    def printing(self, scope):
        pieces = []
        for _ in range(self.rng.randint(0, 3)):
            value = self.expression(scope, self.rng.randint(0, 1))
            formats = [".3f", "e"] if is_float(value.type) else ["#x", "+5d", "08b"] if value.type in INTEGERS else []
            spec = self.rng.choice(["", "", *formats])
            pieces.append(f"f'''{{{value.text}:{spec}}}'''" if spec else value.text)
        return [f"print({', '.join([repr(self.process), *pieces])})"]
