"""Stencils and rows that are read again, which may get line buffers, and second passes that may be fused with them."""

from tests.fuzz.model import indent, plus
from tests.fuzz.sketch import Sketch

_SIZE_OF = {"k": "p", "i": "n", "j": "m"}


class StencilKernel(Sketch):
    SIZES = ("n", "m", "p")
    DATA = ("a", "b", "out", "cube", "turned", "log", "tops")
    INDICES = {}  # noqa: RUF012
    TWISTS = ("alias", "exit", "guard", "in place", "ragged", "pipe", "skip")

    def __init__(self, seed):
        super().__init__(seed)
        self.kind = self.pick("i64", "i64", "f64", "i32", self.kind)  # wide elements fill a port soonest
        if self.chance(0.15):
            self.fixed["m"] = self.pick(17, 20)
        self.reach |= {variable: [size] for variable, size in _SIZE_OF.items()}
        self.variables = self.pick("ij", "ij", "kij")

    def body(self):
        if self.chance(0.2):
            return self.reductions()
        source, target = ("a", "out") if len(self.variables) == 2 else ("cube", "turned")
        here = ", ".join(self.variables)
        points = [f"{source}[{self.point()}]" for _ in range(self.pick(1, 3, 5, 7, 9))]
        points += [f"b[{self.point('ij')}]" for _ in range(self.pick(0, 0, 1, 3))]
        rows = [f"log[{self.point('j')}]", f"b[1, {self.point('j')}]", f"b[{self.point(self.variables[0] + 'j')}]"]
        points += self.rng.choices(rows, k=self.pick(0, 0, 1, 2, 3))
        lines = [
            *self.twist("skip", "if j == 1:\n    continue", f"if {self.seldom(points[0])}:\n    continue"),
            f"value = {points[0]}",
            *(f"value = value {self.pick('+', '-', '+ value +')} {point}" for point in points[1:]),
            *self.twist("guard", f"if {self.often('value')}:\n    value = {source}[{self.point()}]"),
            self.pick(*[f"{target}[{here}] = value"] * 4, "carried = max(carried, value)"),
            *self.twist("in place", f"{source}[{self.point()}] = value"),
            *self.twist("pipe", "outlet0.write(value)"),
            *self.twist("exit", f"if {self.seldom('value')}:\n    break"),
        ]
        second = f"{target}[{here}] += c", f"{target}[{here}] -= {source}[{here}]", f"log[j] = {target}[{self.point()}]"
        return self.nest(lines) + self.pick([], [], self.nest([self.pick(*second)]))

    def reductions(self):
        """Passes over the same rows, each with code before and after its inner loop."""
        self.variables, lines = "ij", []
        for result in self.rng.choices(["log[i]", "tops[i]", "out[i, 0]", "carried"], k=self.pick(2, 2, 3)):
            start = self.pick("ZERO", "ZERO", "c", "b[i, 0]", "tops[i]", "log[i + 1]", "carried")
            term = self.pick("a[i, j]", "a[i, j]", "a[i, j] * tops[j]", "a[i, j] - out[i, j]")
            step = [f"value = {self.pick(f'value + {term}', f'max(value, {term})')}"]
            step += self.twist("in place", "a[i, j] = value", "out[i, j] = value")
            lines += ["for i in range(n):", *indent([f"value = {start}", "for j in range(m):", *indent(step)])]
            lines += [*indent([f"{result} = value"]), *self.pick([], ["c = carried + c"])]
        return lines

    def point(self, variables=None):
        return ", ".join(plus(name, self.pick(0, 0, 1, 1, 1, 2, 2, 3)) for name in variables or self.variables)

    def nest(self, body):
        for variable in reversed(self.variables):
            ragged = variable == "j" and "ragged" in self.twists
            body = self.loop(variable, _SIZE_OF[variable], body, start="i" if ragged else "0")
        return body
