"""Searches for a best element: by a key, by its index, or against the element before."""

import random

from tests.fuzz.model import LAUNCHES, indent


class ContestKernel:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.kind = self.pick("i8", "i32", "u16", "f32", "f32")
        self.rank = self.pick(1, 1, 2)
        self.array = self.pick("a", "a", "a", "chip") if self.rank == 1 else "a"
        self.here = "i" if self.rank == 1 else "y, i"

    def pick(self, *choices):
        return self.rng.choice(choices)

    def key(self):
        common = ("{0}", "abs({0})", "{0} * {0}", "abs({0} - k)", "-{0}", "max({0}, k)")
        return self.pick(*common, *(("{0} * k",) if self.kind == "f32" else ("{0} & 7", "{0} // 3", "{0} >> 2")))

    def beats(self, term, held):
        key = self.key()
        sides = [f"({key.format(term)})", f"({self.pick(*[key] * 9, self.key()).format(held)})"]
        self.rng.shuffle(sides)
        test = self.pick("", "", "not ") + self.pick(" < ", " <= ", " > ", " >= ").join(sides)
        return self.pick(*[test] * 4, f"i != n and {test}", f"i == 2 or {test}", f"i == 1 or ({term} > 0 and {test})")

    def by_value(self):
        x = f"{self.array}[{self.here}]"
        extreme = self.pick("np.maximum", "np.minimum")
        return self.pick(
            [f"if {self.beats(x, 'best')}:", f"    best, at = {x}, i"],
            [f"if {self.beats(x, 'best')}:", f"    best = {x}", f"elif {x} == k:", "    best = k"],
            [f"best = best if {self.beats(x, 'best')} else {x}"],
            [f"best = {self.pick('max', 'min')}(best, {x}, key=lambda v: {self.key().format('v')})"],
            [f"best = {extreme}({self.pick(f'best, abs({x})', f'{x}, best', f'best, {x}')})"],
            [f"if {self.beats(f'{x} + k * {self.kind}(i)', 'best + other')}:", f"    best, other = {x}, k"],
            [f"if {x} + k * k > best + other * other:", f"    best, other = {x}, k"],
            [f"if abs({x}) + abs(-{x}) > abs(best) + abs(other):", f"    best, other = {x}, -{x}"],
        )

    def by_index(self):
        held, move = (
            ("at", "at = i") if self.rank == 1 else self.pick(("row, at", "row, at = y, i"), ("y, at", "at = i"))
        )
        test = self.beats(f"{self.array}[{self.here}]", f"{self.array}[{held}]")
        return self.pick(
            *[[f"if {test}:", f"    {move}"]] * 3,
            [f"if at < 0 or {test}:", f"    {move}"],
            [f"if {test}:", f"    {move}", f"out[i] = {self.array}[{held}]"],
            [f"if {test}:", "    at = n"],
            ["if n & 1:", f"    out[i] = {self.array}[{held}]", f"if i > 0 and ({test}):", f"    {move}"],
        )

    def by_neighbour(self):
        before = "before" if self.rank == 1 else "y, before"
        use = self.pick(f"out[i] = {self.array}[{before}]", "out[i] += out[before]", f"a[{self.here}] -= a[{before}]")
        return [use, f"before = {self.pick('i', 'i', 'i', 'width - 1 - i', 'i // 2')}"]

    def disturb(self):
        return self.pick(
            [f"if {self.array}[{self.here}] == k:", f"    {self.pick('break', 'continue')}"],
            [f"{self.array}[{self.here}] += k"],
            ["out[i] = best"],
        )

    def source(self):
        kind = self.kind
        steps = self.pick([self.by_value], [self.by_index], [self.by_value, self.by_index], [self.by_neighbour])
        steps = steps * self.pick(1, 1, 1, 2) + [self.disturb] * self.pick(0, 0, 1)
        self.rng.shuffle(steps)
        span = self.pick("range(width)", "range(1, width)", "range(n)", "range(width - 1, -1, -1)", "range(3)")
        loop = [f"for i in {self.pick(span, span, f'unroll({span}, {self.pick(2, 4)})')}:"]
        loop += indent([line for step in steps for line in step()])
        if self.rank == 2:
            reset = self.pick([], [], ["at = 0"], ["best = k"], ["a[y, 0] = k"])
            loop = ["for y in range(a.shape[0]):", *indent([*reset, *loop])]
        lines = [
            f"width = {self.pick('a.shape[-1]' if self.rank == 1 else 'a.shape[1]', 'len(out)')}",
            *[f"chip = np.zeros(48, {kind})", "chip[:width] = a[:width]"] * (self.array == "chip"),
            f"best, other, row = {self.pick('k', f'{kind}(0)')}, k, 0",
            f"at, before = {self.pick(0, 0, 0, 'int(n)', -1)}, {self.pick(0, 'width - 1', 'int(n)')}",
            *loop,
            "out[0] = best",
            "return at + 100 * row",
        ]
        header = f"def fuzzed(a: Array[{kind}], out: Array[{kind}], k: {kind}, n: i32) -> i32:"
        launches = ", ".join(self.launch() for _ in range(LAUNCHES))
        return "\n".join(["@kernel", header, *indent(lines), f"LAUNCHES = [{launches}]"])

    def launch(self):
        width, seed = self.rng.randint(3, 13), self.rng.randrange(100)
        shape = (width,) if self.rank == 1 else (self.rng.randint(1, 3), width)
        arrays = f"a=Random({self.kind}, {shape}, {seed}), out=Random({self.kind}, ({width},))"
        return f"dict({arrays}, k=Random({self.kind}, (), {seed}), n=i32({self.rng.randrange(width)}))"
