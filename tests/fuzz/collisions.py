"""Many accesses to a few elements, under conditions and their opposites: what merging and sinking can get wrong."""

import random

from tests.fuzz.model import indent

LAUNCHES = 10  # they are short, and each must hit on the right conditions and the right two indices
ROWS, COLUMNS = 6, 4


class CollisionKernel:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.flat = self.pick(True, False)
        self.on_chip = self.pick(True, False, False)
        # A load fences the stores apart, and more conditions make opposites rare. So most kernels have few.
        self.reads = self.pick(0, 0, 1, 3)
        self.conditions = ["c", "not c", *self.pick([], [], ["d", "c and d", "j == k"])]
        self.serial = 0
        self.recent = []

    def pick(self, *choices):
        return self.rng.choice(choices)

    def term(self, loops):
        return self.pick("0", "1", "j", "k", *loops, *loops)

    def places(self, loops, count):
        """Neighbours in memory. In rows, they may run on into the next."""
        if self.flat:
            base = self.pick(self.term(loops), f"2 * {self.term(loops)}")
            return [f"t[{base} + {at}]" for at in range(count)]
        row, column = self.term(loops), self.pick(self.rng.randrange(COLUMNS), self.term(loops))
        if isinstance(column, str):
            return [f"t[{row} + {at // 2}, {column} + {at % 2}]" for at in range(count)]
        return [f"t[{row} + {at // COLUMNS}, {at % COLUMNS}]" for at in range(column, column + count)]

    def place(self, loops):
        known = [place for place, inside in self.recent if set(inside) <= set(loops)]
        place = self.pick(*known) if known and self.rng.random() < 0.4 else self.pick(*self.places(loops, 3))
        self.recent.append((place, loops))
        return place

    def value(self, loops):
        self.serial += 1
        return self.pick(*[f"{self.serial}"] * 3, f"seen + {self.serial}", *(f"{self.serial} * {i}" for i in loops))

    def guarded(self, line):
        return self.pick([line], [f"if {self.condition()}:", f"    {line}"])

    def condition(self):
        return self.pick(*self.conditions)

    def statement(self, loops, depth):
        def store():
            return self.guarded(
                f"{self.place(loops)} {self.pick('=', '=', '=', '+=' if self.reads else '=')} {self.value(loops)}"
            )

        def stores():
            places = self.places(loops, self.pick(2, 3, 4))
            return [line for place in places for line in self.guarded(f"{place} = {self.value(loops)}")]

        def load():
            return self.guarded(f"seen = 3 * seen + {self.place(loops)}")

        def loads():
            terms = (f"{2 * at + 1} * {place}" for at, place in enumerate(self.places(loops, self.pick(2, 4))))
            return [f"out[{self.term(loops)}] = {' + '.join(terms)}"]

        def either():
            place = self.place(loops)
            arms = (f"    {place} = {self.value(loops)}" for _ in range(2))
            return [f"if {self.condition()}:", next(arms), "else:", next(arms)]

        def loop():
            index = f"i{len(loops)}"
            trips = self.pick("range(n)", "range(n)", "range(3)", "unroll(range(n), 2)", "range(n - 1, -1, -1)")
            return [f"for {index} in {trips}:", *indent(self.block((*loops, index), depth + 1))]

        return self.pick(
            store, store, stores, either, *[load] * self.reads, *[loads] * (self.reads == 1), *[loop] * (2 - depth)
        )()

    def block(self, loops, depth):
        return [line for _ in range(self.rng.randint(2, 6 - 2 * depth)) for line in self.statement(loops, depth)]

    def source(self):
        shape = (ROWS * COLUMNS,) if self.flat else (ROWS, COLUMNS)
        start = [] if self.flat else [f"assert a.shape[1] == {COLUMNS}"]
        if self.on_chip:
            start += [f"t = np.zeros({shape}, i32)", "t[:] = a"]
        lines = [
            *(start if self.on_chip else [*start, "t = a"]),
            "seen = i32(0)",
            *self.pick(self.block((), 0), ["for i0 in range(n):", *indent(self.block(("i0",), 1))]),
            *["a[:] = t"] * self.on_chip,
            "return seen",
        ]
        header = "def fuzzed(a: Array[i32], out: Array[i32], c: bool, d: bool, j: u8, k: u8, n: u8) -> i32:"
        launches = ", ".join(self.launch(shape) for _ in range(LAUNCHES))
        return "\n".join(["@kernel", header, *indent(lines), f"LAUNCHES = [{launches}]"])

    def launch(self, shape):
        j, k, n = self.rng.randrange(3), self.rng.randrange(3), self.pick(1, 2, 3, 3)
        arrays = f"a=Random(i32, {shape}, {self.rng.randrange(100)}), out=Random(i32, (3,))"
        c, d = self.pick(True, False), self.pick(True, False)
        return f"dict({arrays}, c={c}, d={d}, j=u8({j}), k=u8({k}), n=u8({n}))"
