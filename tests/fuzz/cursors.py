"""Indices that advance only when the data says so: merges, scans and their tails, alone and in nests."""

import random

from tests.fuzz.model import LAUNCHES, indent

ROOM = 40  # in `out`, for all that two arrays can give


class Pointer:
    """An index into one array, which runs from `low` to below `high`, or back."""

    def __init__(self, rng, name, array, row, segment):
        self.name, self.array, self.row = name, array, row
        self.step = rng.choice([1, 1, 1, -1])
        self.low, self.high = segment or ("0", f"{array}.shape[1]" if row else f"len({array})")
        self.cast = rng.choice(["int", "int", "i32"] + ["u32"] * (self.step > 0))
        self.late = rng.choice([0, 0, 0, 0, 1, -2])  # it may start inside its array, or short of it
        self.rng = rng

    def start(self):
        first = f"{self.low} + {self.late}" if self.step > 0 else f"{self.high} - 1 - {self.late}"
        return f"{self.name} = {self.cast}({first})" if self.late >= 0 else f"{self.name} = int({first})"

    def unfinished(self, ahead=0):
        return f"{self.name} + {ahead} < {self.high}" if self.step > 0 else f"{self.name} - {ahead} >= {self.low}"

    def value(self):
        ahead = self.rng.choice([0] * 8 + [1, 2, -1])
        index = f"{self.name} {'+' if ahead * self.step > 0 else '-'} {abs(ahead)}" if ahead else self.name
        element = f"{self.array}[{self.row}{index}]"
        if ahead or self.late < 0:
            return f"({element} if {self.low} <= {index} < {self.high} else k)"
        return element

    def advance(self):
        rare = [f"{self.name} += {2 * self.step}"] * (self.rng.random() < 0.2)
        return self.rng.choice([f"{self.name} {'+' if self.step > 0 else '-'}= 1"] * 9 + rare)


class CursorKernel:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.kind = self.pick("u8", "i16", "i32", "i32", "i64")
        self.nest = self.pick(None, None, None, "rows", "segments", "again")
        row = "y, " if self.nest == "rows" else ""
        halves = [("lo", "mid"), ("mid", "hi")] if self.nest == "segments" else [None, None]
        second = "a" if self.nest == "segments" or rng.random() < 0.15 else "b"
        second = "chip" if second == "b" and rng.random() < 0.25 else second
        self.i = Pointer(rng, "i", "a", row, halves[0])
        self.j = Pointer(rng, "j", second, row if second == "a" else "", halves[1])

    def pick(self, *choices):
        return self.rng.choice(choices)

    def emit(self, value):
        in_place = [[f"a[{self.i.row}0] = {value}"]] * (self.rng.random() < 0.15)
        appended = [f"out[count % {ROOM}] = {value}", "count += 1"]
        return self.pick(appended, appended, [f"total = total * 3 + i64({value})"], *in_place)

    def take(self, pointer):
        return [*self.emit(pointer.value()), pointer.advance()]

    def merge(self):
        i, j = self.i, self.j
        test = f"{i.value()} {self.pick('<', '<=')} {j.value()}"
        body = self.pick(
            [f"if {test}:", *indent(self.take(i)), "else:", *indent(self.take(j))],
            [
                f"if {i.value()} & 3 == {j.value()} & 3:",
                *indent([*self.take(i), j.advance()]),
                *[f"elif {test}:", f"    {i.advance()}", "else:", f"    {j.advance()}"],
            ],
        )
        leave = ["if total & 7 == 5:", "    break"] * self.pick(0, 0, 0, 1)
        tails = [line for pointer in (i, j) if self.rng.random() < 0.6 for line in self.tail(pointer)]
        return [f"while {i.unfinished()} and {j.unfinished()}:", *indent(body + leave), *tails]

    def tail(self, pointer):
        loop = [f"while {pointer.unfinished()}:", *indent(self.take(pointer))]
        rest = [
            f"for t in range({pointer.name}, {pointer.high}):",
            *indent(self.emit(f"{pointer.array}[{pointer.row}t]")),
        ]
        return self.pick(loop, loop, rest, ["if k & 1:", *indent(loop)], [*self.emit("k"), *loop])

    def counted_merge(self):
        i, j = self.i, self.j
        test = f"{i.unfinished()} and (not {j.unfinished()} or {i.value()} < {j.value()})"
        body = [f"if {test}:", *indent(self.take(i)), f"elif {j.unfinished()}:", *indent(self.take(j))]
        return [f"for t in {self.pick('range(n)', 'range(2 * n)', 'unroll(range(n), 2)')}:", *indent(body)]

    def catch_up(self):
        i, j = self.i, self.j
        inner = [f"while {j.unfinished()} and {j.value()} {self.pick('< x', '& 1')}:", *indent(self.take(j))]
        extra = self.pick([], [], [f"if x & 2 and {j.unfinished()}:", *indent(self.take(j))])
        body = [f"x = {i.value()}", *self.pick(inner + extra, extra + inner), i.advance(), "total += i64(j)"]
        return [f"while {i.unfinished()}:", *indent(body)]

    def follow(self):
        j = self.j
        move = [f"if (total + t) & 1 and {j.unfinished(1)}:", f"    {j.advance()}"]
        use = [f"if {j.unfinished()}:", *indent(self.emit(j.value()))]
        return ["for t in range(n):", *indent(self.pick(move + use, use + move)), *self.pick([], self.tail(j))]

    def run_lengths(self):
        """The cursor's element bounds a loop, so an access process would need a copy of the cursor."""
        i = self.i
        run = ["for t in range(int(x) & 3):", "    total = total * 3 + i64(b[t % len(b)] if len(b) else k)"]
        body = [f"x = {i.value()} if {i.unfinished()} else k", *run, "if x & 4:", f"    {i.advance()}"]
        return ["for _ in range(n):", *indent(body)]

    def source(self):
        walk = self.pick(self.merge, self.merge, self.counted_merge, self.catch_up, self.follow, self.run_lengths)
        lines = [self.i.start(), self.j.start(), *walk(), "total += i64(i) - i64(j)"]
        if walk == self.run_lengths:  # no process can then run ahead of the loop round it
            lines[1:1] = ["if total & 1:", f"    {self.i.advance()}"]
        heads = {
            "rows": ["for y in range(a.shape[0]):"],
            "again": ["for y in range(3):"],
            "segments": [
                "for lo in range(0, len(a), 2 * width):",
                "    mid, hi = min(lo + width, len(a)), min(lo + 2 * width, len(a))",
            ],
        }
        lines = [*heads[self.nest], *indent(lines)] if self.nest else lines
        lines = [f"total, count, width = i64(0), 0, {self.pick(1, 3, 'int(n) // 3 + 1')}", *lines, "return total"]
        if self.j.array == "chip":
            lines[:0] = [f"chip = np.zeros({self.pick(32, 37)}, {self.kind})", "chip[: len(b)] = b"]
        kind = self.kind
        header = f"def fuzzed(a: Array[{kind}], b: Array[{kind}], out: Array[{kind}], k: {kind}, n: u8) -> i64:"
        launches = ", ".join(self.launch() for _ in range(LAUNCHES))
        return "\n".join(["@kernel", header, *indent(lines), f"LAUNCHES = [{launches}]"])

    def launch(self):
        kind, seed = self.kind, self.rng.randrange(100)
        first, second = (self.pick(0, 1, 2, 5, 9, 14, 19) for _ in range(2))
        shape = (self.rng.randint(1, 3), first or 3) if self.nest == "rows" else (first,)
        arrays = (
            f"a=Random({kind}, {shape}, {seed}), b=Random({kind}, ({second},), {seed}), out=Random({kind}, ({ROOM},))"
        )
        return f"dict({arrays}, k=Random({kind}, (), {seed}), n=u8({self.rng.randrange(16)}))"
