"""Nests over one on-chip array: what they overwrite, which bank they meet, and how soon they return to an element."""

import random

from tests.fuzz.model import LAUNCHES, indent


class TileKernel:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.kind = self.pick("i32", "i32", "f32")
        self.rows, self.columns = self.pick(2, 3, 4), self.pick(17, 18, 20, 32)

    def pick(self, *choices):
        return self.rng.choice(choices)

    def span(self, size, *others):
        """Mostly all of an axis, in either direction."""
        whole = [f"range({size})"] * 4 + [f"range({size} - 1, -1, -1)", f"reversed(range({size}))"]
        return self.pick(*whole, f"range(1, {size})", f"range({size} - 1)", f"range(0, {size}, 2)", *others)

    def nest(self, statements):
        rows = f"for y in {self.span(self.rows, f'unroll(range({self.rows}))', 'range(n % 3)')}:"
        lanes = f"unroll(range({self.columns}), {self.pick(2, 4)})"
        columns = f"for x in {self.span(self.columns, lanes, lanes, 'range(n)', 'range(n + 9)')}:"
        if self.rng.random() < 0.15:
            columns = f"for x in {self.pick('range(y + 14)', f'range(y, {self.columns})')}:"
        elif self.rng.random() < 0.3:
            rows, columns = columns, rows
        between = [f"chip[0, {self.pick(0, 5, -1)}] += 1"] * (self.rng.random() < 0.1)
        return [rows, *indent([*between, columns, *indent(statements)])]

    def element(self):
        size = self.columns
        row = self.pick(*["y"] * 6, "y - 1", f"{self.rows - 1} - y", "0")
        moved = ("x - 1", "x - 3", f"(x + 2) % {size}", f"{size - 1} - x", "x // 2", "(x + n) & 15")
        by_data = ("int(keys[x]) - 8", "(int(keys[x]) * (y - 2) >> 2) + 5", "keys[x] + keys[y] - 14")
        return f"chip[{row}, {self.pick(*['x'] * 12, *moved, *by_data)}]"

    def write(self):
        store = f"{self.element()} = a[x] + {self.kind}(k)"
        test = self.pick("keys[x] & 1", "x != n", "x > 2")
        return self.nest(
            self.pick(
                *[[store]] * 6,
                [f"if {test}:", f"    {store}"],
                [f"if {test}:", f"    {store}", "else:", f"    {self.element()} = {self.kind}(y)"],
                [f"{self.element()} = {self.element()} * a[x]"],
            )
        )

    def update(self):
        target = self.element()
        return self.nest([f"{target} = {self.pick(target, target, self.element())} * a[k] + a[x]"])

    def read(self):
        return self.nest([f"out[y, x] += {self.element()}"])

    def append(self):
        store, step = "chip_list[count] = a[x]", "count += 1"
        body = self.pick([store, step], [store, step], [step, store], ["if x != n:", f"    {store}", step])
        return [
            f"chip_list, count = np.full(40, 7, {self.kind}), {self.pick(0, 0, 1)}",
            "for x in range(32):",
            *indent(["if keys[x] > k + 3:", *indent(body)]),
            f"for x in range(min(count + {self.pick(0, 0, 1)}, 32)):",
            "    out[0, x] += chip_list[x]",
        ]

    def source(self):
        start = f"chip = np.full(({self.rows}, {self.columns}), {self.pick(0, 3)}, {self.kind})"
        steps = self.pick(
            [self.write, self.read],
            [self.write, self.read],
            [self.write, self.write, self.read],
            [self.write, self.update, self.read],
            [self.read, self.write],
            [self.update],
            [self.update],
            [self.update, self.update],
            [self.append],
        )
        body = [line for step in steps for line in step()]
        loop = f"for k in range({self.pick('n % 4', 3)}):"
        if self.read in steps and self.rng.random() < 0.7:
            lines = [loop, *indent([start, *body])]
        else:
            again = ["chip[:] = k"] * (self.rng.random() < 0.15)
            lines = [start, loop, *indent(body + again), *self.read()]
        header = f"def fuzzed(a: Array[{self.kind}], keys: Array[i8], out: Array[{self.kind}], n: i32):"
        launches = ", ".join(self.launch() for _ in range(LAUNCHES))
        return "\n".join(["@kernel", header, *indent(lines), f"LAUNCHES = [{launches}]"])

    def launch(self):
        seed = self.rng.randrange(100)
        a, keys = f"Random({self.kind}, (32,), {seed}, below=9)", f"Random(i8, (32,), {seed}, below=16)"
        return f"dict(a={a}, keys={keys}, out=Random({self.kind}, (4, 32), below=2), n=i32({self.rng.randint(0, 8)}))"
