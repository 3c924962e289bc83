"""Rounds over buffers that change places, with writes that a later one hides, or nearly does."""

import random

from tests.fuzz.model import LAUNCHES, indent

LONGEST = 12


class SwapKernel:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.kind = self.pick("i16", "i32", "f32")

    def pick(self, *choices):
        return self.rng.choice(choices)

    def value(self):
        sources = ("old[i - 1]", "old[i]", "old[i + 1]") * 2 + ("new[i]", "new[i - 1]", "a[i]", "old[0]")
        return f"{self.pick(*sources)} {self.pick('+', '-', '*')} {self.pick(*sources)}"

    def statement(self):
        target = self.pick(*["new[i]"] * 5, "new[i + 1]", "b[i]", "new[i & 3]")
        store = f"{target} {self.pick('=', '=', '+=')} {self.value()}"
        return self.pick(
            [store],
            [store],
            [f"if {self.pick('old[i] > 0', 'i & 1', 'turn', 'not other')}:", f"    {store}"],
            [f"for j in range({self.pick('n', 'i')}):", f"    {target} += {self.pick('old', 'old', 'new')}[j]"],
        )

    def source(self):
        body = [line for _ in range(self.pick(1, 2, 3)) for line in self.statement()]
        swap = "old, new = new, old"
        swap = self.pick([swap], [swap], [swap], ["if t != 1:", f"    {swap}"], ["old = new"])
        flags = self.pick(
            "turn, other = not other, not turn", "turn, other = not turn, other", "turn, other = other, turn"
        )
        start = self.pick(*[["old, new = a, b"]] * 3, ["old, new = a, a"], ["old, new = chip, b", "chip[: len(a)] = a"])
        lines = [
            f"chip, turn, other = np.zeros(40, {self.kind}), True, {self.pick(True, True, False)}",
            *start,
            "for t in range(n):",
            *indent(["for i in range(1, len(a) - 1):", *indent(body), *swap, flags]),
            "b[0] = old[1]",
        ]
        header = f"def fuzzed(a: Array[{self.kind}], b: Array[{self.kind}], n: u8):"
        launches = ", ".join(self.launch() for _ in range(LAUNCHES))
        return "\n".join(["@kernel", header, *indent(lines), f"LAUNCHES = [{launches}]"])

    def launch(self):
        array = f"Random({self.kind}, ({self.rng.randint(4, LONGEST)},), {self.rng.randrange(100)}, below=3)"
        return f"dict(a={array}, b={array}, n=u8({self.rng.randint(0, 4)}))"
