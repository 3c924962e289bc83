"""Kernels with stream ports, and at times a second kernel, `consumer`, behind a pipe."""

import numpy as np

from tests.fuzz.kernels import TaskKernel
from tests.fuzz.model import INTEGERS, LAUNCHES, Value, indent, spell

DEPTHS = [1, 2, 3, 16]


class PipeKernel(TaskKernel):
    def __init__(self, seed):
        super().__init__(seed)
        self.launch_options["streams"] = [self.rng.randrange(100) for _ in range(LAUNCHES)]
        self.inlets = [self.new_pipe("inlet") for _ in range(self.rng.choice([0, 1, 1, 2]))]
        self.outlets = [self.new_pipe("outlet") for _ in range(self.rng.choice([1, 1, 2]))]
        self.link = None
        if self.chance(0.4):
            self.link = self.rng.choice([kind for kind in self.types if kind in INTEGERS])
            self.definitions += self.consumer()
        self.wide = None
        if self.chance(0.4):
            self.wide = self.rng.choice([kind for kind in self.types if kind in INTEGERS])
            self.definitions += self.round_trip()

    def round_trip(self):
        """A helper that sends a beat with lanes and a sideband down a pipe, and takes it back."""
        kind, lanes = spell(self.wide), self.rng.choice([1, 2, 3, 5])
        sideband, carried = self.rng.choice(["user", "dest", "id", "error"]), self.rng.choice(["bool", "i8", "u16"])
        values = "".join(f"x ^ {lane}, " for lane in range(lanes))
        lane = self.rng.choice(["count - 1", str(self.rng.randrange(lanes))])
        return [
            f"wide = Pipe({kind}, {self.rng.choice(DEPTHS)}, packets=True, lanes={lanes}, {sideband}={carried})",
            "def round_trip(x):",
            f"    wide.write(({values}), count=int(x & 7) % {lanes} + 1, last=True, {sideband}={carried}(x >> 1))",
            "    data, count, first, last, side = wide.read()",
            f"    return data[{lane}] + {kind}(side) + {kind}(count)",
        ]

    def new_pipe(self, stem):
        """Its name, its type, and whether it carries packets."""
        name, packets = self.name(stem), self.chance(0.3)
        kind = self.rng.choice([kind for kind in self.types if kind is not np.bool_])
        self.definitions.append(f"{name} = Pipe({spell(kind)}, {self.rng.choice(DEPTHS)}, packets={packets})")
        return name, kind, packets

    def leaf(self, scope):
        if self.wide and self.chance(0.15):
            return Value(f"round_trip({self.convert(super().leaf(scope), self.wide).text})", self.wide)
        if not (self.inlets and self.chance(0.25)):
            return super().leaf(scope)
        name, kind, packets = self.rng.choice(self.inlets)
        field = self.rng.choice([0, 0, 1, 2]) if packets else 0
        return Value(f"{name}.read(){f'[{field}]' * packets}", bool if field else kind)

    def store(self, scope, value=None):
        if self.chance(0.4):
            return super().store(scope, value)
        value = value or self.expression(scope)
        first, last = (f"{marker}=bool({self.condition(scope, 0)})" for marker in ("first", "last"))
        if self.link and self.chance(0.6):
            return [f"link.write({self.convert(value, self.link).text}, {first})"]
        name, kind, packets = self.rng.choice(self.outlets)
        return [f"{name}.write({self.stored(value, kind)}{f', {first}, {last}' * packets})"]

    def body(self, scope):
        lines = super().body(scope)
        if not self.link:
            return lines
        # However the kernel ends, `last` must tell the consumer so.
        ended = "link.write(0, last=True)"
        return [ending for line in lines for ending in self.with_ending(line, ended)] + [ended] * (not scope.results)

    def with_ending(self, line, ending):
        margin, word, value = line.partition("return")
        if margin.strip() or not word:
            return [line]
        if not value:
            return [margin + ending, line]
        return [f"{margin}result ={value}", margin + ending, f"{margin}return result"]

    def consumer(self):
        """It takes elements at a rate of its own, so that the pipe both fills and runs dry."""
        kind = spell(self.link)
        steps = [
            ["total = total * 31 + u32(x)"],
            ["if first:", "    total = total << 1 ^ u32(x)", "else:", "    total -= u32(x)"],
            ["for _ in range(x & 3):", "    total = total >> 1 ^ total << 7 ^ u32(x)"],
            ["bins[x & 7] += u32(x)", "total = total * 3 + bins[total & 7]"],
            ["if x & 1:", "    outlet_of_consumer.write(x)", "total += u32(x)"],
        ]
        loop = ["x, first, last = link.read()", "if last:", "    return total"]
        loop += [line for step in self.rng.sample(steps, self.rng.randint(1, 2)) for line in step]
        return [
            f"link = Pipe({kind}, {self.rng.choice(DEPTHS)}, packets=True)",
            f"outlet_of_consumer = Pipe({kind})",
            "@kernel",
            "def consumer() -> u32:",
            *indent(["total = u32(1)", "bins = np.zeros(8, u32)", "while True:", *indent(loop)]),
        ]
