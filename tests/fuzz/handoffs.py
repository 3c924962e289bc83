"""Two kernels that hand the rows or the elements of one array from the first to the second, with a token for each.

Tokens go one way, so a pair without races ends as it does when the second kernel runs after the first.
"""

import random

from tests.fuzz.memories import LOCATIONS, Memories
from tests.fuzz.model import INTEGERS, LAUNCHES, indent, spell
from tests.fuzz.pipes import DEPTHS

READS = [
    ["total = total * 31 + u32(shared[y, x])"],
    ["if shared[y, x] & 1:", "    total += u32(x) + 1"],
    ["total = total * 3 + u32(shared[y, x] ^ other[y, x])"],
    ["for _ in range(shared[y, x] & 3):", "    total = total * 5 + 1"],
]
WRITES = [
    ["shared[y, x] = other[y, x] ^ {constant}"],
    ["shared[y, x] = shared[y, x] >> 1 ^ {constant}"],
    ["if other[y, x] & 1:", "    shared[y, x] = {constant}"],
]
# Rows of `other` that an access process may open ahead, by its own copy of a read that the token releases.
MARK = "mark, width = i32(shared[y, 0] & 1), i32(shared.shape[1])"
MARKED_ROWS = [
    ["if mark:", "    for x in range(width):", "        total = total * 31 + u32(other[y, x])"],
    ["at ^= mark", "for x in range(width - 1):", "    total = total * 31 + u32(other[y, at + x])"],
    ["for x in range(min(mark + y, width)):", "    total = total * 31 + u32(other[y, x])"],
]
# Under `may_alias` one cache serves both arrays. The slow write to a port puts the token late in the pipeline.
CHASE = [["total = (total + u32(shared[y, total % u32(shared.shape[1])] & 7)) & 255", "other[y, x] = total & 63"]]
SLOW_WRITE = "outlet0.write(u32(len(shared)) // u32(y + 1) // u32(shared.shape[1]))"
DELAY = ["for _ in range(total & 3):", "    total = total >> 1 ^ total << 7"]


class HandoffKernels:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.memories = Memories(seed)
        self.element = spell(rng.choice(INTEGERS))
        self.by_rows = rng.random() < 0.6
        self.rows = rng.choice(["range(len(shared))"] * 3 + ["range(len(shared) - 1, -1, -1)"])
        self.columns = self.some_columns()  # of both kernels, when a token stands for an element

    def some_columns(self):
        width = "shared.shape[1]"
        styles = [f"range({width})"] * 3 + [f"range({width} - 1, -1, -1)", f"range(1, {width}, 2)"]
        if self.by_rows:
            styles.append(f"unroll(range({width}), {self.rng.choice([2, 3, 4])})")
        return self.rng.choice(styles)

    def access(self, forms):
        constant = self.rng.randrange(1, 128)
        return [line.format(constant=constant) for line in self.rng.choice(forms)]

    def nest(self, forms, before, after):
        """`before` and `after` stand round the accesses that one token covers."""
        work = self.access(forms)
        if self.rng.random() < 0.25:
            after = [*after, *DELAY]  # so that either kernel may be the slower
        if self.by_rows and forms is READS and self.rng.random() < 0.4:
            row = [*before, MARK, *self.rng.choice(MARKED_ROWS), *after]
        elif self.by_rows:
            row = [*before, f"for x in {self.some_columns()}:", *indent(work), *after]
        else:
            row = [f"for x in {self.columns}:", *indent([*before, *work, *after])]
        return [f"for y in {self.rows}:", *indent(row)]

    def launch(self):
        shape = (self.rng.choice([1, 2, 3, 5]), self.rng.choice([1, 2, 3, 7, 16, 21]))
        arrays = (f"{name}=Random({self.element}, {shape}, {self.rng.randrange(100)})" for name in ("shared", "other"))
        return f"dict({', '.join(arrays)})"

    def source(self):
        rng = self.rng
        roles = [(WRITES, READS), (WRITES, READS), (READS, WRITES), (READS, WRITES)]
        if self.by_rows:
            roles.append((WRITES, WRITES))  # a pipe orders two writes only from outside the innermost loop
            roles.append((WRITES, CHASE))
        first, second = rng.choice(roles)
        # An index that does not come from the token tempts the compiler to read ahead of it.
        token = "y" if self.by_rows else "x"
        receive = rng.choice(["link.read()", f"{token} = link.read()"])
        aliased = second is CHASE
        bodies = {
            "fuzzed": self.nest(first, [], [f"link.write({token})"]),
            "consumer": self.nest(second, [SLOW_WRITE] * aliased + [receive], []),
        }
        locations = [0 if aliased else rng.randrange(LOCATIONS) for _ in range(2)]
        shared, other = (self.memories.array(self.element, location) for location in locations)
        lines = [f"link = Pipe(i32, {rng.choice(DEPTHS)})", "TOKENS = [link]", *["outlet0 = Pipe(u32)"] * aliased]
        for name, body in bodies.items():
            lines += [f"@kernel(may_alias={aliased and name == 'consumer'})"]
            lines += [f"def {name}(shared: {shared}, other: {other}) -> u32:"]
            lines += indent(["assert other.ndim == 2", "total, at = u32(1), i32(0)", *body, "return total"])
        launches = [self.launch() for _ in range(LAUNCHES)]
        return "\n".join([*lines, f"LAUNCHES = [{', '.join(launches)}]"])
