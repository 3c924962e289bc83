"""Reads under conditions on data, at any stride, that may hang over either end of their array."""

import random

from tests.fuzz.model import LAUNCHES, indent

RECORD = 'RECORD = np.dtype([("x", i32), ("y", u8), ("z", i16), ("w", u8)], align=True)'


class MaskKernel:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.layout = rng.choice(["u8", "i32", "i64", "RECORD", "RECORD", "channels"])
        self.step = rng.choice([1, 1, 2, 2, 3, 0, -1, -2])
        self.start = rng.choice(["0", "0", "-3", "k", "int(k)", "int(k) - 4"] if self.step >= 0 else ["17", "k + 9"])

    def pick(self, *choices):
        return self.rng.choice(choices)

    def element(self, index):
        if self.layout == "RECORD":
            return f"b[{index}]['{self.pick(*'xyzw')}']"
        return f"b[{index}, {self.pick(0, 1, 2)}]" if self.layout == "channels" else f"b[{index}]"

    def statement(self):
        offsets = self.pick([0], [0], [0, 0], [0, 1], [1], [2, 0])
        at = f"{self.step} * i + {self.start}"
        terms = " + ".join(f"i64({self.element(f'{at} + {offset}')})" for offset in offsets)
        inside = f"0 <= {at} + {min(offsets)} and {at} + {max(offsets)} < size"
        test = f"{self.pick('mask[i] & 1', 'mask[i] > 9', 'total & 1')} and {inside}"
        copied = [[f"copies[i] = b[{at} + {offsets[0]}]"]] * (self.layout == "RECORD")
        if self.layout == "RECORD" and self.rng.random() < 0.4:
            fields = [self.element(f"{at} + {offsets[0]}") for _ in range(3)]
            return [f"if {inside} and {fields[0]} & 1:", f"    total += i64({fields[1]} > 0 or {fields[2]} & 2 > 0)"]
        inner = [f"x = {terms}", "for j in range(k):", "    total += x * j"]
        return [f"if {test}:", *indent(self.pick([f"total += {terms}"], [f"out[i] = {terms}"], inner, *copied))]

    def source(self):
        body = [line for _ in range(self.pick(1, 1, 2)) for line in self.statement()]
        body += ["if total & 15 == 3:", "    break"] * self.pick(0, 0, 0, 1)
        lanes = 1 if any("for j" in line for line in body) else self.pick(1, 2, 3, 4)
        loop = [f"for i in unroll(range(len(mask)), {lanes}):", *indent(body)]
        if self.rng.random() < 0.25:
            loop = ["for _ in range(2):", *indent(loop)]
        shape = ["assert b.shape[1] == 3"] * (self.layout == "channels" and self.rng.random() < 0.7)
        lines = [*shape, f"total, size = i64(1), {self.pick('len(b)', 'len(b)', 'len(b)', 'int(n)')}", *loop]
        kind = "i16" if self.layout == "channels" else self.layout
        arrays = f"mask: Array[u8], b: Array[{kind}], out: Array[i64], copies: Array[RECORD]"
        header = f"def fuzzed({arrays}, k: i32, n: i32) -> i64:"
        launches = ", ".join(self.launch(kind) for _ in range(LAUNCHES))
        return "\n".join([RECORD, "@kernel", header, *indent([*lines, "return total"]), f"LAUNCHES = [{launches}]"])

    def launch(self, kind):
        length, size, seed = self.rng.randint(0, 13), self.rng.randint(1, 24), self.rng.randrange(100)
        shape = (size, 3) if self.layout == "channels" else (size,)
        inputs = f"mask=Random(u8, ({length},), {seed}), b=Random({kind}, {shape}, {seed})"
        outputs = f"out=Random(i64, ({length},)), copies=Random(RECORD, ({length},))"
        return f"dict({inputs}, {outputs}, k=i32({self.rng.randint(-5, 6)}), n=i32({size}))"
