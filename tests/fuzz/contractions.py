"""Matrix products and their like, in any loop order and layout, for `optimize="speed"`. Some must not be blocked."""

import random

from tests.fuzz.model import LAUNCHES, indent

EVERY, FIRST = 64, 24  # its seeds, which are built for speed


class ContractionKernel:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.element, self.total = self.pick(("i16", "i32"), ("i8", "i32"), ("u8", "u16"), ("f32", "f32"))
        self.a = self.pick("a[i, k]", "a[i, k]", "a[k, i]", "a[i, depth - 1 - k]", "a[i + 1, k + 1]", "a[0, k]")
        self.b = self.pick("b[k, j]", "b[k, j]", "b[j, k]", "a[j, k]", "b[k, n - 1 - j]", "b[0, j + k]", "b[k, 2 * j]")
        self.c = self.pick(*["c[i, j]"] * 6, "c[j, i]", "c[i, j + 1]", "c[0, j]")

    def pick(self, *choices):
        return self.rng.choice(choices)

    def step(self, total):
        x, y = (f"{self.total}({operand})" for operand in (self.a, self.b))
        return self.pick(
            *[f"{total} += {x} * {y}"] * 3,
            f"{total} += abs({x} - {y})",
            f"{total} = min({total}, {x} + {y})",
            f"{total} = {total} + {total} + ({x} - {y})",
            f"{total} += {x} if {y} > {self.total}(a[0, j]) else {self.total}(i)",
            f"{total} += {x} - {y} + {self.total}(b[1, k])",
        )

    def loops(self, names):
        ranges = {
            "i": ["range(m)"] * 4 + ["range(1, m)", "reversed(range(m))"],
            "j": ["range(n)"] * 8 + ["range(n // 2)", "range(min(i, n))" if "ij" in names else "range(n)"],
            "k": ["range(depth)"] * 4 + ["range(1, depth)", "range(0, depth, 2)"],
        }
        return [f"for {name} in {self.pick(*ranges[name])}:" for name in names]

    def with_a_variable(self):
        first = self.pick(f"{self.total}(0)", self.c, f"{self.total}(a[i, 0])", f"{self.total}(j)", "c[i, 0]")
        step, last = [self.step("t")], [self.pick(*[f"{self.c} = t"] * 3, f"{self.c} += t", f"if t > 3: {self.c} = t")]
        if self.rng.random() < 0.25:
            step, last = ["was = t", *step, "if t > was: at = k"], [f"{self.c} = t + {self.total}(at)"]
        inner = [f"t, at = {first}, 0", *_nested(self.loops("k"), step), *last]
        return _nested(self.loops(self.pick("ij", "ij", "ji")), inner)

    def in_place(self):
        return _nested(self.loops(self.pick("ijk", "ikj", "kij", "jki")), [self.step(self.c)])

    def row_by_row(self):
        start = _nested(self.loops("j"), [self.pick(f"{self.c} = 0", f"{self.c} += {self.c}", "c[i + 1, j] = 1")])
        return _nested(self.loops("i"), start + _nested(self.loops(self.pick("kj", "jk")), [self.step(self.c)]))

    def source(self):
        arrays = {"a": self.element, "b": self.element, "c": self.total}
        parameters = [f"{name}: Annotated[Array[{kind}], Memory({self.pick(0, 1)})]" for name, kind in arrays.items()]
        lines = self.pick(self.with_a_variable, self.with_a_variable, self.in_place, self.row_by_row)()
        launches = []
        for seed in range(LAUNCHES):
            sizes = [self.pick(0, 1, 3, 3, 5), self.pick(1, 2, 9), self.pick(17, 33, 66)]
            self.rng.shuffle(sizes)
            data = [f"{name}=Random({kind}, (68, 136), {seed}, below=7)" for name, kind in arrays.items()]
            data += [f"{name}=u8({size})" for name, size in zip(("rows", "columns", "terms"), sizes, strict=True)]
            launches.append(f"dict({', '.join(data)})")
        header = f"def fuzzed({', '.join(parameters)}, rows: u8, columns: u8, terms: u8):"
        lines = ["assert b.ndim == 2", "m, n, depth = int(rows), int(columns), int(terms)", *lines]
        return "\n".join(["@kernel", header, *indent(lines), f"LAUNCHES = [{', '.join(launches)}]"])


def _nested(loops, lines):
    for loop in reversed(loops):
        lines = [loop, *indent(lines)]
    return lines
