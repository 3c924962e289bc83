"""Kernels or stages that never stop, in a chain from `inlet0` to `outlet0`, which share registers with the host.

Each process reads any register and writes its own, so what comes out depends on timing, and only a checked run of the
RTL can judge it. Indices are few, so that the accesses meet.
"""

import random

import numpy as np

from tests.fuzz.model import indent
from tests.fuzz.modules import extern_lines
from tests.fuzz.pipes import DEPTHS

KINDS = ["u8", "i16", "u32", "u32", "i64", "u64", "RECORD"]
SIZES = [None, None, None, 1, 4, 5, 33, 64, 64, 100]


class LiveKernels:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.count = rng.choice([1, 1, 2, 2, 3])
        self.registers = {
            f"register{number}": (rng.choice(KINDS), rng.choice(SIZES), rng.choice([None, *range(self.count), 0]))
            for number in range(rng.randint(1, 3))
        }

    def pick(self, *choices):
        return self.rng.choice(choices)

    def cell(self, name):
        size = self.registers[name][1]
        if size is None:
            return f"{name}.value"
        forms = [
            "x & 3",
            "x & 3",
            "x & 1",
            "x >> 8 & 3",
            "y & 3",
            "turn & 3",
            "0",
            "1",
            f"x % {size}",
            "-1 - int(x & 1)",
        ]
        return f"{name}[{self.pick(*forms) if size > 1 else 0}]"

    def value(self):
        name = self.pick(*self.registers)
        if self.registers[name][0] == "RECORD":
            return f"digest({self.cell(name)})"
        return self.pick(f"u32({self.cell(name)})", f"fold({self.cell(name)})")

    def write(self, name):
        kind, cell = self.registers[name][0], self.cell(name)
        if kind == "RECORD":
            return self.pick([f"{cell} = (u8(x), u64(y) << 20, x > y)"], [f"{cell} = advanced({cell})"])
        forms = [f"{cell} += 1", f"{cell} += {kind}(x)", f"{cell} = {kind}(y)", f"{cell} = {kind}({self.value()})"]
        forms += [f"{cell} = max({cell}, {kind}(x))", f"{cell} = {cell} * 3 + 1", f"{cell} = ~{cell}"]
        return [self.pick(*forms)]

    def statement(self, process, depth=0):
        own = [name for name, (_, _, writer) in self.registers.items() if writer == process]
        style = self.pick(*["read"] * 4, *["write"] * 5, "slow", *["if", "if", "for"] * (depth < 2))
        if style == "write" and own:
            return self.write(self.pick(*own))
        if style == "slow":
            return [self.pick("y = y * x", "y = blend(x, y)", "y += x // (y | 1)", f"y += kept{process}.value")]
        if style in ("if", "for"):
            heads = [f"if {self.pick('x', 'y', self.value())} & 4:"], [f"for _ in range({self.pick('x & 3', 2)}):"]
            body = [line for _ in range(self.pick(1, 1, 2)) for line in self.statement(process, depth + 1)]
            return heads[style == "for"] + indent(body)
        return [f"y {self.pick('+', '^')}= {self.value()}"]

    def process(self, number, source, sink):
        steps = [[f"x = {source}.read()", "y += x"], [f"{sink}.write(y)"]]
        for _ in range(self.rng.randint(1, 5)):
            steps.insert(self.pick(0, 1, 1, 1, len(steps) - 1, len(steps) - 1, len(steps)), self.statement(number))
        body = [*self.pick(["y = x"], []), *(line for step in steps for line in step), "turn += 1"]
        body += self.pick([], [f"kept{number}.value += x"])
        return ["x = y = turn = u32(0)", "while True:", *indent(body)]

    def source(self):
        lines = [
            f"RECORD = np.dtype([('a', u8), ('b', u64), ('c', bool)], align={self.pick(True, False)})",
            *extern_lines("blend", np.uint32, np.uint32, np.uint32, self.rng.randint(0, 5)),
            "def fold(x):\n    return u32(x) + u32(i64(x) >> 32)",
            "def digest(r):\n    return u32(r['a']) + fold(r['b']) + u32(r['c'])",
            "def advanced(r):\n    return (r['a'] + 1, ~r['b'], not r['c'])",
            f"BUILD = dict(debug={self.rng.random() < 0.15})",
        ]
        for name, (kind, size, _) in self.registers.items():
            initial = (1, 2, True) if kind == "RECORD" else self.pick(0, 7, f"np.arange({size})" if size else 1)
            lines.append(f"{name} = Register({kind}, {initial}, shape={size})")
        pipes = ["inlet0", *(f"link{number}" for number in range(1, self.count)), "outlet0"]
        lines += [f"{pipe} = Pipe(u32, {self.pick(*DEPTHS)})" for pipe in pipes]
        apart = self.count > 1 and self.pick(True, False)  # whether the last is a kernel of its own
        names = [f"process{number}" for number in range(self.count - apart)]
        names = [*(names if len(names) > 1 else ["fuzzed"]), *["consumer"] * apart]
        for number, name in enumerate(names):
            lines += [f"kept{number} = State(u32, 3)", *["@kernel(autorun=True)"] * (not name.startswith("process"))]
            lines += [f"def {name}():", *indent(self.process(number, *pipes[number : number + 2]))]
        if "fuzzed" not in names:
            stages = ", ".join(names[: self.count - apart])
            lines += ["@kernel(autorun=True)", "def fuzzed():", f"    concurrently({stages})"]
        return "\n".join([*lines, f"LAUNCHES = [dict(streams={self.rng.randrange(100)})]"])
